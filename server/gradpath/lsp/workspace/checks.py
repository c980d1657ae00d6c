"""Keeping the reports of the open files up to date, off the protocol loop."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from gradpath.check import FileResult, Report, check_file, select_reports
from gradpath.check.deep_stack import DeepStack
from gradpath.lsp.workspace.folders import Folders
from gradpath.lsp.workspace.open_files import OpenFiles
from gradpath.project import Project
from gradpath.project.imports import ancestors, is_installed
from gradpath.source import SourceFile
from gradpath.source.file import Content

T = TypeVar("T")

_log = logging.getLogger(__name__)


class _Checked(NamedTuple):
    result: FileResult
    inputs: dict[str, Content | None]
    """Each file that the check read, as it was. Text, not trees: fifty open files would keep too many alive."""


class Checks:
    """The queue of checks, which takes one file at a time, the last edited first.

    Call every method on the protocol loop.
    """

    def __init__(self, files: OpenFiles, folders: Folders, complain: Callable[[str], None]) -> None:
        self._files, self._folders, self._complain = files, folders, complain
        self._stack = DeepStack()
        self._checked: dict[str, _Checked] = {}
        self._waiting: dict[str, None] = {}
        self._epoch = 0
        self._worker: asyncio.Task[None] | None = None
        self._progress = asyncio.Event()
        self.reports: dict[str, list[Report]] = {}
        """The reports, by path, of each open file whose reports are complete for its present text."""
        self.listeners: list[Callable[[], None]] = []
        """The functions to call whenever `reports` may have changed."""
        self.other_results: list[Callable[[], Iterable[FileResult]]] = []
        """Findings from elsewhere, merged with the static ones. Call `announce` when they change."""

    async def settled(self, path: str) -> list[Report]:
        """The file's reports once they are complete, or none if it is closed first."""
        while path not in self.reports and self._files.at(path):
            await self._progress.wait()
        return self.reports.get(path, [])

    async def in_project(self, path: str, job: Callable[[Project], T]) -> T:
        """Run a job on the analysis thread, in the file's project, with the editor's buffers as they are now."""
        folder, contents = self._folders.of(path), self._files.contents()

        def prepared() -> T:
            folder.project.configuration = folder.configuration
            folder.project.set_buffers(contents)
            return job(folder.project)

        return await asyncio.wrap_future(self._stack.submit(prepared))

    def readers_of(self, path: str) -> list[str]:
        """The open files whose last check read this file."""
        return [reader for reader, checked in self._checked.items() if path in checked.inputs]

    def folders_read(self) -> set[str]:
        """Returns each folder that holds a file that a check read, however deep."""
        nearest = {os.path.dirname(path) for checked in self._checked.values() for path in checked.inputs}
        return {folder for each in nearest for folder in ancestors(each)}

    def saw(self, path: str, content: Content) -> bool:
        """Returns whether every check that read the file read this text, which may have changed unnoticed."""
        return all(self._checked[reader].inputs[path] == content for reader in self.readers_of(path))

    def text_changed(self, path: str) -> None:
        """Check again after a file was opened, edited or closed."""
        file = self._files.at(path)
        content = file.content if file else None
        stale = [each for each in self.readers_of(path) if each != path and self._checked[each].inputs[path] != content]
        if file is None:
            self._checked.pop(path, None)
            self._waiting.pop(path, None)
        self.recheck([*stale, path])

    def recheck_all(self) -> None:
        self.recheck(file.path for file in self._files)

    def recheck(self, paths: Iterable[str]) -> None:
        """Abandon the check in progress, and check these before any other, the last one first."""
        self._epoch += 1
        for path in filter(self._files.at, paths):
            self._waiting.pop(path, None)
            self._waiting[path] = None
        if self._waiting and (self._worker is None or self._worker.done()):
            self._worker = asyncio.ensure_future(self._work())
        self.announce()

    def announce(self) -> None:
        # A cause may show only through a file that uses it, so a file's reports also wait for its readers.
        unsettled = {each for path in self._waiting if path in self._checked for each in self._checked[path].inputs}
        self.reports = self._select({file.path for file in self._files} - unsettled - self._waiting.keys())
        for listener in self.listeners:
            try:
                listener()
            except Exception:
                _log.exception("A listener failed")
        self._progress.set()
        self._progress = asyncio.Event()

    def _select(self, paths: set[str]) -> dict[str, list[Report]]:
        reports: dict[str, list[Report]] = {path: [] for path in paths}
        if not paths:
            return reports
        shown = [file.path for file in self._files if self._is_shown(file.path)]
        results = [self._checked[path].result if path in self._checked else FileResult(path) for path in shown]
        results += [result for source in self.other_results for result in source()]
        for configuration in {self._folders.of(path).configuration for path in paths}:
            for report in select_reports(results, configuration, hints=True):
                path = report.place.path
                if path in paths and self._folders.of(path).configuration is configuration:
                    reports[path].append(report)
        return reports

    def _is_shown(self, path: str) -> bool:
        """A library that go-to-definition opened is not the user's to repair."""
        return not is_installed(path) and not self._folders.of(path).configuration.settings(path).excludes(path)

    async def _work(self) -> None:
        while self._waiting:
            path, epoch = next(reversed(self._waiting)), self._epoch
            checked = await self._check(path, epoch) if self._is_shown(path) else _Checked(FileResult(path), {})
            if epoch == self._epoch:
                self._checked[path] = checked
                del self._waiting[path]
                if checked.result.error:
                    self._complain(f"{path} is not checked: {checked.result.error}")
                self.announce()

    async def _check(self, path: str, epoch: int) -> _Checked:
        def job(project: Project) -> _Checked:
            from gradpath.analysis import Cancelled

            try:
                result, used = check_file(path, project, lambda: epoch != self._epoch, whole=False)
            except Cancelled:
                return _Checked(FileResult(path), {})
            return _Checked(result, {each: _content(source) for each, source in used.files.items()})

        try:
            return await self.in_project(path, job)
        except Exception as error:
            _log.exception("Checking %s failed", path)
            return _Checked(FileResult(path, error=f"gradpath failed ({type(error).__name__}); please report it"), {})


def _content(source: SourceFile | None) -> Content | None:
    return source.content if source else None
