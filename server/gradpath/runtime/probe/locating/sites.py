"""Where in the user's code the program is."""

from __future__ import annotations

import inspect
import itertools
import linecache
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType
from typing import NamedTuple

import torch

from .. import records

PROBE_FOLDER = os.path.dirname(records.__file__) + os.sep
TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep
CELL = re.compile(r"ipykernel_\d+|<i?python-input-")
"""The paths under which an interactive shell compiles what is typed."""
_GRADPATH_FOLDER = os.path.normpath(os.path.join(PROBE_FOLDER, os.pardir, os.pardir)) + os.sep
_NOT_THE_USERS = (_GRADPATH_FOLDER, TORCH_FOLDER, sysconfig.get_path("stdlib") + os.sep)
_SCRIPTS = sysconfig.get_path("scripts")
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}


class Site(NamedTuple):
    id: int
    line: int


Frames = list[tuple[FrameType, Site]]
"""The user's frames, outermost first."""


class Sites:
    """Numbers source positions and stacks of them, and announces each once."""

    def __init__(self, sink: records.Sink, main_file: str, users_files: Iterable[str] = ()) -> None:
        self._sink = sink
        self._is_users = dict.fromkeys(users_files, True)
        self._absolute: dict[str, str] = {}
        self._sites: dict[tuple[int, int], Site] = {}
        self._codes: list[CodeType] = []  # Kept alive, so that their ids stay their own.
        self._stacks: dict[tuple[int, ...], int] = {}
        self._walked: dict[FrameType, Frames] = {}
        """The frames of the last stack, outermost first, each with the user's frames that called it."""
        self._numbers = itertools.count()
        self.outside = self.at(main_file, 1)
        """It stands for code that has no frame of the user's, such as the expression that calls their function."""

    def is_users(self, path: str) -> bool:
        if path not in self._is_users:
            installed = path.startswith(_NOT_THE_USERS) or not _PACKAGE_FOLDERS.isdisjoint(path.split(os.sep))
            self._is_users[path] = not installed and os.path.dirname(path) != _SCRIPTS and _has_source(path)
        return self._is_users[path]

    def absolute(self, path: str) -> str:
        """The first answer stands, for the program may change its directory."""
        if path not in self._absolute:
            self._absolute[path] = os.path.abspath(path)
        return self._absolute[path]

    def frames(self) -> Frames:
        """A framework's stack is deep. While a frame lives its callers stand still, so only new frames are walked."""
        walked, fresh = self._walked, []
        frame = caller(skipping=(PROBE_FOLDER,))
        while frame is not None and (frame not in walked or frame.f_code.co_flags & _RESUMABLE):
            fresh.append(frame)
            frame = frame.f_back
        found: Frames = []
        while walked:
            latest, callers = walked.popitem()
            if latest is frame:
                found = callers
                fresh.append(frame)
                break
        for frame in reversed(fresh):
            walked[frame] = found
            if self.is_users((code := frame.f_code).co_filename):
                found = [*found, (frame, self.of(code, frame.f_lasti, frame))]
        return found

    def number(self, frames: Frames) -> int:
        return self._stack(tuple([site.id for _, site in frames]) or (self.outside.id,))

    def stack_at(self, path: str, line: int) -> int:
        return self._stack((self.at(path, line).id,))

    def release(self) -> None:
        """A frame that is held keeps its tensors alive after it returns."""
        self._walked.clear()

    def _stack(self, key: tuple[int, ...]) -> int:
        if key not in self._stacks:
            self._stacks[key] = len(self._stacks)
            self._sink(records.Stack(self._stacks[key], key))
        return self._stacks[key]

    def of(self, code: CodeType, offset: int, frame: FrameType) -> Site:
        site = self._sites.get((id(code), offset))
        if site is None:
            self._codes.append(code)
            site = self._sites[id(code), offset] = self.at(code.co_filename, *_position(code, offset, frame))
        return site

    def at(self, path: str, line: int, *rest: int) -> Site:
        """`rest` is the column, last line and end column, where they are known."""
        site = Site(next(self._numbers), line)
        self._sink(records.Site(site.id, self.absolute(path), (line, *rest)))
        return site

    def library_line(self) -> tuple[str, int] | None:
        """The line of an installed library, other than torch, on whose behalf torch was called."""
        frame = caller(skipping=(PROBE_FOLDER, TORCH_FOLDER))
        if frame is None or self.is_users(frame.f_code.co_filename):
            return None
        return frame.f_code.co_filename, frame.f_lineno

    def called_by_user(self) -> str | None:
        """The function through which the user's line led here. None if it called the operation itself."""
        name, frame = None, caller(skipping=(PROBE_FOLDER,))
        while frame is not None and not self.is_users(frame.f_code.co_filename):
            name, frame = frame.f_code.co_name, frame.f_back
        return name


def _has_source(path: str) -> bool:
    return os.path.isfile(path) or (path in linecache.cache and CELL.search(path) is not None)


def caller(skipping: tuple[str, ...]) -> FrameType | None:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_filename.startswith(skipping):
        frame = frame.f_back
    return frame


def callers_of(frame: FrameType | None) -> Iterator[FrameType | None]:
    while frame is not None and (frame := frame.f_back) is not None:
        yield frame


def _position(code: CodeType, offset: int, frame: FrameType) -> tuple[int, ...]:
    if sys.version_info >= (3, 11):
        line, end_line, column, end_column = next(itertools.islice(code.co_positions(), max(offset, 0) // 2, None))
        if line and end_line and column is not None and end_column is not None:
            return line, column, end_line, end_column
    lines = (line for start, end, line in code.co_lines() if start <= offset < end)
    return (next(lines, None) or frame.f_lineno or code.co_firstlineno,)
