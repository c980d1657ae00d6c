"""One process that waits with torch loaded, so that the next run need not. It serves that run alone."""

from __future__ import annotations

import contextlib
import os
import threading

from gradpath.runtime.launch.starting import FirstProcess, Ground
from gradpath.runtime.probe.hosting.order import Order
from gradpath.runtime.request import RunError

IDLE_SECONDS = 300.0


class Spare:
    """Any thread may call it. If gradpath exits or is killed, the process's keeper clears up."""

    def __init__(self, idle_seconds: float = IDLE_SECONDS) -> None:
        self._idle_seconds = idle_seconds
        self._lock = threading.Lock()
        self._waiting: tuple[object, FirstProcess, threading.Timer] | None = None

    def prepare(self, ground: Ground) -> None:
        with contextlib.suppress(RunError, OSError):  # The next run then starts as usual, and says what is wrong.
            key, process = _key(ground), FirstProcess(ground, Order.blank(ground.directory))
            timer = threading.Timer(self._idle_seconds, self.close)
            timer.daemon = True
            if older := self._swap((key, process, timer)):
                older[1].close()
            timer.start()

    def take(self, ground: Ground, order: Order) -> FirstProcess | None:
        """The process, now at work on the order, if it was started on the same ground."""
        if (waiting := self._swap(None)) is None:
            return None
        key, process = waiting
        with contextlib.suppress(OSError):
            if key == _key(ground):
                process.release(order)
                return process
        process.close()
        return None

    def close(self) -> None:
        if waiting := self._swap(None):
            waiting[1].close()

    def _swap(self, new: tuple[object, FirstProcess, threading.Timer] | None) -> tuple[object, FirstProcess] | None:
        with self._lock:
            old, self._waiting = self._waiting, new
        if old is None:
            return None
        old[2].cancel()
        return old[:2]


def _key(ground: Ground) -> object:
    """A folder may be replaced by another of the same name."""
    return ground, os.stat(ground.directory).st_ino
