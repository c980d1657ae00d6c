"""Keeping what the program downloads, so that the next run need not fetch it again.

A held file is a download if it begins as an HTTP response did. It is published with what was unpacked beside it, and
only once the program has moved on, so that a run which is cut short leaves no half of a data set.
"""

from __future__ import annotations

import contextlib
import functools
import os
import weakref
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from ..imports import ImportWatcher
from ..patches import Original
from .redirection import Redirection
from .scratch import is_within
from .view import Entry

_OPENING = 256
_MOST_RESPONSES = 4096
_STREAMERS = {"requests.models": ("Response", "iter_content"), "httpx": ("Response", "iter_bytes")}
_FETCHERS = {
    "huggingface_hub.file_download": "hf_hub_download",
    "huggingface_hub._snapshot_download": "snapshot_download",
    "datasets.load": "load_dataset",
}
"""These download and unpack in native code, to a folder that the program may choose."""


class Downloads:
    def __init__(self, redirection: Redirection) -> None:
        self._redirection = redirection
        self._overlay = redirection.overlay
        self._scratch = redirection.view.scratch
        self._responses: weakref.WeakKeyDictionary[object, bytearray] = weakref.WeakKeyDictionary()
        self._openings: deque[bytearray] = deque(maxlen=_MOST_RESPONSES)
        self._earlier: set[str] = set()
        """What was held before the first response, and so owes nothing to it."""
        self._folders: set[str] = set()

    def install(self, imports: ImportWatcher) -> None:
        self._overlay.before_losing = self._notice_loss
        imports.after("http.client", self._cover_http)
        imports.after("urllib.request", lambda module: self._wrap(module, "urlretrieve", self._retrieve))
        imports.after("torch.hub", lambda module: self._wrap(module, "set_dir", self._set_hub))
        for name, (kind, method) in _STREAMERS.items():
            imports.after(name, functools.partial(self._cover_stream, kind, method))
        for name, function in _FETCHERS.items():
            imports.after(name, functools.partial(self._wrap, name=function, around=self._fetch))

    def publish(self) -> None:
        if not self._openings:
            return
        with self._redirection.suspended():
            new = [path for path in self._scratch.written() if path not in self._earlier and not os.path.lexists(path)]
            folders = self._folders | {os.path.dirname(path) for path in new if self._is_download(path)}
            self._openings.clear()
            self._folders.clear()
            for path in new:
                if any(is_within(path, folder) for folder in folders):
                    with contextlib.suppress(OSError):  # The program still has its copy.
                        self._publish(path)

    def _publish(self, path: str) -> None:
        entry = self._redirection.view.find(path, follow=False)
        if entry and entry.is_held:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            self._overlay.copy(entry, path)
            Path(self._scratch.receipt(path)).write_bytes(os.fsencode(path))

    def _is_download(self, path: str) -> bool:
        with contextlib.suppress(OSError), open(self._scratch.upper(path), "rb") as file:
            return bool(opening := file.read(_OPENING)) and opening in self._openings
        return False

    def _notice_loss(self, entry: Entry) -> None:
        """An archive is often removed once it is unpacked."""
        if self._openings and entry.is_held and self._is_download(entry.path):
            self._folders.add(os.path.dirname(entry.path))

    def _receive(self, response: object, data: bytes) -> None:
        if (opening := self._responses.get(response)) is None:
            self._responses[response] = opening = self._begin()
        opening += data[: _OPENING - len(opening)]

    def _begin(self) -> bytearray:
        if not self._openings:
            with self._redirection.suspended():  # An empty file may have been opened for this very response.
                held = self._scratch.written()
                self._earlier = {path for path in held if os.lstat(self._scratch.upper(path)).st_size}
        self._openings.append(opening := bytearray())
        return opening

    def _wrap(self, owner: object, name: str, around: Original) -> None:
        if hasattr(owner, name):
            self._redirection.patches.wrap(owner, name, around)

    def _cover_http(self, module: ModuleType) -> None:
        def read(original: Original, response: object, *args: Any, **kwargs: Any) -> Any:
            self._receive(response, data := original(response, *args, **kwargs))
            return data

        self._wrap(module.HTTPResponse, "read", read)

    def _cover_stream(self, kind: str, method: str, module: ModuleType) -> None:
        def stream(original: Original, response: object, *args: Any, **kwargs: Any) -> Iterator[Any]:
            for piece in original(response, *args, **kwargs):
                if isinstance(piece, bytes):
                    self._receive(response, piece)
                yield piece

        self._wrap(getattr(module, kind, None), method, stream)

    def _retrieve(self, original: Original, *args: Any, **kwargs: Any) -> Any:
        """It also takes URLs that are not HTTP."""
        opening = self._begin()
        result = original(*args, **kwargs)
        with open(result[0], "rb") as file:
            opening += file.read(_OPENING)
        return result

    def _set_hub(self, original: Original, d: Any) -> Any:
        self._choose(d)
        return original(d)

    def _fetch(self, original: Original, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("cache_dir"):
            self._choose(kwargs["cache_dir"])
        if not kwargs.get("local_dir"):
            return original(*args, **kwargs)
        folder = self._choose(kwargs["local_dir"])
        try:
            return original(*args, **kwargs)
        finally:  # The program may go on to save its own files there.
            self._overlay.caches.chosen.remove(folder)

    def _choose(self, folder: Any) -> str:
        with self._redirection.suspended():
            chosen: str = self._scratch.logical(os.path.realpath(os.path.expanduser(folder)))
            os.makedirs(chosen, exist_ok=True)
        self._overlay.caches.chosen.append(chosen)
        return chosen
