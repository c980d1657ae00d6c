"""Letting keystrokes and requests go first. Python runs one thread at a time, so a busy one would slow them."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ANSWER_SECONDS = 0.01
"""The time that is left for sending an answer, after the work for it."""


class Priority:
    def __init__(self) -> None:
        self._urgent = 0
        self._is_free = threading.Event()
        self._is_free.set()

    @contextmanager
    def urgent(self) -> Iterator[None]:
        """Hold the background thread for a while. Use this on the protocol loop."""
        loop = asyncio.get_running_loop()
        self._urgent += 1
        self._is_free.clear()
        try:
            yield
        finally:
            loop.call_later(_ANSWER_SECONDS, self._release)

    def give_way(self) -> None:
        """Block while anything urgent is in progress. The background thread calls this often."""
        if not self._is_free.is_set():
            self._is_free.wait()

    def _release(self) -> None:
        self._urgent -= 1
        if not self._urgent:
            self._is_free.set()
