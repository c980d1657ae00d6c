"""Applying fixes to the text in memory, round after round, until none is left."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

from gradpath.check.checker import FileResult, check_file
from gradpath.check.regressions import Withdrawal, new_error, new_finding
from gradpath.check.reports import Reader, Report
from gradpath.check.selection import select_reports
from gradpath.project import Project
from gradpath.project.configuration import Configuration
from gradpath.source import SourceFile
from gradpath.source.changes import edited
from gradpath.source.file import Content
from gradpath_rules.diagnostic import Safety
from gradpath_rules.fixes.document import ParserMissing, TextEdit, Unfixable
from gradpath_rules.fixes.edits import in_order, overlap, text_edits

_MOST_ROUNDS = 50
_MOST_TRIES = 3

_Fault = tuple[str, str, str]
"""The identity of a report from round to round, while its line moves."""


class _Planned(NamedTuple):
    fault: _Fault
    edits: list[TextEdit]


class _Sight(NamedTuple):
    """What a check of some contents shows."""

    reports: list[Report]
    """Those that are left to fix."""
    sources: dict[str, SourceFile | None]
    """The writable files, as the analysis saw them."""
    results: list[FileResult]


@dataclass
class Repair:
    originals: dict[str, Content] = field(default_factory=dict)
    contents: dict[str, Content] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    """The number of reports that were fixed in each file."""
    linked: list[frozenset[str]] = field(default_factory=list)
    """The files that one fix changed together."""
    problems: set[str] = field(default_factory=set)
    withdrawn: list[Withdrawal] = field(default_factory=list)

    def as_left(self, report: Report) -> Report:
        """The report, no longer promising a bulk fix that was withdrawn."""
        if all(_fault(each.report) != _fault(report) for each in self.withdrawn):
            return report
        return replace(report, fixes=tuple(replace(fix, safety=Safety.MANUAL) for fix in report.fixes))


def apply_edits(edits: Iterable[TextEdit], read: Reader) -> dict[str, Content]:
    """The new content of each file. Raises `Unfixable` rather than leave one parsing worse than before."""
    contents = {}
    for path, own in groupby(in_order(edits), key=lambda edit: edit.span.path):
        if (source := read(path)) is None:
            raise Unfixable(f"{path} cannot be read")
        contents[path] = edited(source, own)
        result = SourceFile.parse(path, contents[path], source)
        if result.is_beyond_recovery or len(result.syntax_errors) > len(source.syntax_errors):
            raise Unfixable("the result would not parse")
    return contents


def fix_all(
    project: Project,
    configuration: Configuration,
    paths: Sequence[str],
    writable: Collection[str],
    *,
    unsafe: bool,
    baseline: bool = True,
    wanted: Callable[[Report], bool] = lambda _: True,
) -> Repair:
    """Fix what checking `paths` finds in the `writable` files. Nothing is saved, and the project is left as it was."""
    look = partial(_look, project, configuration, paths, writable, baseline, wanted)
    first = look({})
    attempt = partial(_attempt, look, first, configuration, unsafe)
    suspects = {_fault(report): report for report in first.reports if report.bulk_fix(unsafe=True)}
    withdrawn: dict[_Fault, Withdrawal] = {}
    repair, harm = attempt(())
    while harm:
        # With none of the fixes there is no harm, and with all there is. Find the one that makes the difference.
        faults = [fault for fault in suspects if fault not in withdrawn]
        harmless, harmful = 0, len(faults)
        while harmful - harmless > 1:
            middle = (harmless + harmful) // 2
            if found := attempt([*withdrawn, *faults[middle:]])[1]:
                harmful, harm = middle, found
            else:
                harmless = middle
        withdrawn[faults[harmless]] = Withdrawal(suspects[faults[harmless]], harm)
        repair, harm = attempt(withdrawn)
    repair.withdrawn = list(withdrawn.values())
    return repair


def _attempt(
    look: Callable[[dict[str, Content]], _Sight],
    first: _Sight,
    configuration: Configuration,
    unsafe: bool,
    skipped: Iterable[_Fault],
) -> tuple[Repair, Report | None]:
    """Fix all but the skipped faults. Also returns a finding that the fixes have brought, if there is one."""
    repair, sight, futile = Repair(), first, set(skipped)
    tries: Counter[tuple[_Fault, int]] = Counter()
    for _ in range(_MOST_ROUNDS):
        reports = [report for report in sight.reports if _fault(report) not in futile]
        standing = Counter(map(_fault, reports))
        if stuck := {fault for fault, count in standing.items() if tries[fault, count] >= _MOST_TRIES}:
            # A fix that does not cure its fault would pile up. Start again, so that none of its edits stay.
            futile |= stuck
            repair, sight, tries = Repair(), first, Counter()
            continue
        read = sight.sources.get
        fixes, changed = _apply(_plan(reports, configuration, read, unsafe, repair), read)
        if not changed:
            break
        tries.update({(fix.fault, standing[fix.fault]) for fix in fixes})
        for path in changed:
            if source := read(path):
                repair.originals.setdefault(path, source.content)
        repair.contents.update(changed)
        repair.counts.update(fix.edits[0].span.path for fix in fixes)
        repair.linked += [frozenset(edit.span.path for edit in fix.edits) for fix in fixes]
        sight = look(repair.contents)
        if error := new_error(first.results, sight.results):
            return repair, error
    return repair, new_finding(first.results, sight.results)


def _look(
    project: Project,
    configuration: Configuration,
    paths: Sequence[str],
    writable: Collection[str],
    baseline: bool,
    wanted: Callable[[Report], bool],
    contents: dict[str, Content],
) -> _Sight:
    with project.supposing(contents):
        checks = [check_file(path, project) for path in paths]
    # Edits must be made on the very text that was analysed, even if a file has changed on disk since.
    sources = {path: source for _, used in checks for path, source in used.files.items() if path in writable}
    results = [result for result, _ in checks if result.path in writable]
    results += [FileResult(path) for path in sources.keys() - set(paths)]
    callers = [result for result, _ in checks if result.path not in writable]
    reports = select_reports(results, configuration, hints=False, baseline=baseline, callers=callers)
    return _Sight(list(filter(wanted, reports)), sources, [result for result, _ in checks])


def _fault(report: Report) -> _Fault:
    return report.place.path, report.code, report.place.first_text


def _plan(
    reports: list[Report], configuration: Configuration, read: Reader, unsafe: bool, repair: Repair
) -> list[_Planned]:
    """The edits of each fix that fits beside the earlier ones. The others wait for the next round."""
    planned: list[_Planned] = []
    taken: list[TextEdit] = []
    for report in reports:
        fix = report.bulk_fix(unsafe or configuration.settings(report.place.path).unsafe_fixes)
        if fix is None:
            continue
        try:
            edits = text_edits(fix.rewrites, read)
        except Unfixable as error:
            if isinstance(error, ParserMissing):
                repair.problems.add(str(error))
            continue
        starts = {(edit.span.path, edit.span.start) for edit in edits}
        if edits and not overlap(taken + edits) and starts.isdisjoint((e.span.path, e.span.start) for e in taken):
            planned.append(_Planned(_fault(report), edits))
            taken += edits
    return planned


def _apply(fixes: list[_Planned], read: Reader) -> tuple[list[_Planned], dict[str, Content]]:
    """The fixes that can be applied together without breaking the syntax, and the contents that they give."""
    with suppress(Unfixable):
        return fixes, apply_edits((edit for fix in fixes for edit in fix.edits), read)
    kept: list[_Planned] = []
    contents: dict[str, Content] = {}
    for fix in fixes:
        with suppress(Unfixable):
            contents = apply_edits((edit for each in (*kept, fix) for edit in each.edits), read)
            kept.append(fix)
    return kept, contents
