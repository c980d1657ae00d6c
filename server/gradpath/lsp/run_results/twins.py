"""One fault that both a run and a check have found, and marked in different places."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from gradpath.check import Place, Report
from gradpath_rules.diagnostic import Severity


def without_twins(reports: Sequence[Report], shown: Sequence[Report], observed: Collection[Report]) -> list[Report]:
    """Leaves out each of a run's reports for which `shown` has a check's. That one stays when the run goes."""
    of_runs = {_key(each) for each in observed}
    checked = [each for each in shown if _key(each) not in of_runs and each.severity is not Severity.HINT]
    return [each for each in reports if not (_key(each) in of_runs and any(_are_twins(each, c) for c in checked))]


def _are_twins(one: Report, other: Report) -> bool:
    return one.code == other.code and (_line(one.place) in _lines(other) or _line(other.place) in _lines(one))


def _key(report: Report) -> tuple[Place, str, str]:
    return report.place, report.code, report.message


def _lines(report: Report) -> set[tuple[str, int | None, int]]:
    return {_line(report.place), *(_line(note.place) for note in report.related)}


def _line(place: Place) -> tuple[str, int | None, int]:
    return place.path, place.cell, place.line
