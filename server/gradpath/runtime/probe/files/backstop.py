"""Wrappers cannot be complete. Python's audit events show what went round them, in time to end the run."""

from __future__ import annotations

import contextlib
import functools
import os
import stat
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from .overlay import WRITING_FLAGS
from .redirection import Redirection, path_of

_GUARD_FOLDER = os.path.dirname(__file__) + os.sep


class Backstop:
    def __init__(self, redirection: Redirection, halt: Callable[[str], NoReturn]) -> None:
        self._redirection = redirection
        self._halt = halt
        unlink = functools.partial(self.protect, follow=False)
        self._checks: dict[str, Callable[..., None]] = {
            "open": self._open,
            "os.truncate": lambda path, length: self.protect(path),
            "os.link": lambda source, target, source_fd, target_fd: unlink(source, source_fd),
            "os.remove": unlink,
            "os.rmdir": unlink,
            "os.rename": self._rename,
        }

    def install(self) -> None:
        checks, redirection = self._checks, self._redirection

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in checks and not redirection.is_suspended:
                caller = sys._getframe().f_back
                if not (caller and caller.f_code.co_filename.startswith(_GUARD_FOLDER)):
                    checks[event](*arguments)

        sys.addaudithook(audit)
        redirection.patches.callback(checks.clear)  # An audit hook cannot be removed.

    def listen(self, event: str, check: Callable[..., None]) -> None:
        self._checks[event] = check

    def protect(self, path: Any, dir_fd: int | None = None, follow: bool = True) -> None:
        if real := self.protected(path, dir_fd, follow):
            self.halt_before(real)

    def protected(self, path: Any, dir_fd: int | None = None, follow: bool = True) -> str | None:
        """Returns where the path leads on the real disk, if that is something which the run did not make."""
        if not isinstance(path, (str, bytes, os.PathLike)) or not (text := os.fsdecode(path)):
            return None
        overlay = self._redirection.overlay
        with self._redirection.suspended(), contextlib.suppress(OSError, ValueError):
            folder, name = os.path.split(text if dir_fd in (None, -1) else os.path.join(path_of(dir_fd or 0), text))
            real = os.path.join(os.path.realpath(folder), name)
            real = os.path.realpath(real) if follow else real
            is_data = not follow or stat.S_ISREG(os.lstat(real).st_mode)
            if is_data and os.path.lexists(real) and not (overlay.is_own(real) or overlay.is_cache_lock(real)):
                return real
        return None

    def halt_before(self, what: str) -> NoReturn:
        self._halt(f"Stopped before the program changed {what}, in a way that cannot be redirected.")

    def _open(self, path: Any, mode: object, flags: int) -> None:
        if flags & WRITING_FLAGS and not flags & os.O_EXCL:
            self.protect(path)

    def _rename(self, source: Any, target: Any, source_fd: int, target_fd: int) -> None:
        self.protect(source, source_fd, follow=False)
        self.protect(target, target_fd, follow=False)
