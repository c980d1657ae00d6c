"""The way back to gradpath: a file of records for each process, apart from the program's own output."""

from __future__ import annotations

import io
import os
import threading
import time
from collections import deque
from collections.abc import Callable

from ..records import Forked, Heartbeat, Record, encode

_FLUSH_SECONDS = 0.2
_FLUSHES_A_HEARTBEAT = 5


class _Stream:
    """One process's file, which is made when there is something to write."""

    def __init__(self, folder: str, origin: Forked | None) -> None:
        self.name = f"{time.time_ns()}-{os.getpid()}"
        self.origin = origin
        self.written = 0
        self.lock = threading.RLock()
        self._path = os.path.join(folder, self.name)

    def write(self, batch: list[Record]) -> None:
        if self.origin and not self.written:
            batch = [self.origin, *batch]
        with io.BufferedWriter(io.FileIO(self._path, "a")) as file:  # The program may close descriptors at will.
            file.write(encode(batch))
        self.written += len(batch)


class Channel:
    """A process's records, written as the run goes, so that a crash or a timeout keeps what was seen."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._pending: deque[Record] = deque()
        self.send = self._pending.append
        self.pulse: Callable[[], Heartbeat] | None = None
        self._is_live = False
        self._stream = _Stream(folder, None)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._hold, after_in_parent=self._release, after_in_child=self._fork)

    def go_live(self) -> None:
        """Starts the thread that flushes. A process that never imports torch needs none."""
        self._is_live = True
        threading.Thread(target=self._keep_flushing, name="gradpath", daemon=True).start()

    def flush(self) -> None:
        with self._stream.lock:
            if batch := [self._pending.popleft() for _ in range(len(self._pending))]:
                self._stream.write(batch)

    def _hold(self) -> None:
        self._stream.lock.acquire()
        self.flush()

    def _release(self) -> None:
        self._stream.lock.release()

    def _fork(self) -> None:
        parent = self._stream
        self._pending.clear()
        self._stream = _Stream(self._folder, Forked(parent.name, parent.written) if parent.written else parent.origin)
        if self._is_live:
            self.go_live()

    def _keep_flushing(self) -> None:
        last = None
        while True:
            for _ in range(_FLUSHES_A_HEARTBEAT):
                time.sleep(_FLUSH_SECONDS)
                self.flush()
            if self.pulse and (beat := self.pulse()) != last:
                self.send(last := beat)
