"""Findings that fixes have brought. Every rule counts, whether or not it is selected."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from gradpath.check.checker import FileResult
from gradpath.check.reports import Report, display_path
from gradpath_rules.diagnostic import Severity


class Withdrawal(NamedTuple):
    report: Report
    brought: Report

    @property
    def message(self) -> str:
        place = self.report.place
        cell = f":cell {place.cell}" if place.cell else ""
        return (
            f"{display_path(place.path)}{cell}:{place.line}: the fix for {self.report.code} was withdrawn, "
            f"since it would bring {self.brought.code} {self.brought.name}"
        )


def new_error(before: Sequence[FileResult], after: Sequence[FileResult]) -> Report | None:
    """An error in code that had none. Further fixes would only patch what the first one broke."""
    for old, new in zip(before, after, strict=True):
        if not _errors(old) and (errors := _errors(new)):
            return errors[0]
    return None


def new_finding(before: Sequence[FileResult], after: Sequence[FileResult]) -> Report | None:
    """A finding of which there are more than before. They are counted, since fixes move and rewrite lines."""
    for old, new in zip(before, after, strict=True):
        added = Counter(map(_kind, _faults(new))) - Counter(map(_kind, _faults(old)))
        if added:
            return next(report for report in _faults(new) if _kind(report) in added)
    return None


def _faults(result: FileResult) -> list[Report]:
    return [report for report in result.reports if report.severity is not Severity.HINT and not report.is_presumed]


def _errors(result: FileResult) -> list[Report]:
    return [report for report in result.reports if report.severity is Severity.ERROR]


def _kind(report: Report) -> tuple[str, str]:
    return report.place.path, report.code
