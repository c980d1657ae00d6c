"""Sentences for the user, each said once."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from .records import Note, Sink


class Notes:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._said: set[str] = set()

    def say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._sink(Note(text))

    @contextlib.contextmanager
    def feature(self, loss: str) -> Iterator[None]:
        """A change in torch that breaks the block costs this feature, and never the run."""
        try:
            yield
        except Exception:
            self.say(f"With this version of torch, {loss}.")
