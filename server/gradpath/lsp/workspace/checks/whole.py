"""The whole tier: checking programs while the editor is idle, for the open files and then for the workspace."""

from __future__ import annotations

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice, takewhile
from typing import NamedTuple, TypeVar

from gradpath.check.deep_stack import DeepStack
from gradpath.lsp.workspace.checks.reuse import BackgroundProject, YieldingConfiguration
from gradpath.lsp.workspace.checks.tasks import start_worker
from gradpath.lsp.workspace.checks.verdicts import Verdict, Verdicts, verdict_on
from gradpath.lsp.workspace.folders import Folders
from gradpath.lsp.workspace.open_files import OpenFiles
from gradpath.lsp.workspace.priority import Priority
from gradpath.lsp.workspace.projects import Projects, Scene
from gradpath.project import Project
from gradpath.project.discovery import discover

T = TypeVar("T")

_IDLE_SECONDS = 0.3
_TURN_SECONDS = 0.1
_LARGEST_BATCH = 100

_log = logging.getLogger(__name__)


class Sweep(NamedTuple):
    """How far the check of the workspace has come, in files."""

    done: int
    total: int


class WholeChecks:
    """The background thread and its queue. Call every method on the protocol loop.

    The thread has projects of its own, so that it neither blocks a keystroke nor evicts what the next one needs.
    """

    def __init__(self, files: OpenFiles, folders: Folders, priority: Priority, on_change: Callable[[], None]) -> None:
        self._files, self._folders, self._priority, self._on_change = files, folders, priority, on_change
        self._projects = Projects(partial(BackgroundProject, give_way=priority.give_way))
        self._worker: asyncio.Task[None] | None = None
        self._generation = self._interruptions = 0
        self._changed_at = 0.0
        self._costs: dict[str, float] = {}
        """The seconds that each open file's last verdict took. The file that is wanted most comes last."""
        self._listed: dict[str, None] = {}
        self._listed_layout = -1
        self._unswept: deque[str] | None = None
        self.verdicts = Verdicts()
        self.sweep: Sweep | None = None
        self.reads_configs = False

    @cached_property
    def _stack(self) -> DeepStack:
        return DeepStack()

    def outdate(self) -> None:
        """Confirm or replace every verdict, for something has changed. The check in progress may finish."""
        self._generation += 1
        self._changed_at, self._unswept = time.monotonic(), None
        self.verdicts.fresh.clear()
        if self._worker is None or self._worker.done():
            self._worker = start_worker(self._work())

    def interrupt(self) -> None:
        self._interruptions += 1

    def put_first(self, path: str) -> None:
        """Give an open file its turn next, or forget one that was closed."""
        cost = self._costs.pop(path, 0.0)
        if self._files.at(path):
            self._costs[path] = cost
        elif path not in self._listed:
            self.verdicts.drop(path)

    def promote(self, path: str) -> None:
        """Turn to an open file at once, for a request waits on it and another's check may be long."""
        if path != next(reversed(self._costs), None):
            self.put_first(path)
            self.interrupt()

    async def in_project(self, path: str, job: Callable[[Project], T]) -> T:
        """Run a job that checks whole programs, ahead of the queue."""
        self.interrupt()
        return await self._submit(path, job)

    async def _submit(self, path: str, job: Callable[[BackgroundProject], T]) -> T:
        scene, generation = Scene.around(path, self._files, self._folders), self._generation

        def prepared() -> T:
            project = self._projects.at(scene)
            project.begin(scene, generation)
            return job(project)

        return await asyncio.wrap_future(self._stack.submit(prepared))

    async def _work(self) -> None:
        while True:
            path = next((each for each in reversed(self._costs) if not self.verdicts.is_final(each)), None)
            if (wait := self._changed_at + self._patience(path) - time.monotonic()) > 0:
                await asyncio.sleep(min(wait, _IDLE_SECONDS / 10))  # In steps, since the queue may change.
            elif path is not None:
                await self._judge([path])
            elif self._listed_layout != self._folders.disk.layouts:
                await self._list()
            elif batch := self._next_batch():
                await self._judge(batch)
            else:
                self._finish()
                return

    def _patience(self, path: str | None) -> float:
        """The pause in typing that a check waits for. The edited file's is short if its check is."""
        is_edited = path is not None and path == next(reversed(self._costs))
        return min(self._costs[path], _IDLE_SECONDS) if path and is_edited else _IDLE_SECONDS

    async def _judge(self, paths: Sequence[str]) -> None:
        generation, disk, interruptions = self._generation, self._folders.disk, self._interruptions
        shown = set(filter(self._folders.shows, paths))
        # A file that was just closed keeps its callers, whose own turn may be far off.
        with_callers = {each for each in paths if self._files.at(each) or self._has_callers_findings(each)}

        def cancelled() -> bool:
            self._priority.give_way()
            return interruptions != self._interruptions

        def job(project: BackgroundProject) -> tuple[dict[str, Verdict], float, bool]:
            began = time.thread_time()
            verdicts = dict(_verdicts(paths, shown, with_callers, project, cancelled))
            return verdicts, time.thread_time() - began, project.reads_configs

        verdicts, seconds, reads_configs = await self._submit(paths[0], job)
        if (first := paths[0]) in self._costs:
            is_all = first in verdicts and not verdicts[first].pending and first not in self.verdicts.fresh
            self._costs[first] = seconds if is_all else self._costs[first] + seconds
        if reads_configs and not self.reads_configs:
            self.reads_configs = True
            if disk != self._folders.disk:  # A config changed while none was known to matter.
                self.outdate()
        for path, verdict in verdicts.items():
            if self._files.at(path) or path in self._listed:
                self.verdicts.put(path, verdict)
                if generation == self._generation:
                    self.verdicts.fresh.add(path)
        if verdicts:
            self._on_change()

    def _has_callers_findings(self, path: str) -> bool:
        return any(each.finder != path for each in self.verdicts.by_subject.get(path, Verdict()).findings)

    async def _list(self) -> None:
        layout, folders = self._folders.disk.layouts, [each for each in self._folders if each.is_checked_whole]

        def job() -> list[list[str]]:
            settings = (YieldingConfiguration(each.configuration, self._priority.give_way) for each in folders)
            return [discover([each.path], own, lambda *_: None) for each, own in zip(folders, settings, strict=True)]

        try:
            listings = await asyncio.wrap_future(self._stack.submit(job)) if folders else []
        except Exception:
            _log.exception("Listing the workspace failed")
            listings = []
        self._listed_layout, self._unswept = layout, None
        self._listed = {
            path: None
            for folder, listing in zip(folders, listings, strict=False)
            for path in listing
            if self._folders.of(path).path == folder.path  # A folder inside it has settings of its own.
        }
        if gone := [each for each in self.verdicts.by_subject if each not in self._listed and not self._files.at(each)]:
            for path in gone:
                self.verdicts.drop(path)
            self._on_change()

    def _next_batch(self) -> list[str]:
        """The next files of the workspace, all of one folder."""
        if self._unswept is None:
            marked = self.verdicts.places  # These go first, so that a mended fault does not linger.
            self._unswept = deque(sorted(self._listed, key=lambda path: path not in marked))
        unswept, is_final = self._unswept, self.verdicts.is_final
        while unswept and is_final(unswept[0]):
            unswept.popleft()
        if not unswept:
            return []
        self.sweep, folder = Sweep(len(self._listed) - len(unswept), len(self._listed)), self._folders.of(unswept[0])
        self._on_change()
        waiting = (each for each in islice(unswept, _LARGEST_BATCH) if not is_final(each))
        return list(takewhile(lambda path: self._folders.of(path) is folder, waiting))

    def _finish(self) -> None:
        verdicts = self.verdicts.by_subject
        needed = {*verdicts, *(caller for verdict in verdicts.values() for caller in verdict.callers)}

        def forget_the_rest() -> None:
            for project in self._projects.by_environment.values():
                project.retain(needed)

        self._stack.submit(forget_the_rest)
        if self.sweep:
            self.sweep = None
            self._on_change()


def _verdicts(
    paths: Sequence[str],
    shown: Container[str],
    with_callers: Container[str],
    project: BackgroundProject,
    cancelled: Callable[[], bool],
) -> Iterator[tuple[str, Verdict]]:
    """Yields the verdicts on as many of the files as one turn has time for."""
    from gradpath.analysis import Cancelled

    end = time.thread_time() + _TURN_SECONDS

    def is_due() -> bool:
        return cancelled() or time.thread_time() > end

    for path in takewhile(lambda _: not is_due(), paths):
        verdict = Verdict()
        try:
            if path in shown:
                verdict = verdict_on(path, project, cancelled, is_due, with_callers=path in with_callers)
        except Cancelled:
            return
        except Exception:
            _log.exception("Checking the programs of %s failed", path)
        yield path, verdict
