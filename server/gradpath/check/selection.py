"""Choosing what to show from the results of several files."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from gradpath.check.checker import INTERNAL_ERROR, SYNTAX_ERROR, FileResult
from gradpath.check.loops import Loop, one_for_each_block
from gradpath.check.reports import Place, Report
from gradpath.project.baseline import Entry
from gradpath.project.configuration import Configuration
from gradpath.project.imports import is_installed
from gradpath_rules.diagnostic import Severity

_GRAVEST_FIRST = list(Severity)


def select_reports(
    results: Collection[FileResult],
    configuration: Configuration,
    *,
    hints: bool,
    baseline: bool = True,
    callers: Collection[FileResult] = (),
) -> list[Report]:
    """Returns each cause once, in order. Without `hints`, a hint must be selected.

    `callers` are the results of other files, which count only for what they find in the files of `results`.
    """
    reports = _configured(_distinct(_placed(results, callers, configuration)), configuration, hints)
    return list(_new(reports, configuration) if baseline else reports)


def select_loops(results: Collection[FileResult], callers: Collection[FileResult] = ()) -> list[Loop]:
    """The training loops that the files hold or start, or else those of their callers."""
    places = {loop.place for result in results for loop in result.loops}
    checked = {result.path for result in results}
    loops = [loop for result in (*results, *callers) for loop in result.loops]
    return one_for_each_block([loop for loop in loops if loop.place in places or loop.place.path in checked] or loops)


def _placed(
    results: Collection[FileResult], callers: Collection[FileResult], configuration: Configuration
) -> Iterator[Report]:
    checked = {result.path for result in results}
    cleared = {place for result in (*results, *callers) for place in result.cleared}
    found = [(result.path, report) for result in (*results, *callers) for report in result.reports]
    # A file's own view of a cause comes first, so that its wording does not depend on who else is checked.
    for finder, report in sorted(found, key=lambda pair: (pair[1].is_presumed, pair[1].place.path != pair[0], pair[0])):
        path = report.place.path
        if report.is_presumed and (path not in checked or report.place in cleared):
            continue
        if path in checked:
            if path == finder or report.at_call or report.severity is not Severity.HINT:
                yield report
        elif finder in checked and report.at_call:
            is_foreign = is_installed(path) or configuration.settings(path).excludes(path)
            # A file that nobody asked to check is changed only by a click.
            yield report.at_call if is_foreign else replace(report, fixes=report.at_call.fixes)


def _distinct(reports: Iterable[Report]) -> list[Report]:
    kept: dict[tuple[Place, str, str], Report] = {}
    faulty: set[Place] = set()
    for report in sorted(reports, key=lambda report: _GRAVEST_FIRST.index(report.severity)):
        if report.severity is not Severity.HINT:
            faulty.add(report.place)
        elif report.place in faulty and report.code not in (SYNTAX_ERROR, INTERNAL_ERROR):
            continue
        kept.setdefault((report.place, report.code, report.message if report.is_moved else ""), report)
    return sorted(kept.values(), key=lambda report: (report.place.order, report.code, report.message))


def _configured(reports: Iterable[Report], configuration: Configuration, hints: bool) -> Iterator[Report]:
    for report in reports:
        settings = configuration.settings(report.place.path)
        severity = settings.severity_of(report.code, report.severity)
        shows_hint = hints or settings.select is not None or report.code in (SYNTAX_ERROR, INTERNAL_ERROR)
        if settings.enables(report.code, report.place.path) and (shows_hint or severity is not Severity.HINT):
            yield replace(report, severity=severity)


def _new(reports: Iterable[Report], configuration: Configuration) -> Iterator[Report]:
    seen: Counter[tuple[str, Entry]] = Counter()
    for report in reports:
        if baseline := configuration.baseline(report.place.path):
            entry = baseline.entry(report.place.path, report.code, report.place.first_text)
            seen[baseline.path, entry] += 1
            if seen[baseline.path, entry] <= baseline.counts[entry]:
                continue
        yield report
