"""The run in progress, and the last run of each file, open or not."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from gradpath.check import FileResult, Place
from gradpath.check.checker import locate
from gradpath.lsp.run_results.snapshot import Snapshot
from gradpath.lsp.workspace.open_files import OpenFiles
from gradpath_rules.diagnostic import Diagnostic

if TYPE_CHECKING:
    from gradpath.lsp.run_results.hints import GradientHint

_MOST_RUNS = 20


class Target(NamedTuple):
    path: str
    qualname: str | None
    """The function to run, or None for the whole file."""


class Picture(NamedTuple):
    title: str
    html: str
    snapshot: Snapshot


@dataclass(eq=False)
class Running:
    target: Target
    cancelled: threading.Event = field(default_factory=threading.Event)


@dataclass(eq=False)
class Observed:
    """The parts of a run's result that the editor needs.

    Spans are as they were then, and `snapshot` knows where they are now.
    """

    target: Target
    summary: str
    notes: tuple[str, ...]
    call: str | None
    hints: tuple[GradientHint, ...]
    diagnostics: tuple[Diagnostic, ...]
    snapshot: Snapshot
    picture: Picture
    ranking: tuple[str, ...]
    """The messages of its faults, the most harmful first."""
    has_cause: bool
    """It found a fault other than the program's own exception."""
    saw_training: bool
    """It is False too if the program raised before its first step."""
    early_failure: str | None = None
    """What the program raised before its first step, for which its arguments may be to blame."""
    findings: FileResult | None = None
    """The diagnostics, placed in the present text."""

    def placed(self) -> FileResult:
        if self.findings is None:
            reports = locate(self.snapshot.moved(self.diagnostics), self.target.path, self.snapshot.read)
            self.findings = FileResult(self.target.path, tuple(reports))
        return self.findings

    def has_touched(self, path: str) -> bool:
        return path in self._touched

    @cached_property
    def _touched(self) -> set[str]:
        return {each.span.path for each in self.hints} | {each.span.path for each in self.diagnostics}


class Observations:
    """The run in progress, and each file's last run. Call every method on the protocol loop."""

    def __init__(self, files: OpenFiles) -> None:
        self._files = files
        self._last: dict[str, Observed] = {}
        self.running: Running | None = None
        self.listeners: list[Callable[[], None]] = []
        """The functions to call when a run starts or ends, and when results move, go out of date or are dropped."""

    def own(self, path: str) -> Observed | None:
        """The last run that started in the file, out of date or not."""
        self.follow()
        return self._last.get(path)

    def last(self, path: str) -> Observed | None:
        """The file's own run if that still holds, or else the last that does and passed through the file."""
        own = self.own(path)
        if own and not own.snapshot.is_outdated:
            return own
        return next((each for each in reversed(self._valid()) if each.has_touched(path)), own)

    def set_running(self, running: Running | None) -> None:
        self.running = running
        self._changed()

    def put(self, observed: Observed) -> None:
        self._last.pop(observed.target.path, None)
        self._last[observed.target.path] = observed
        self._last = dict(list(self._last.items())[-_MOST_RUNS:])
        self._changed()

    def clear(self, path: str | None = None) -> None:
        shown = self.last(path) if path else None
        self._last = {each: run for each, run in self._last.items() if path not in (None, each) and run is not shown}
        self._changed()

    def follow(self) -> None:
        """Catch up with edits, and forget the runs of files that are gone, as a closed untitled one is."""
        closed = [path for path in self._last if not (self._files.at(path) or os.path.exists(path))]
        for path in closed:
            del self._last[path]
        moved = [observed for observed in self._last.values() if observed.snapshot.follow(self._files)]
        for observed in moved:
            observed.findings = None
        if closed or moved:
            self._changed()

    def findings(self) -> Iterator[FileResult]:
        return (observed.placed() for observed in self._valid())

    def hints(self, path: str, cell: int | None) -> list[tuple[Place, GradientHint, Snapshot]]:
        """The hints for the present text of a script or a cell, from the last run that passed through it."""
        if (observed := self.source_of_hints(path)) is None:
            return []
        snapshot = observed.snapshot
        hints = snapshot.moved(tuple(hint for hint in observed.hints if hint.span.path == path))
        placed = ((Place.of(hint.span, snapshot.read(path)), hint, snapshot) for hint in hints)
        return [each for each in placed if each[0].cell == cell]

    def source_of_hints(self, path: str) -> Observed | None:
        return next((run for run in reversed(self._valid()) if any(h.span.path == path for h in run.hints)), None)

    def _valid(self) -> list[Observed]:
        self.follow()
        return [observed for observed in self._last.values() if not observed.snapshot.is_outdated]

    def _changed(self) -> None:
        for listener in self.listeners:
            listener()
