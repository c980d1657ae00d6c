"""A thread that the analysis can recurse on."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, ClassVar, TypeVar

T = TypeVar("T")

_STACK_BYTES = 255 << 20  # Windows refuses 256 MiB and more.
_RECURSION_LIMIT = 20_000
_COLLECTION_THRESHOLDS = (500_000, 10, 100)
"""Trees and graphs are many small, long-lived objects: by default the collector rescans them all the time."""
_FIRST_FRAME_SLOTS = 1 << 17


class DeepStack:
    """A thread that runs jobs one at a time, in order. It never keeps the process alive."""

    _busy: ClassVar[set[DeepStack]] = set()

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
        gc.set_threshold(*_COLLECTION_THRESHOLDS)
        usual = threading.stack_size(_STACK_BYTES)
        try:
            threading.Thread(target=_with_room_for_frames(self._work), name="analysis", daemon=True).start()
        finally:
            threading.stack_size(usual)

    def submit(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put((job, future))
        return future

    def _work(self) -> None:
        while True:
            job, future = self._jobs.get()
            if future.set_running_or_notify_cancel():
                self._busy.add(self)
                try:
                    future.set_result(job())
                except BaseException as error:
                    future.set_exception(error)
                self._busy.remove(self)
            del job, future  # Or a run's whole graph would stay alive until the next job.
            # A collection would move another thread's unfinished analysis to the oldest generation, for good.
            if not self._busy:
                collect_garbage()


def _with_room_for_frames(work: Callable[[], None]) -> Callable[[], None]:
    """Returns a function that does the work below one very large frame.

    Since 3.11, Python keeps frames in blocks of 16 kB, and maps or unmaps one each time that a recursion crosses an
    edge. A large frame gets a block of twice its size, and the rest of that holds all the frames of an analysis.
    """

    def run() -> None:
        work()

    run.__code__ = run.__code__.replace(co_stacksize=_FIRST_FRAME_SLOTS)
    return run


def collect_garbage() -> None:
    """Free the cycles of a finished analysis. Left to pile up among the trees, they fragment the heap."""
    gc.collect(generation=1)
