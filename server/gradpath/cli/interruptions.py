"""Letting the file that is being written be finished before a signal ends the command."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from gradpath.source.storage import WRITING

_ENDING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


@contextmanager
def waiting_for_writes() -> Iterator[None]:
    """Enter this on the main thread, while another does the work."""
    usual = {number: signal.getsignal(number) for number in _ENDING}

    def end(number: int, _: FrameType | None) -> None:
        WRITING.acquire()  # For good: the other thread must not begin a write that it cannot finish.
        signal.signal(number, usual[number])
        signal.raise_signal(number)

    caught = [number for number in _ENDING if usual[number] not in (None, signal.SIG_IGN)]
    try:
        for number in caught:
            signal.signal(number, end)
        yield
    finally:
        for number in caught:
            signal.signal(number, usual[number])
