"""Which steps are traced in full, which are only sampled, and which pass nearly untouched."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from ..records import Sink, Tracing

_LEAST_TRACED = 3
_MOST_TRACED = 12
_CHEAP_OPERATIONS = 1_500
"""Tracing goes on past the least number of steps while it has seen no more operations than this."""
_MOST_AWAITED = 64
"""Tracing waits so many steps for an optimizer that has not had its turn."""
_MOST_WINDOWS = 12
_LONGEST_WINDOW = 20_000
"""A later window closes after so many operations, even without a step."""
_EVERY_STEP_UNTIL = 16
_WIDEST_GAP = 50


class Pace:
    """A long run costs little time and no memory, because only a few windows of it are traced."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self.step = 0
        """The steps that are complete."""
        self.operations = 0
        """The operations that were traced."""
        self.traces = True
        self.samples = True
        self.is_close = False
        """Every operation's gradient is measured, to find where zeros begin."""
        self.on_suspend: Callable[[], None] = lambda: None
        self.on_resume: Callable[[], None] = lambda: None
        self._opened_at = 0, 0
        self._windows = 0
        self._reasons: set[Hashable] = set()
        self._next_sample = 0

    def advance(self, awaits_optimizer: bool) -> None:
        """Ends a step."""
        self.step += 1
        steps, operations = self.step - self._opened_at[0], self.operations - self._opened_at[1]
        wanted = _MOST_TRACED if operations <= _CHEAP_OPERATIONS else _LEAST_TRACED
        if self.traces and steps >= (_MOST_AWAITED if awaits_optimizer and not self._windows else wanted):
            self._suspend()
        self.samples = self.traces or self.step >= self._next_sample
        if self.samples:
            self._next_sample = self.step + min(1 + self.step // _EVERY_STEP_UNTIL * 2, _WIDEST_GAP)

    def count_operation(self) -> None:
        self.operations += 1
        if self._windows and self.traces and self.operations - self._opened_at[1] > _LONGEST_WINDOW:
            self._suspend()

    def look_again(self, reason: Hashable) -> None:
        """Traces the next few steps. Each reason is heard once."""
        if reason in self._reasons or self._windows >= _MOST_WINDOWS or (self.traces and not self.step):
            return
        self._reasons.add(reason)
        self._windows += 1
        self._opened_at = self.step, self.operations
        if not self.traces:
            self.traces = self.samples = True
            self._sink(Tracing(True, self.step))
            self.on_resume()

    def restart(self) -> None:
        """What came before only set the stage."""
        if not self.traces:
            self._sink(Tracing(True, 0))
        self.step = self._windows = self._next_sample = 0
        self._opened_at, self._reasons = (0, self.operations), set()
        self.traces = self.samples = True

    def _suspend(self) -> None:
        self.on_suspend()
        self.traces = self.is_close = False
        self._sink(Tracing(False, self.step))
