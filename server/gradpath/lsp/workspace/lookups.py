"""Questions about an open file. They have a thread of their own, so that none waits for a check or a run."""

from __future__ import annotations

import asyncio
import logging
import threading
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from lsprotocol import types

from gradpath.check.deep_stack import DeepStack
from gradpath.lsp.wire.positions import Positions
from gradpath.lsp.workspace.folders import Folders
from gradpath.lsp.workspace.open_files import OpenFile, OpenFiles
from gradpath.lsp.workspace.priority import Priority
from gradpath.lsp.workspace.projects import Projects, Scene
from gradpath.project import Project
from gradpath.source import SourceFile
from gradpath.source.lines import byte_length
from gradpath.source.storage import FileError

T = TypeVar("T")

Lookup = Callable[[SourceFile, Project, Callable[[], bool]], T]
"""A question about a file. Its last argument says whether the answer is no longer wanted."""

_log = logging.getLogger(__name__)


class Lookups:
    """The thread that answers lookups. No answer is kept, so none can go stale or pile up."""

    def __init__(self, files: OpenFiles, folders: Folders, priority: Priority) -> None:
        self._files, self._folders, self._priority = files, folders, priority
        self._projects = Projects(Project)

    @cached_property
    def _stack(self) -> DeepStack:
        return DeepStack()

    async def ask(self, file: OpenFile, lookup: Lookup[T]) -> T | None:
        """The lookup's answer, or None if the file cannot be analysed, or has changed by the time of the answer."""
        scene, abandoned = Scene.around(file.path, self._files, self._folders), threading.Event()

        def is_unwanted() -> bool:
            now = self._files.at(file.path)
            return abandoned.is_set() or now is None or now.content != file.content

        def job() -> T | None:
            from gradpath.analysis import Cancelled

            project = self._projects.at(scene)
            try:
                with project.recording():
                    return None if is_unwanted() else lookup(project.load(file.path), project, is_unwanted)
            except (Cancelled, FileError):
                return None
            except Exception:
                _log.exception("A lookup in %s failed", file.path)
                return None

        try:
            with self._priority.urgent():
                answer = await asyncio.wrap_future(self._stack.submit(job))
            return None if is_unwanted() else answer
        finally:
            abandoned.set()


def point_in(source: SourceFile, cell: int | None, position: types.Position, positions: Positions) -> tuple[int, int]:
    """A position in a script or in one cell, as the line and column of a `Span`."""
    line = position.line + 1
    if source.cell_starts and cell:
        before, last = (*source.cell_starts, len(source.lines))[cell - 1 : cell + 1]
        if (line := line + before) > last:  # Past the cell's end means its end, not the next cell.
            return last, byte_length(source.line(last))
    text = source.line(line)
    return line, byte_length(text[: positions.column(text, position.character)])
