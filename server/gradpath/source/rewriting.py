"""Changing a file of the user's, so that it keeps all but its bytes, and is whole whatever fails."""

from __future__ import annotations

import os
import shutil
import sys
from contextlib import suppress

from gradpath.source.storage import DamageError, FileError, temporary_beside

CHANGED = "the file changed while it was being checked"

_CHUNK = 1 << 20


def refuse_if_read_only(path: str) -> None:
    """Raise `FileError` for a read-only file. Renaming over one needs no permission on it, so this must be asked."""
    if os.path.exists(path) and not (os.stat(path).st_mode & 0o222 and os.access(path, os.W_OK)):
        raise FileError("the file is read-only")


def rewrite(path: str, new: bytes, old: bytes) -> None:
    """Replace the bytes of the file behind any symbolic link, unless they are no longer `old`.

    A whole copy is on the disk first. It takes the file's place in one step if nothing else would tell them apart.
    """
    target = os.path.realpath(path)
    with temporary_beside(target) as copy:
        refuse_if_read_only(target)
        with open(copy, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            _lend_traits(target, copy)
            file.write(new)
            file.flush()
            os.fsync(file.fileno())
        if not _holds(target, old):
            if not _holds(target, new):  # It may have been fixed through another hard link.
                raise FileError(CHANGED)
        elif _are_alike(target, copy):
            os.replace(copy, target)
        else:
            _change_in_place(target, new, old, copy)


def _change_in_place(path: str, new: bytes, old: bytes, copy: str) -> None:
    try:
        _overwrite(path, new)
    except OSError as error:
        if _restored(path, old):
            raise
        raise DamageError(f"{error.strerror}, and the file is damaged. Its fixed text is in {copy}") from error


def _restored(path: str, old: bytes) -> bool:
    try:
        os.truncate(path, len(old))
        if not _holds(path, old):
            _overwrite(path, old)
    except OSError:
        with suppress(OSError):
            return _holds(path, old)
        return False
    return True


def _overwrite(path: str, data: bytes) -> None:
    """The file grows first, so that a full disk shows before any old byte is touched."""
    with open(path, "r+b") as file:
        size = file.seek(0, os.SEEK_END)
        for start, stop in ((size, len(data)), (0, size)):
            file.seek(start)
            file.write(memoryview(data)[start:stop])
            file.flush()
            os.fsync(file.fileno())
        file.truncate(len(data))


def _lend_traits(path: str, copy: str) -> None:
    with suppress(OSError):
        if sys.platform == "linux":
            status = os.stat(path)
            os.chown(copy, status.st_uid, status.st_gid)
            shutil.copystat(path, copy)


def _are_alike(path: str, copy: str) -> bool:
    """Returns whether owner, mode, links and extended attributes agree. Python can read the last only on Linux."""
    if sys.platform != "linux":
        return False

    def traits(name: str) -> tuple[object, ...]:
        status, attributes = os.stat(name), {key: os.getxattr(name, key) for key in os.listxattr(name)}
        return status.st_dev, status.st_uid, status.st_gid, status.st_mode, status.st_nlink, attributes

    try:
        return traits(path) == traits(copy)
    except OSError:
        return False


def _holds(path: str, data: bytes) -> bool:
    with open(path, "rb") as file:
        return all(file.read(_CHUNK) == data[start : start + _CHUNK] for start in range(0, len(data) + 1, _CHUNK))
