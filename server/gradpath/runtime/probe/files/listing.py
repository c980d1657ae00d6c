"""What `os.scandir` gives for a folder that the run has changed."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Callable, Iterable
from typing import Any


class ListedEntry:
    """A stand-in for `os.DirEntry`, which cannot be constructed. It asks the guarded `os` about `location`."""

    def __init__(self, name: Any, path: Any, location: str) -> None:
        self.name, self.path, self._location = name, path, location

    def __fspath__(self) -> Any:
        return self.path

    def __repr__(self) -> str:
        return f"<DirEntry {self.name!r}>"

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self._location, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return os.lstat(self._location).st_ino

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISDIR, follow_symlinks)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISREG, follow_symlinks)

    def is_symlink(self) -> bool:
        return self._is(stat.S_ISLNK, False)

    def is_junction(self) -> bool:
        return False

    def _is(self, test: Callable[[int], bool], follow_symlinks: bool) -> bool:
        with contextlib.suppress(FileNotFoundError):
            return test(self.stat(follow_symlinks=follow_symlinks).st_mode)
        return False


class Listing:
    def __init__(self, entries: Iterable[ListedEntry]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Listing:
        return self

    def __next__(self) -> ListedEntry:
        return next(self._entries)

    def __enter__(self) -> Listing:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())
