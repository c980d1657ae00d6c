"""A process that starts before its run is asked for. It loads torch under the guard, and none of the user's code."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import time
from collections.abc import Iterable

from .order import Order

_POLL_SECONDS = 0.01
_LOADED_ON_FIRST_USE = "torch._dynamo"
"""Any optimizer imports it, which takes as long as torch itself."""

_Stamp = tuple[int, int, int] | None


def await_order(blank: Order) -> Order:
    """Exits, so that the launcher starts afresh, if what has been loaded is no longer what a new process would load."""
    if not os.path.exists(blank.release):
        with contextlib.suppress(Exception):
            importlib.import_module(_LOADED_ON_FIRST_USE)
    loaded = {file for module in list(sys.modules.values()) if isinstance(file := _file_of(module), str)}
    stamps = _stamps([*loaded, *sys.path])  # An installation changes a folder on the path.
    while not os.path.exists(blank.release):
        time.sleep(_POLL_SECONDS)
    order = Order.load(blank.path)
    if _stamps(stamps) != stamps or any(_differs(path, order.sources[path]) for path in loaded & order.sources.keys()):
        os._exit(0)
    importlib.invalidate_caches()
    return order


def _file_of(module: object) -> object:
    """A lazy module would load itself if it were asked in the usual way."""
    try:
        return object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return None


def _stamps(paths: Iterable[str]) -> dict[str, _Stamp]:
    stat = importlib.import_module(os.name).stat  # The guard's own would take a third of a second for them all.

    def stamp(path: str) -> _Stamp:
        try:
            status = stat(path)
        except (OSError, ValueError):
            return None
        return status.st_mtime_ns, status.st_size, status.st_ino

    return {path: stamp(path) for path in paths}


def _differs(path: str, text: str) -> bool:
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.read() != text
