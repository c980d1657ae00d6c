"""The quick tier: checking the open files at each keystroke, off the protocol loop."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypeVar

from gradpath.check import FileResult, check_file
from gradpath.check.deep_stack import DeepStack
from gradpath.lsp.workspace.checks.tasks import start_worker
from gradpath.lsp.workspace.folders import Folders
from gradpath.lsp.workspace.open_files import OpenFiles
from gradpath.lsp.workspace.priority import Priority
from gradpath.lsp.workspace.projects import Projects, Scene
from gradpath.project import Project
from gradpath.project.catalogue import CONFIG_SUFFIXES, joined
from gradpath.project.project import Search
from gradpath.source.file import Content

T = TypeVar("T")

_log = logging.getLogger(__name__)


class Checked(NamedTuple):
    result: FileResult
    inputs: Mapping[str, Content | None] = {}
    """Each file that the check read, as it was. Text, not trees: fifty open files would keep too many alive."""
    searches: Mapping[Search, tuple[str, ...]] = {}

    def is_outdated_by(self, path: str, content: Content | None) -> bool:
        """Returns whether this text of a file may change the result. None stands for a text that is not known."""
        if path in self.inputs:
            return content is None or self.inputs[path] != content
        is_config, text = path.lower().endswith(CONFIG_SUFFIXES), joined(content or "")
        return any(
            content is None or (word in text) != (path in found)
            for (_, word, in_configs), found in self.searches.items()
            if in_configs == is_config
        )


class QuickChecks:
    """A queue that takes one file at a time, the last edited first. Call every method on the protocol loop."""

    def __init__(
        self, files: OpenFiles, folders: Folders, priority: Priority, on_result: Callable[[FileResult], None]
    ) -> None:
        self._files, self._folders, self._priority, self._on_result = files, folders, priority, on_result
        self._stack, self._projects = DeepStack(), Projects(Project)
        self._waiting: dict[str, None] = {}
        self._epoch = 0
        self._worker: asyncio.Task[None] | None = None
        self.checked: dict[str, Checked] = {}
        """The last check of each open file."""

    @property
    def unsettled(self) -> set[str]:
        """The files that await a check, and those that they read: a cause may show only through a file that uses it."""
        read = {each for path in self._waiting if path in self.checked for each in self.checked[path].inputs}
        return read | self._waiting.keys()

    async def in_project(self, path: str, job: Callable[[Project], T]) -> T:
        scene = Scene.around(path, self._files, self._folders)
        with self._priority.urgent():
            return await asyncio.wrap_future(self._stack.submit(lambda: job(self._projects.at(scene))))

    def outdated_by(self, path: str) -> list[str]:
        """The other open files whose result may change with this file's present text."""
        content = file.content if (file := self._files.at(path)) else None
        return [each for each, last in self.checked.items() if each != path and last.is_outdated_by(path, content)]

    def recheck(self, paths: Iterable[str]) -> None:
        """Abandon the check in progress, and check these before any other, the last one first."""
        self._epoch += 1
        for path in paths:
            self._waiting.pop(path, None)
            if self._files.at(path):
                self._waiting[path] = None
            else:
                self.checked.pop(path, None)
        if self._waiting and (self._worker is None or self._worker.done()):
            self._worker = start_worker(self._work())

    async def _work(self) -> None:
        while self._waiting:
            path, epoch = next(reversed(self._waiting)), self._epoch
            checked = await self._check(path, epoch)
            if epoch == self._epoch:
                self.checked[path] = checked
                del self._waiting[path]
                self._on_result(checked.result)

    async def _check(self, path: str, epoch: int) -> Checked:
        def job(project: Project) -> Checked:
            from gradpath.analysis import Cancelled

            try:
                result, used = check_file(path, project, lambda: epoch != self._epoch, whole=False, only_edits=True)
            except Cancelled:
                return Checked(FileResult(path))
            inputs = {each: source.content if source else None for each, source in used.files.items()}
            return Checked(result, inputs, used.searches)

        try:
            return await self.in_project(path, job) if self._folders.shows(path) else Checked(FileResult(path))
        except Exception as error:
            _log.warning("Checking %s failed", path, exc_info=True)  # The result tells the user.
            return Checked(FileResult(path, error=f"gradpath failed ({type(error).__name__}); please report it"))
