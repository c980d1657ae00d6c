"""When a run has shown enough."""

from __future__ import annotations

import time
from collections.abc import Hashable

from ..tracing.probe import Probe
from ..tracing.sharding import is_distributed
from ..tracing.training import Tally
from .order import Steps

MOST_NODES = 250_000
_BACKWARDS_WITHOUT_A_STEP = 256
"""Room for gradient accumulation, and for a GradScaler to find its scale."""
_STEPS_A_RARE_STEP = 20
"""Room for a critic that steps many times before its generator does."""
_BACKWARDS_A_MANUAL_STEP = 4
_DERIVATIVES_A_STEP = 100
_LEAST_STEPS = 3
_MOST_STEPS = 300
_CHEAP_SECONDS = 5
_CHEAP_CALLS = 40_000


class Limits:
    def __init__(self, probe: Probe, wanted: Steps) -> None:
        self._probe = probe
        self._wanted = wanted
        self._began: tuple[float, int] | None = None

    def reason_to_stop(self) -> str | None:
        probe, wanted = self._probe, self._wanted
        tally, optimizers = probe.training.tally, probe.recorder.inventory.optimizers
        if isinstance(wanted, int):
            return _after(wanted, tally, optimizers)
        if tally.has_nonfinite:
            return "Stopped at the first gradient that was not finite."
        if wanted == "all" or (self._is_cheap() and not _after(_MOST_STEPS, tally, optimizers)):
            return None
        return _after(_LEAST_STEPS, tally, optimizers)

    def _is_cheap(self) -> bool:
        """Ranks must stop at the same step, which no clock can promise."""
        now, calls = time.perf_counter(), self._probe.observer.calls
        began, earlier_calls = self._began = self._began or (now, calls)
        return now - began < _CHEAP_SECONDS and calls - earlier_calls < _CHEAP_CALLS and not is_distributed()


def _after(wanted: int, tally: Tally, optimizers: list[Hashable]) -> str | None:
    steps = [tally.steps[optimizer] for optimizer in optimizers]
    if steps and min(steps) >= wanted:
        count = f"{min(steps)} step{'' if min(steps) == 1 else 's'}"
        return f"Stopped after {count} of {'each' if len(steps) > 1 else 'the'} optimizer."
    if steps and max(steps) >= wanted * _STEPS_A_RARE_STEP:
        return f"Stopped after {max(steps)} steps of one optimizer, and {min(steps)} of another."
    if steps and tally.backwards_since_step >= _BACKWARDS_WITHOUT_A_STEP:
        return f"Stopped after {tally.backwards_since_step} backward calls in which no optimizer completed a step."
    if not steps and tally.backwards >= wanted * _BACKWARDS_A_MANUAL_STEP:
        return f"Stopped after {tally.backwards} backward calls."
    if not steps and tally.derivatives >= wanted * _DERIVATIVES_A_STEP:
        return f"Stopped after {tally.derivatives} calls to autograd.grad."
    return None
