"""The folder that a run writes to. All its processes share it, so it is the overlay's only state."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator


class Scratch:
    def __init__(self, root: str) -> None:
        self.root = os.path.realpath(root)
        self.temporary = os.path.join(self.root, "t")  # The name is short, for a socket's path must be.
        self._upper = os.path.join(self.root, "upper")
        self._whiteouts = os.path.join(self.root, "whiteouts")
        self._created = os.path.join(self.root, "created")

    def prepare(self) -> None:
        for folder in (self.temporary, self._created):
            os.makedirs(folder)

    def upper(self, path: str) -> str:
        """Returns where the run's own version of a path lies."""
        return _mirror(self._upper, path)

    def whiteout(self, path: str) -> str:
        """A file here says that the run has removed the path. A folder says so of something beneath it."""
        return _mirror(self._whiteouts, path)

    def receipt(self, path: str) -> str:
        """A file here says that the run itself has really created the path."""
        return os.path.join(self._created, hashlib.sha256(os.fsencode(path)).hexdigest())

    def logical(self, path: str) -> str:
        """The path that the program knows, for one that may lie in the upper layer."""
        return _unmirror(self._upper, path) if is_within(path, self._upper) else path

    def written(self) -> Iterator[str]:
        """The files that the run holds, other than copies that it never changed."""
        for held in _files_in(self._upper):
            path = _unmirror(self._upper, held)
            if not os.path.lexists(path) or _signature(path) != _signature(held):
                yield path

    def removed(self) -> Iterator[str]:
        return (_unmirror(self._whiteouts, mark) for mark in _files_in(self._whiteouts))

    def created(self) -> Iterator[str]:
        """Yields what the run has really left behind, other than in caches."""
        for receipt in _files_in(self._created):
            with open(receipt, "rb") as file:
                if path := os.fsdecode(file.read()):
                    yield path


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def _mirror(layer: str, path: str) -> str:
    drive, rest = os.path.splitdrive(path)
    return f"{layer}{os.sep}_{os.fsencode(drive).hex()}{rest.rstrip(os.sep)}"


def _unmirror(layer: str, path: str) -> str:
    drive, _, rest = path[len(layer) + 2 :].partition(os.sep)
    return os.fsdecode(bytes.fromhex(drive)) + os.sep + rest


def _files_in(root: str) -> Iterator[str]:
    for folder, subfolders, names in os.walk(root):
        links = [name for name in subfolders if os.path.islink(os.path.join(folder, name))]
        yield from (os.path.join(folder, name) for name in (*names, *links))


def _signature(path: str) -> tuple[int, int]:
    status = os.lstat(path)
    return status.st_size, status.st_mtime_ns
