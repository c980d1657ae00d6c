"""What the features see of the checks: the reports of each file, and when they change."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Callable, Collection, Iterable
from typing import TypeVar

from gradpath.check import FileResult, Report
from gradpath.lsp.workspace.checks.merging import Merged, Merger
from gradpath.lsp.workspace.checks.quick import QuickChecks
from gradpath.lsp.workspace.checks.reuse import Finding
from gradpath.lsp.workspace.checks.verdicts import Verdict
from gradpath.lsp.workspace.checks.whole import Sweep, WholeChecks
from gradpath.lsp.workspace.folders import Folders
from gradpath.lsp.workspace.open_files import OpenFiles
from gradpath.lsp.workspace.priority import Priority
from gradpath.project import Project
from gradpath.project.catalogue import CONFIG_SUFFIXES
from gradpath.project.imports import ancestors
from gradpath.source.file import Content
from gradpath_rules.diagnostic import Severity

T = TypeVar("T")

_log = logging.getLogger(__name__)


class Checks:
    """Both tiers, behind one set of reports. Call every method on the protocol loop."""

    def __init__(self, files: OpenFiles, folders: Folders, priority: Priority, complain: Callable[[str], None]) -> None:
        self._files, self._folders, self._complain = files, folders, complain
        self._quick = QuickChecks(files, folders, priority, self._checked_quickly)
        self._whole = WholeChecks(files, folders, priority, self.announce)
        self._merged: dict[str, Merged] = {}
        self._volatile: set[str] = set()
        """The files whose reports the next announcement works out again, whatever the verdicts do."""
        self._saved_while_open: set[str] = set()
        self._progress = asyncio.Event()
        self.reports: dict[str, list[Report]] = {}
        """The reports, by path, of each open file whose present text has been through the quick tier."""
        self.revised: dict[str, list[Report]] = {}
        """The reports of each closed file for which this announcement may bring a change."""
        self.listeners: list[Callable[[], None]] = []
        """The functions to call whenever any of this may have changed."""
        self.other_results: list[Callable[[], Iterable[FileResult]]] = []
        """Findings from elsewhere, merged with the static ones. Call `announce` when they change."""

    @property
    def sweep(self) -> Sweep | None:
        return self._whole.sweep

    def verdict(self, path: str) -> Verdict | None:
        """The file's verdict, if it is final and holds for the workspace as it is now."""
        verdicts = self._whole.verdicts
        return verdicts.by_subject[path] if verdicts.is_final(path) else None

    def programs_using(self, path: str) -> tuple[str, ...]:
        """The programs that were last known to run an open file. Finding them anew takes seconds in a large project."""
        return self._whole.verdicts.by_subject.get(path, Verdict()).programs

    async def settled(self, path: str) -> list[Report]:
        """The file's reports once the quick tier is done with it, or none if it is closed first."""
        while path not in self.reports and self._files.at(path):
            await self._progress.wait()
        return self.reports.get(path, [])

    async def complete(self, path: str, suffices: Callable[[list[Report]], bool] = lambda _: False) -> list[Report]:
        """The file's reports once both tiers are done with it or they suffice, or none if it is closed first."""
        is_promoted = False
        while True:
            reports = await self.settled(path)
            if not self._files.at(path) or self.verdict(path) or suffices(reports):
                return reports
            if not is_promoted:  # Only once, or two requests would interrupt each other for ever.
                is_promoted = True
                self._whole.promote(path)
            await self._progress.wait()

    def is_kept(self, report: Report) -> bool:
        """Returns whether the report is an older one, whose fixes must wait for `complete`."""
        return (merged := self._merged.get(report.place.path)) is not None and report in merged.kept

    def finders_of(self, path: str) -> list[str]:
        """The files whose checks decide the reports of an open file."""
        finders = self._merged[path].finders if path in self._merged else ()
        return list(dict.fromkeys([path, *finders, *(self.verdict(path) or Verdict()).clearers]))

    async def in_project(self, path: str, job: Callable[[Project], T], *, whole: bool = False) -> T:
        """Run a job on a tier's thread, in the file's project, with the editor's buffers as they are now."""
        return await (self._whole if whole else self._quick).in_project(path, job)

    def folders_read(self) -> set[str]:
        """Returns each folder that holds a file that was checked or read, however deep."""
        paths = {path for checked in self._quick.checked.values() for path in checked.inputs}
        for subject, verdict in self._whole.verdicts.by_subject.items():
            paths.update((subject, *verdict.callers))
        return {folder for each in set(map(os.path.dirname, paths)) for folder in ancestors(each)}

    def saw(self, path: str, content: Content) -> bool:
        """Returns whether the file has this text for the editor and for every check. A change may go unnoticed."""
        verdicts = self._whole.verdicts
        texts = [checked.inputs for checked in self._quick.checked.values()]
        findings = (each for subject in verdicts.fresh for each in verdicts.by_subject[subject].findings)
        texts += [each.texts for each in findings if not each.is_carried]
        return all(each.get(path, content) == content for each in (self._files.contents(), *texts))

    def text_changed(self, path: str) -> None:
        """Check again after a file was opened, edited or closed."""
        if path in self._saved_while_open and not self._files.at(path):
            self._saved_while_open.remove(path)
            self._folders.note_change(of_layout=False)
        self._quick.recheck([*self._quick.outdated_by(path), path])
        self._whole.interrupt()
        self._whole.put_first(path)
        self._whole.outdate()
        self.announce()

    def disk_changed(self, paths: Collection[str], *, of_layout: bool) -> None:
        """Check again after files changed on disk. With `of_layout`, some code was made or removed."""
        closed = [path for path in paths if not self._files.at(path)]
        self._saved_while_open |= set(paths) - set(closed)
        if not closed and not of_layout:
            return  # Buffers stand in for these.
        self._folders.note_change(of_layout=of_layout)
        readers = [reader for path in closed for reader in self._quick.outdated_by(path)]
        only_configs = not of_layout and all(path.lower().endswith(CONFIG_SUFFIXES) for path in closed)
        if readers or not only_configs:  # Even with no known reader: the check in progress may be one.
            self._quick.recheck([file.path for file in self._files] if of_layout else readers)
        elif not self._whole.reads_configs:
            return  # A training job writes JSON all the time.
        self._whole.outdate()
        self.announce()

    def start_afresh(self) -> None:
        """Check again after the folders or their settings changed."""
        self._volatile |= self._whole.verdicts.places
        self._whole.interrupt()
        self.disk_changed((), of_layout=True)

    def announce(self) -> None:
        try:
            self._merge()
        except Exception:
            _log.exception("Gathering the findings failed")
            self._merged, self.reports, self.revised = {}, {file.path: [] for file in self._files}, {}
        for listener in self.listeners:
            try:
                listener()
            except Exception:
                _log.exception("Showing the findings failed")
        self._progress.set()
        self._progress = asyncio.Event()

    def _checked_quickly(self, result: FileResult) -> None:
        if result.reports and result.path not in self._whole.verdicts.by_subject:
            # Typing may begin before the first verdict, and a partial check would then have no findings to keep.
            texts = {path: text for path, text in self._quick.checked[result.path].inputs.items() if text is not None}
            found = (Finding(result.path, each, texts=texts) for each in result.reports if not each.is_presumed)
            self._whole.verdicts.put(result.path, Verdict(tuple(found)))
        if result.error:
            self._complain(f"{result.path} is not checked: {result.error}")
        self.announce()

    def _merge(self) -> None:
        verdicts, checked = self._whole.verdicts, self._quick.checked
        current = [each.result for each in checked.values()]
        current += [result for source in self.other_results for result in source() if self._folders.shows(result.path)]
        merger, opened = Merger(self._files, verdicts, current, checked), {file.path for file in self._files}

        def merged(path: str) -> Merged:
            is_shown = self._folders.shows(path)
            return merger.merged(path, self._folders.of(path).configuration) if is_shown else Merged([], [], [])

        self._merged = {path: merged(path) for path in opened - self._quick.unsettled}
        self.reports = {path: each.reports for path, each in self._merged.items()}
        before, self._volatile = self._volatile, opened | merger.current.keys()
        # A hint shows only in the text, which nobody sees in a closed file.
        self.revised = {
            path: [report for report in merged(path).reports if report.severity is not Severity.HINT]
            for path in (before | self._volatile | verdicts.take_changed()) - opened
        }
