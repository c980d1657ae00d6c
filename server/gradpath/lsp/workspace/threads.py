"""The server's analysis threads, whose jobs may overlap."""

from __future__ import annotations

from typing import ClassVar

from gradpath.check.deep_stack import DeepStack, collect_garbage


class AnalysisThread(DeepStack):
    """A deep stack that collects garbage only while the others are idle.

    A collection would move another thread's unfinished analysis to the oldest generation, where it would stay once it
    is garbage. Typing would then leak a whole program's graph at each pause.
    """

    _busy: ClassVar[set[AnalysisThread]] = set()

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
            del job, future
            if not self._busy:
                collect_garbage()
