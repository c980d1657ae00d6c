"""One file's reports, from both tiers and from runs."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from gradpath.check import FileResult, Place, Report, select_reports
from gradpath.check.noqa import Suppressions
from gradpath.check.reports import Note
from gradpath.lsp.workspace.checks.moving import moved
from gradpath.lsp.workspace.checks.reuse import Finding
from gradpath.lsp.workspace.checks.verdicts import Verdicts
from gradpath.lsp.workspace.open_files import OpenFiles
from gradpath.project.configuration import Configuration
from gradpath.source import SourceFile
from gradpath_rules.span import Span


class Merged(NamedTuple):
    reports: list[Report]
    kept: list[Report]
    """Those of the reports that await the whole tier. They have no fixes, whose positions may be out of date."""
    finders: list[str]


class Merger:
    """The sources of reports at one moment.

    `current` are the results of the quick tier, whose files are `quick`, and of runs.
    """

    def __init__(
        self, files: OpenFiles, verdicts: Verdicts, current: Sequence[FileResult], quick: Collection[str]
    ) -> None:
        self._files, self._verdicts, self._quick = files, verdicts, quick
        self.current: dict[str, list[Finding]] = {}
        """The current findings, by each file in which they may show."""
        self._partial = {result.path for result in current if result.is_partial}
        # A partial check gives way to the full one.
        for result in (each for each in current if not (each.is_partial and each.path in verdicts.fresh)):
            for report in (each for each in result.reports if not each.is_presumed):  # Only a verdict vouches for one.
                for path in {result.path, report.place.path}:
                    self.current.setdefault(path, []).append(Finding(result.path, report))

    def merged(self, path: str, configuration: Configuration) -> Merged:
        fresh, stale = list(self._fresh(path)), list(self._stale(path))
        # Of two findings of one cause by one finder, the first is shown.
        findings = sorted([*fresh, *self.current.get(path, ()), *stale], key=lambda each: each.finder)
        results = {
            finder: FileResult(finder, tuple(each.report for each in group))
            for finder, group in groupby(findings, key=lambda each: each.finder)
        }
        finders, own = list(results), results.pop(path, FileResult(path))
        selected = select_reports([own], configuration, hints=True, callers=results.values())
        reports = [report for report in selected if report.place.path == path]
        old = {(variant.place, variant.code) for each in stale for variant in each.report.variants}
        return Merged(reports, [each for each in reports if not each.fixes and (each.place, each.code) in old], finders)

    def _fresh(self, path: str) -> Iterator[Finding]:
        return (each for subject, each in self._findings(path) if self._is_fresh(subject, each))

    def _stale(self, path: str) -> Iterator[Finding]:
        """Yields the older findings that nothing newer speaks for, in their present places."""
        for subject, each in self._findings(path):
            if self._is_fresh(subject, each) or self._verdicts.is_overruled(subject, each.finder, path):
                continue
            is_redone = each.is_quick and each.finder in self._quick
            report = self._moved(each.report, each) if not is_redone or each.finder in self._partial else None
            # A partial check speaks for the lines that were edited.
            if report and not (is_redone and _lines_of(report.place) != _lines_of(each.report.place)):
                yield each._replace(report=report)

    def _is_fresh(self, subject: str, finding: Finding) -> bool:
        return subject in self._verdicts.fresh and not finding.is_carried

    def _findings(self, path: str) -> Iterator[tuple[str, Finding]]:
        for subject, verdict in self._verdicts.about(path):
            yield from ((subject, each) for each in verdict.findings if path in (subject, each.report.place.path))

    def _moved(self, report: Report, finding: Finding) -> Report | None:
        def now(place: Place) -> Place | None:
            file, old = self._files.at(place.path), finding.texts.get(place.path)
            return place if file is None or old is None else moved(place, old, file.content)

        if (place := now(report.place)) is None or _is_suppressed(place, report.code):
            return None
        related = tuple(Note(where, note.message) for note in report.related if (where := now(note.place)))
        at_call = report.at_call and self._moved(report.at_call, finding)
        return replace(report, place=place, related=related, fixes=(), at_call=at_call)


def _lines_of(place: Place) -> tuple[str, str]:
    return place.first_text, place.last_text


def _is_suppressed(place: Place, code: str) -> bool:
    """Returns whether the place's first or last line has a `noqa`, as it does once the user picks that fix."""
    line = Span(place.path, 1, 0, 1, 0)
    texts = (text for text in (place.first_text, place.last_text) if "noqa" in text.lower())
    return any(Suppressions(SourceFile(place.path, text)).cover(line, code) for text in texts)
