"""When a run has shown enough."""

from __future__ import annotations

from ..tracing.training import Tally

MOST_NODES = 250_000
_BACKWARDS_WITHOUT_A_STEP = 256
"""Room for gradient accumulation, and for a GradScaler to find its scale."""
_STEPS_A_RARE_STEP = 20
"""Room for a critic that steps many times before its generator does."""
_BACKWARDS_A_MANUAL_STEP = 4
_DERIVATIVES_A_STEP = 100


def reason_to_stop(tally: Tally, optimizers: list[int], wanted: int) -> str | None:
    steps = [tally.steps[optimizer] for optimizer in optimizers]
    if steps and min(steps) >= wanted:
        count = f"{wanted} step{'' if wanted == 1 else 's'}"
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
