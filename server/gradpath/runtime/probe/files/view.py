"""The file system as the program sees it: the real one, less what it has removed, under what it has written."""

from __future__ import annotations

import errno
import os
import stat
import sys
from typing import NamedTuple

from .scratch import Scratch

_MOST_LINKS = 40
_KERNEL_FOLDERS = ("/proc", "/sys", "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr")


class Entry(NamedTuple):
    """What lies at one path, which has no link or `..` in it."""

    path: str
    real: os.stat_result | None
    """It is None also if the program has removed it."""
    held: os.stat_result | None
    """The status in the upper layer. A real folder has one there as soon as something beneath it is held."""
    is_exposed: bool = True
    """A real file at this path would be seen."""
    has_whiteouts: bool = False

    @property
    def is_held(self) -> bool:
        return self.held is not None and not (_is_folder(self.held) and _is_folder(self.real))

    @property
    def status(self) -> os.stat_result | None:
        return self.held if self.is_held else self.real

    @property
    def is_folder(self) -> bool:
        return _is_folder(self.status)

    @property
    def is_untouched(self) -> bool:
        return self.held is None and not self.has_whiteouts


class View:
    def __init__(self, scratch: Scratch) -> None:
        self.scratch = scratch

    def find(self, path: str, follow: bool = True) -> Entry | None:
        """Returns None for what belongs to the kernel. Raises `OSError` where `lstat` would."""
        trail, pending = self._start(self.scratch.logical(path if os.path.isabs(path) else self._absolute(path)))
        links = 0
        while pending:
            name, parent = pending.pop(), trail[-1]
            if not parent.is_folder:
                if name or any(pending) or parent.status:
                    raise failure(errno.ENOTDIR if parent.status else errno.ENOENT, path)
            elif name == os.pardir:
                trail = trail[:-1] or trail
            elif name and name != os.curdir:
                entry = self.child(parent, name)
                if entry.path in _KERNEL_FOLDERS:
                    return None
                if not (_is_link(entry.status) and (follow or pending)):
                    trail.append(entry)
                elif (links := links + 1) > _MOST_LINKS:
                    raise failure(errno.ELOOP, path)
                elif os.path.isabs(target := os.readlink(self.location(entry))):
                    trail, names = self._start(self.scratch.logical(target.removeprefix("\\\\?\\")))
                    pending += names
                else:
                    pending += reversed(target.split(os.sep))
        return trail[-1]

    def child(self, parent: Entry, name: str) -> Entry:
        path = parent.path.rstrip(os.sep) + os.sep + name
        return self._entry(path, _is_folder(parent.real), parent.held is not None, parent.has_whiteouts)

    def names(self, folder: Entry) -> list[str]:
        names = os.listdir(folder.path) if folder.real else []
        if folder.has_whiteouts:
            names = [name for name in names if self.child(folder, name).real]
        return list(dict.fromkeys([*names, *(os.listdir(self.scratch.upper(folder.path)) if folder.held else ())]))

    def location(self, entry: Entry) -> str:
        """Returns the path to read. If the entry does not exist, neither does this path."""
        is_real = not entry.is_held and entry.is_exposed
        return entry.path if is_real else self.scratch.upper(entry.path)

    def _absolute(self, path: str) -> str:
        return os.path.abspath(path) if sys.platform == "win32" else os.path.join(os.getcwd(), path)

    def _start(self, path: str) -> tuple[list[Entry], list[str]]:
        """The root, and the names that lead on from it, last first."""
        drive, rest = os.path.splitdrive(os.path.normpath(path) if sys.platform == "win32" else path)
        return [self._entry(drive + os.sep, True, True, True)], rest.lstrip(os.sep).split(os.sep)[::-1]

    def _entry(self, path: str, may_be_real: bool, may_be_held: bool, may_be_removed: bool) -> Entry:
        whiteout = _status(self.scratch.whiteout(path)) if may_be_removed else None
        is_exposed = may_be_real and (whiteout is None or _is_folder(whiteout))
        held = _status(self.scratch.upper(path)) if may_be_held else None
        return Entry(path, _status(path) if is_exposed else None, held, is_exposed, _is_folder(whiteout))


def failure(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _is_folder(status: os.stat_result | None) -> bool:
    return status is not None and stat.S_ISDIR(status.st_mode)


def _is_link(status: os.stat_result | None) -> bool:
    return status is not None and stat.S_ISLNK(status.st_mode)
