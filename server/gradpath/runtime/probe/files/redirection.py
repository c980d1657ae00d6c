"""From the program's arguments to the overlay's entries."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

from ..patches import Around, Original, Patches
from .overlay import Overlay
from .view import Entry


class _Suspension(threading.local):
    depth = 0


class Redirection:
    def __init__(self, overlay: Overlay, patches: Patches) -> None:
        self.overlay = overlay
        self.view = overlay.view
        self.patches = patches
        self._suspension = _Suspension()

    @property
    def is_suspended(self) -> bool:
        return self._suspension.depth > 0

    @contextlib.contextmanager
    def suspended(self) -> Iterator[None]:
        """Inside it, this thread's calls reach the real disk."""
        self._suspension.depth += 1
        try:
            yield
        finally:
            self._suspension.depth -= 1

    def wrap(self, owner: object, name: str, around: Around) -> None:
        """`around` runs with the guard suspended. What this platform lacks is skipped."""
        suspension = self._suspension

        def guarded(original: Original, /, *args: Any, **kwargs: Any) -> Any:
            if suspension.depth:
                return original(*args, **kwargs)
            suspension.depth += 1
            try:
                return around(original, *args, **kwargs)
            except OSError as error:
                _rename_in(error, [*args, *kwargs.values()])
                raise
            finally:
                suspension.depth -= 1

        if hasattr(owner, name):
            self.patches.wrap(owner, name, guarded)

    def find(self, path: object, dir_fd: int | None = None, follow: bool = True) -> Entry | None:
        """Returns None for a descriptor, a buffer, or a path that is never redirected."""
        if not isinstance(path, (str, bytes, os.PathLike)) or not (text := os.fsdecode(path)):
            return None
        if dir_fd is not None and not os.path.isabs(text):
            text = os.path.join(path_of(dir_fd), text)
        return self.view.find(text, follow)

    def for_opening(self, path: Any, flags: int, dir_fd: int | None = None, is_text: bool = False) -> Any:
        is_exclusive = flags & os.O_CREAT and flags & os.O_EXCL
        entry = self.find(path, dir_fd, follow=not (is_exclusive or flags & getattr(os, "O_NOFOLLOW", 0)))
        return path if entry is None else self.overlay.for_opening(entry, flags, is_text)

    def for_filling(self, folder: Any) -> str:
        path = self.view.scratch.logical(os.path.realpath(os.fsdecode(folder)))
        return self.overlay.for_filling(path)


def path_of(descriptor: int) -> str:
    if sys.platform == "darwin":
        import fcntl

        return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    return os.readlink(f"/proc/self/fd/{descriptor}")


def _rename_in(error: OSError, arguments: list[object]) -> None:
    """The program's error names the program's path, and not one in the scratch folder."""
    paths = [os.fspath(each) for each in arguments if isinstance(each, (str, bytes, os.PathLike))]
    if error.filename is not None and paths:
        error.filename = paths[0]
