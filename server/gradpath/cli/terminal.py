"""Errors, notes and progress on standard error."""

from __future__ import annotations

import sys
import time

from gradpath.present.terminal import is_terminal, printable

_BAR_WIDTH = 30
_FIRST_DRAW_SECONDS = 0.3
_REDRAW_SECONDS = 0.1


class CommandError(Exception):
    """The command cannot do its job. The message says why."""


def remark(text: str) -> None:
    """Print on standard error, after flushing standard output, in case both go to one pipe."""
    sys.stdout.flush()
    print(text, file=sys.stderr)


def complain(message: str) -> None:
    remark(f"gradpath: {printable(message)}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class ProgressBar:
    """A bar on standard error if that is a terminal, drawn once the work has lasted long enough to wonder about."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._next_draw = time.monotonic() + _FIRST_DRAW_SECONDS
        self._width = 0

    def update(self, done: int) -> None:
        if time.monotonic() >= self._next_draw and is_terminal(sys.stderr):
            self._next_draw = time.monotonic() + _REDRAW_SECONDS
            line = f"[{'#' * (_BAR_WIDTH * done // self._total):{_BAR_WIDTH}}] {done:,} of {self._total:,} files"
            self._width = len(line)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def erase(self) -> None:
        if self._width:
            print(f"\r{' ' * self._width}\r", end="", file=sys.stderr, flush=True)
