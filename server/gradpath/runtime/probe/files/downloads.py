"""Keeping what the program downloads, so that the next run need not fetch it again.

A held file is a download if it has the opening and the length of a finished HTTP response. It is published with what
was unpacked from it, and only once the program has moved on, so that a run leaves no half of a data set.
"""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import weakref
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from ..imports import ImportWatcher
from ..patches import Original
from .redirection import Redirection
from .scratch import is_within

_OPENING = 512
_MOST_RESPONSES = 4096
_STREAMS = {"requests.models": "iter_content", "httpx": "iter_bytes", "httpx2": "iter_bytes"}
"""Each module's `Response` gives its decoded body through this method."""
_ARCHIVES = {"zipfile": "ZipFile", "tarfile": "TarFile"}
_ARCHIVE_SIGNATURES = (b"PK", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_FETCHERS = {
    "huggingface_hub.file_download": "hf_hub_download",
    "huggingface_hub._snapshot_download": "snapshot_download",
    "datasets.load": "load_dataset",
}
"""These download and unpack in native code, to a folder that the program may choose."""


@dataclass
class _Body:
    opening: bytes = b""
    length: int = 0

    @property
    def is_archive(self) -> bool:
        return self.opening.startswith(_ARCHIVE_SIGNATURES) or b"ustar" in self.opening

    def extend(self, data: bytes) -> None:
        self.opening += data[: _OPENING - len(self.opening)]
        self.length += len(data)


class Downloads:
    def __init__(self, redirection: Redirection) -> None:
        self._redirection = redirection
        self._overlay = redirection.overlay
        self._scratch = redirection.view.scratch
        self._reading: weakref.WeakKeyDictionary[object, _Body] = weakref.WeakKeyDictionary()
        self._finished: deque[_Body] = deque(maxlen=_MOST_RESPONSES)
        self._unpacked: set[str] = set()

    def install(self, imports: ImportWatcher) -> None:
        imports.after("http.client", lambda module: self._wrap(module.HTTPResponse, "read", self._read))
        imports.after("urllib.request", lambda module: self._wrap(module, "urlretrieve", self._retrieve))
        imports.after("torch.hub", lambda module: self._wrap(module, "set_dir", self._set_hub))
        self._wrap(shutil, "unpack_archive", self._extract)
        for name, method in _STREAMS.items():
            imports.after(name, functools.partial(self._cover_stream, method))
        for name, kind in _ARCHIVES.items():
            imports.after(name, functools.partial(self._cover_archive, kind))
        for name, function in _FETCHERS.items():
            imports.after(name, functools.partial(self._wrap, name=function, around=self._fetch))

    def publish(self) -> None:
        if not self._finished:
            return
        with self._redirection.suspended():
            new = [path for path in self._scratch.written() if not os.path.lexists(path)]
            downloads = set(filter(self._is_download, new))
            # In a folder that was made for a download, the rest was most likely made from it.
            is_quiet = not self._reading
            folders = {folder for folder in map(os.path.dirname, downloads) if is_quiet and not os.path.lexists(folder)}
            for path in new:
                if path in downloads or path in self._unpacked or any(is_within(path, each) for each in folders):
                    with contextlib.suppress(OSError):  # The program still has its copy.
                        self._overlay.publish(path)
            self._finished.clear()
            self._unpacked.clear()

    def _is_download(self, path: str) -> bool:
        with contextlib.suppress(OSError):
            return (body := _body_of(self._scratch.upper(path))).length > 0 and body in self._finished
        return False

    def _wrap(self, owner: object, name: str, around: Original) -> None:
        if hasattr(owner, name):
            self._redirection.patches.wrap(owner, name, around)

    def _read(self, original: Original, response: Any, *args: Any, **kwargs: Any) -> Any:
        data = original(response, *args, **kwargs)
        if data:
            self._reading.setdefault(response, _Body()).extend(data)
        if response.isclosed() and not response.length and (body := self._reading.pop(response, None)):
            self._finished.append(body)
        return data

    def _cover_stream(self, method: str, module: ModuleType) -> None:
        def stream(original: Original, response: object, *args: Any, **kwargs: Any) -> Iterator[Any]:
            body = self._reading[response] = _Body()
            for piece in original(response, *args, **kwargs):
                if isinstance(piece, bytes):
                    body.extend(piece)
                yield piece
            self._reading.pop(response, None)
            self._finished.append(body)

        self._wrap(getattr(module, "Response", None), method, stream)

    def _retrieve(self, original: Original, *args: Any, **kwargs: Any) -> Any:
        """`urlretrieve` also takes URLs that are not HTTP."""
        result = original(*args, **kwargs)
        self._finished.append(_body_of(result[0]))
        return result

    def _cover_archive(self, kind: str, module: ModuleType) -> None:
        for method in ("extract", "extractall"):
            self._wrap(getattr(module, kind), method, self._extract)

    def _extract(self, original: Original, *args: Any, **kwargs: Any) -> Any:
        with self._overlay.listing_new_files() as paths:
            result = original(*args, **kwargs)
        if any(body.is_archive for body in self._finished):
            self._unpacked.update(paths)
        return result

    def _set_hub(self, original: Original, d: Any) -> Any:
        self._overlay.caches.chosen.append(os.path.realpath(os.path.expanduser(d)))
        return original(d)

    def _fetch(self, original: Original, *args: Any, **kwargs: Any) -> Any:
        """The folder is a cache only for the call, since the program may go on to save its own files there."""
        given = filter(None, (kwargs.get("cache_dir"), kwargs.get("local_dir")))
        folders, chosen = [os.path.realpath(os.path.expanduser(each)) for each in given], self._overlay.caches.chosen
        chosen += folders
        try:
            return original(*args, **kwargs)
        finally:
            for folder in folders:
                chosen.remove(folder)


def _body_of(path: str) -> _Body:
    with open(path, "rb") as file:
        return _Body(file.read(_OPENING), os.fstat(file.fileno()).st_size)
