"""Python's own file functions, redirected. `shutil`, `pathlib`, archives and most libraries are built on these few."""

from __future__ import annotations

import contextlib
import errno
import genericpath
import glob
import io
import os
import pathlib
import sys
from typing import Any

from ..patches import Around, Original
from .listing import ListedEntry, Listing
from .redirection import Redirection, path_of
from .view import Entry, failure

_READERS = ("stat", "access", "statvfs", "pathconf", "getxattr", "listxattr", "chdir")
_LINK_READERS = ("lstat", "readlink")
_METADATA_WRITERS = ("chmod", "chown", "utime", "setxattr", "removexattr", "chflags", "fchmod", "fchown")
_LINK_METADATA_WRITERS = ("lchmod", "lchown", "lchflags")
_CAPABILITIES = (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids)


class StandardCalls:
    def __init__(self, redirection: Redirection) -> None:
        self._redirection = redirection
        self._overlay = redirection.overlay
        self._view = redirection.view
        self._find = redirection.find

    def install(self) -> None:
        wrappers: dict[str, Around] = {
            **dict.fromkeys(_READERS, self._read),
            **dict.fromkeys(_LINK_READERS, self._read_link),
            **dict.fromkeys(_METADATA_WRITERS, self._write_metadata),
            **dict.fromkeys(_LINK_METADATA_WRITERS, self._write_link_metadata),
            **dict.fromkeys(("remove", "unlink"), self._remove),
            **dict.fromkeys(("mkdir", "mkfifo", "mknod"), self._create),
            "open": self._open_descriptor,
            "truncate": self._truncate,
            "rmdir": self._rmdir,
            "rename": self._rename,
            "replace": self._replace,
            "link": self._link,
            "symlink": self._symlink,
            "listdir": self._listdir,
            "scandir": self._scandir,
            "getcwd": self._getcwd,
        }
        patches = self._redirection.patches
        for name, around in wrappers.items():
            original = getattr(os, name, None)
            self._redirection.wrap(os, name, around)
            for capability in (each for each in _CAPABILITIES if original in each):
                capability.add(getattr(os, name))
        patches.wrap(io, "open", self._open)
        if sys.platform == "win32":  # There these do not go through `os.stat`.
            for name in ("exists", "lexists", "isdir", "isfile", "islink"):
                patches.assign(os.path, name, getattr(genericpath, name, getattr(os.path, name)))
        else:
            patches.wrap(os.path, "realpath", self._realpath)
        # Some versions of `pathlib` and `glob` keep their own references in a class.
        patches.spread(
            *filter(None, (getattr(pathlib, "_NormalAccessor", None), getattr(glob, "_StringGlobber", None)))
        )

    def _open(self, original: Original, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        """An opener leaves the file's `name` as the program gave it. The program's own opener calls `os.open`."""
        if not self._redirection.is_suspended and len(args) < 6 and kwargs.get("opener") is None:
            kwargs["opener"] = self._opener("b" not in mode)
        return original(file, mode, *args, **kwargs)

    def _opener(self, is_text: bool) -> Any:
        def opener(path: Any, flags: int) -> int:
            with self._redirection.suspended():
                try:
                    return os.open(self._redirection.for_opening(path, flags, is_text=is_text), flags, 0o666)
                except OSError as error:
                    error.filename = path
                    raise

        return opener

    def _realpath(self, original: Original, filename: Any, **kwargs: Any) -> Any:
        """`inspect` asks this of every loaded module, and the original would look up each prefix from the root."""
        if type(filename) is str and not self._redirection.is_suspended:
            with self._redirection.suspended(), contextlib.suppress(OSError, ValueError):
                if (entry := self._find(filename)) and entry.status and entry.path == filename:
                    return filename
        return original(filename, **kwargs)

    def _open_descriptor(self, original: Original, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
        return original(self._redirection.for_opening(path, flags, kwargs.get("dir_fd")), flags, *args, **kwargs)

    def _truncate(self, original: Original, path: Any, length: int) -> Any:
        return original(self._redirection.for_opening(path, os.O_WRONLY), length)

    def _read(self, original: Original, path: Any = None, *args: Any, **kwargs: Any) -> Any:
        return self._read_entry(original, path, kwargs.get("follow_symlinks", True), args, kwargs)

    def _read_link(self, original: Original, path: Any, **kwargs: Any) -> Any:
        return self._read_entry(original, path, False, (), kwargs)

    def _read_entry(self, original: Original, path: Any, follow: bool, args: Any, kwargs: dict[str, Any]) -> Any:
        try:
            entry = self._find(path, kwargs.get("dir_fd"), follow)
        except OSError:
            if original.__name__ == "access":
                return False
            raise
        return original(_spelt_like(path, self._view.location(entry)) if entry else path, *args, **kwargs)

    def _write_metadata(self, original: Original, path: Any, *args: Any, **kwargs: Any) -> None:
        self._write_metadata_of(original, path, kwargs.get("follow_symlinks", True), args, kwargs)

    def _write_link_metadata(self, original: Original, path: Any, *args: Any, **kwargs: Any) -> None:
        self._write_metadata_of(original, path, False, args, kwargs)

    def _write_metadata_of(self, original: Original, path: Any, follow: bool, args: Any, kwargs: Any) -> None:
        is_descriptor = isinstance(path, int)
        if is_descriptor and (sys.platform == "win32" or not os.fstat(path).st_nlink):
            entry = None
        else:
            entry = self._find(path_of(path) if is_descriptor else path, kwargs.get("dir_fd"), follow)
        if (location := self._overlay.for_metadata(entry) if entry else path) is not None:
            original(path if is_descriptor else location, *args, **kwargs)

    def _create(self, original: Original, path: Any, *args: Any, **kwargs: Any) -> None:
        entry = self._find(path, kwargs.get("dir_fd"), follow=False)
        original(self._overlay.for_creating(entry) if entry else path, *args, **kwargs)

    def _symlink(self, original: Original, src: Any, dst: Any, *args: Any, **kwargs: Any) -> None:
        entry = self._find(dst, kwargs.get("dir_fd"), follow=False)
        original(src, self._overlay.for_creating(entry) if entry else dst, *args, **kwargs)

    def _remove(self, original: Original, path: Any, *, dir_fd: int | None = None) -> None:
        if entry := self._find(path, dir_fd, follow=False):
            self._overlay.remove(entry)
        else:
            original(path, dir_fd=dir_fd)

    def _rmdir(self, original: Original, path: Any, *, dir_fd: int | None = None) -> None:
        if entry := self._find(path, dir_fd, follow=False):
            self._overlay.remove_folder(entry)
        else:
            original(path, dir_fd=dir_fd)

    def _rename(self, original: Original, src: Any, dst: Any, **kwargs: Any) -> None:
        source, target = self._ends(src, dst, kwargs)
        if sys.platform == "win32" and target.status:
            raise failure(errno.EEXIST, target.path)
        self._overlay.rename(source, target)

    def _replace(self, original: Original, src: Any, dst: Any, **kwargs: Any) -> None:
        self._overlay.rename(*self._ends(src, dst, kwargs))

    def _link(self, original: Original, src: Any, dst: Any, **kwargs: Any) -> None:
        self._overlay.link(*self._ends(src, dst, kwargs))

    def _ends(self, src: Any, dst: Any, options: dict[str, Any]) -> tuple[Entry, Entry]:
        source = self._find(os.fspath(src), options.get("src_dir_fd"), follow=False)
        target = self._find(os.fspath(dst), options.get("dst_dir_fd"), follow=False)
        if source is None or target is None:
            raise failure(errno.EXDEV if src and dst else errno.ENOENT, src)
        return source, target

    def _listdir(self, original: Original, path: Any = None) -> Any:
        if (folder := self._folder(path)) is None:
            return original(path)
        return [_spelt_like(path, name) for name in self._view.names(folder)]

    def _scandir(self, original: Original, path: Any = None) -> Any:
        if (folder := self._folder(path)) is None or (folder.is_untouched and _leads_to(path, folder)):
            return original(path)
        given = "" if isinstance(path, int) else os.curdir if path is None else os.fspath(path)
        names = {name: _spelt_like(path, name) for name in self._view.names(folder)}
        return Listing(
            [
                ListedEntry(spelt, os.path.join(given, spelt), os.path.join(folder.path, name))
                for name, spelt in names.items()
            ]
        )

    def _folder(self, path: Any) -> Entry | None:
        entry = self._find(path_of(path) if isinstance(path, int) else os.curdir if path is None else path)
        if entry and not entry.is_folder:
            raise failure(errno.ENOTDIR if entry.status else errno.ENOENT, entry.path)
        return entry

    def _getcwd(self, original: Original) -> str:
        return self._view.scratch.logical(original())


def _spelt_like(given: object, text: str) -> Any:
    return os.fsencode(text) if isinstance(given, bytes) else text


def _leads_to(path: Any, folder: Entry) -> bool:
    """Returns whether the disk agrees with the overlay, which it does not behind a link that the run has made."""
    try:
        return folder.real is not None and os.path.samestat(os.stat(os.curdir if path is None else path), folder.real)
    except OSError:
        return False
