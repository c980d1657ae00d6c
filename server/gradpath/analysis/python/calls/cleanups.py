"""The `finally` blocks that a `return`, `break` or `continue` runs on its way out."""

from __future__ import annotations

from gradpath.analysis.state.machine import Machine


def clean_up(m: Machine, loops: int = 0) -> bool:
    """Runs the blocks inside at least `loops` loops, innermost first. Returns whether the jump goes on."""
    frame, cleanups, mode, goes_on = m.stack.frame, m.stack.frame.cleanups, m.grad_mode.scoped, True
    for number, cleanup in enumerate(cleanups, 1):
        if goes_on and cleanup.loops >= loops:
            frame.cleanups, m.grad_mode.scoped, cleanup.has_run = cleanups[number:], cleanup.grad_mode, True
            goes_on = m.execute(cleanup.block)
    frame.cleanups, m.grad_mode.scoped = cleanups, mode
    return goes_on
