"""A run's verdict, once the user's settings and comments have had their say."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from gradpath.check import FileResult, Report, select_reports
from gradpath.check.checker import locate
from gradpath.project.configuration import Configuration
from gradpath.project.imports import is_installed
from gradpath.runtime.results.result import RunResult, Verdict
from gradpath_rules.diagnostic import Severity

_PROGRAM_FAILED = "GP003"


class Judgement(NamedTuple):
    result: RunResult
    reports: list[Report]
    """They are in the order of their places."""

    @classmethod
    def of(cls, result: RunResult, anchor: str, configuration: Configuration) -> Judgement:
        """Every file of the user's that took part counts as checked, so a cause is shown where it lies."""
        results = [FileResult(anchor, tuple(locate(result.diagnostics, anchor, result.sources.get)))]
        results += [FileResult(other) for other in result.sources if not is_installed(other)]
        return cls(result, select_reports(results, configuration, hints=False))

    @property
    def verdict(self) -> Verdict:
        return self.result.verdict(has_faults=bool(self.causes))

    @property
    def causes(self) -> list[Report]:
        """The errors and warnings, the most harmful first. An exception comes after what may explain it."""
        faults = (report for report in self.reports if report.severity is not Severity.HINT)
        return sorted(
            faults,
            key=lambda each: (each.code == _PROGRAM_FAILED, each.severity is not Severity.ERROR, -self._harm(each)),
        )

    def _harm(self, report: Report) -> int:
        """The number of weights that suffer. A fault that names no victim concerns them all."""
        prefixes = tuple(f"{victim}{separator}" for victim in report.victims for separator in ".[")
        harmed = (each for each in self.result.parameters if not prefixes or f"{each.name}.".startswith(prefixes))
        return sum(prod(each.shape) for each in harmed)
