"""Changes to files, made so that the program sees them and the disk does not.

As in a union mount, a file is copied up before it changes, and a whiteout hides one that was removed. Nothing that
the run did not create is ever written, moved or deleted, so there is never anything to restore.
"""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import NoReturn

from .caches import Caches
from .scratch import is_within
from .view import Entry, View, failure

WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_TRUNC | os.O_APPEND


class Overlay:
    """The run's changes to files. Its methods use the real `os`, so they are called with the guard suspended."""

    def __init__(self, view: View, caches: Caches, halt: Callable[[str], NoReturn]) -> None:
        self.view = view
        self.caches = caches
        self._scratch = view.scratch
        self._halt = halt
        self._listings: list[list[str]] = []

    def is_own(self, path: str) -> bool:
        """Returns whether the run has really created it, and so may really change it."""
        if is_within(path, self._scratch.root):
            return True
        return any(os.path.exists(self._scratch.receipt(str(each))) for each in (path, *PurePath(path).parents))

    def for_opening(self, entry: Entry, flags: int, is_text: bool = False) -> str:
        """The path to open instead."""
        if entry.status is None and flags & os.O_CREAT:
            return self.for_creating(entry, is_log=is_text and not flags & os.O_EXCL)
        is_exclusive = flags & os.O_CREAT and flags & os.O_EXCL
        if entry.real is None or entry.is_held or is_exclusive or not flags & WRITING_FLAGS:
            return self.view.location(entry)
        if not stat.S_ISREG(entry.real.st_mode) or self.is_own(entry.path) or self.is_cache_lock(entry.path):
            return entry.path
        if not os.access(entry.path, os.W_OK):
            raise failure(errno.EACCES, entry.path)
        return self._copy_up(entry, keep=not flags & os.O_TRUNC)

    def is_cache_lock(self, path: str) -> bool:
        """A lock on a private copy would not keep another job out of the cache."""
        return path.endswith(".lock") and not os.path.getsize(path) and self.caches.contain(path)

    def for_creating(self, entry: Entry, is_log: bool = False) -> str:
        path = entry.path
        if entry.status is not None:
            raise failure(errno.EEXIST, path)
        if entry.is_exposed or self._make_way_into_cache(path):
            if not os.access(os.path.dirname(path), os.W_OK):
                raise failure(errno.EACCES, path)
            if self.is_own(path):
                return path
            if (is_cached := self.caches.contain(path)) or (is_log and self._may_stand_alone(path)):
                Path(self._scratch.receipt(path)).write_bytes(b"" if is_cached else os.fsencode(path))
                return path
        for listing in self._listings:
            listing.append(path)
        return self._hold(path)

    @contextlib.contextmanager
    def listing_new_files(self) -> Iterator[list[str]]:
        paths: list[str] = []
        self._listings.append(paths)
        try:
            yield paths
        finally:
            self._listings = [each for each in self._listings if each is not paths]

    def publish(self, path: str) -> None:
        """Gives a new, held file a real twin. From then on that is protected like any other real file."""
        entry = self.view.find(path, follow=False)
        if entry and entry.is_held:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            self.copy(entry, path)
            Path(self._scratch.receipt(f"published {path}")).write_bytes(os.fsencode(path))

    def for_filling(self, folder: str) -> str:
        """Returns the folder into which native code is to write files of its own choosing."""
        if self.is_own(folder) or (self.caches.contain(folder) and not os.path.lexists(folder)):
            return folder
        os.makedirs(upper := self._hold(folder), exist_ok=True)
        return upper

    def for_metadata(self, entry: Entry) -> str | None:
        """Returns None if the change is to be dropped: a mode or a time is not worth a copy of a real file."""
        is_protected = entry.real is not None and not entry.is_held and not self.is_own(entry.path)
        return None if is_protected else self.view.location(entry)

    def remove(self, entry: Entry) -> None:
        if entry.status is None or entry.is_folder:
            raise failure(errno.EISDIR if entry.status else errno.ENOENT, entry.path)
        self._discard(entry)

    def remove_folder(self, entry: Entry) -> None:
        if not entry.is_folder:
            raise failure(errno.ENOTDIR if entry.status else errno.ENOENT, entry.path)
        if self.view.names(entry):
            raise failure(errno.ENOTEMPTY, entry.path)
        self._discard(entry)

    def rename(self, source: Entry, target: Entry) -> None:
        self._check_rename(source, target)
        if source.path == target.path:
            return
        if target.is_folder:
            self._discard(target)
            target = self.view.find(target.path, follow=False) or target
        if target.status is None:
            destination = self.for_creating(target)
        else:
            is_own = not target.is_held and self.is_own(target.path)
            destination = target.path if is_own else self._hold(target.path)
        if source.is_held or (source.is_untouched and self.is_own(source.path)):
            self._move(self.view.location(source), destination)
        else:
            self.copy(source, destination, is_move=True)
        self._discard(source)

    def link(self, source: Entry, target: Entry) -> None:
        """A second name for a real file would let the program write to it, so that gets a copy."""
        if source.status is None or source.is_folder:
            raise failure(errno.EPERM if source.status else errno.ENOENT, source.path)
        destination = self.for_creating(target)
        if source.is_held or self.is_own(source.path):
            with contextlib.suppress(OSError):  # They may be on different file systems.
                return os.link(self.view.location(source), destination)
        return self.copy(source, destination)

    def copy(self, source: Entry, destination: str, is_move: bool = False) -> None:
        """The copy appears whole, for another process may be looking."""
        partial = os.path.join(os.path.dirname(destination), f".{uuid.uuid4().hex}")
        try:
            self._copy_tree(source, partial, is_move)
            os.replace(partial, destination)
        except OSError as error:
            _erase(partial)
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            self._halt(f"Stopped before the program changed {source.path}: there is no room for a copy of it.")

    def _check_rename(self, source: Entry, target: Entry) -> None:
        if source.status is None:
            raise failure(errno.ENOENT, source.path)
        if source.path == target.path:
            return
        if is_within(target.path, source.path):
            raise failure(errno.EINVAL, source.path)
        if is_within(source.path, target.path):
            raise failure(errno.ENOTEMPTY, target.path)
        if target.status and source.is_folder != target.is_folder:
            raise failure(errno.EISDIR if target.is_folder else errno.ENOTDIR, target.path)
        if target.is_folder and self.view.names(target):
            raise failure(errno.ENOTEMPTY, target.path)

    def _make_way_into_cache(self, path: str) -> bool:
        """A cache may lie in folders that the run has made. They become real, unless they replace removed ones."""
        way = (str(each) for each in (path, *PurePath(path).parents))
        if not self.caches.contain(path) or any(os.path.isfile(self._scratch.whiteout(each)) for each in way):
            return False
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return True

    def _may_stand_alone(self, path: str) -> bool:
        """Other programs watch logs, pid files and marks. But a mark such as `latest` may point to a held file."""
        suffix = os.path.splitext(path)[1]
        return suffix in (".pid", ".log") or (not suffix and not any(self._scratch.written()))

    def _hold(self, path: str) -> str:
        upper = self._scratch.upper(path)
        os.makedirs(os.path.dirname(upper), exist_ok=True)
        return upper

    def _copy_up(self, entry: Entry, keep: bool) -> str:
        upper = self._hold(entry.path)
        if keep:
            self.copy(entry, upper)
        else:
            Path(upper).touch()
            shutil.copymode(entry.path, upper)
        return upper

    def _copy_tree(self, source: Entry, destination: str, is_move: bool) -> None:
        if source.is_folder:
            os.mkdir(destination)
            for name in self.view.names(source):
                self._copy_tree(self.view.child(source, name), os.path.join(destination, name), is_move)
            return
        if is_move and source.is_held:  # The program may have it open.
            with contextlib.suppress(OSError, NotImplementedError):
                os.link(self.view.location(source), destination, follow_symlinks=False)
                return
        shutil.copy2(self.view.location(source), destination, follow_symlinks=False)

    def _move(self, location: str, destination: str) -> None:
        try:
            os.replace(location, destination)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            partial = os.path.join(os.path.dirname(destination), f".{uuid.uuid4().hex}")
            os.replace(shutil.move(location, partial), destination)

    def _discard(self, entry: Entry) -> None:
        _erase(self._scratch.upper(entry.path))
        if entry.real is None:
            return
        if self.is_own(entry.path):
            _erase(entry.path)
            _erase(self._scratch.receipt(entry.path))
        else:
            whiteout = Path(self._scratch.whiteout(entry.path))
            _erase(str(whiteout))
            whiteout.parent.mkdir(parents=True, exist_ok=True)
            whiteout.touch()


def _erase(path: str) -> None:
    """The path is only ever one that the run itself has made."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        if stat.S_ISDIR(os.lstat(path).st_mode):
            shutil.rmtree(path)
        else:
            os.remove(path)
