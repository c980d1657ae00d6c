"""Schedulers, which are given an optimizer and never step or clear it."""

from __future__ import annotations

from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.values import Call, Const, Optim, Value
from gradpath_rules.flow.events import SchedulerMade

_ARGUMENTS = {
    "StepLR": ("step_size", "gamma"),
    "ExponentialLR": ("gamma",),
    "CosineAnnealingLR": ("T_max",),
    "ReduceLROnPlateau": ("mode",),
}


def make_scheduler(m: Machine, kind: str, call: Call) -> Value:
    scheduler, optim = m.values.untracked(), call.argument(0, "optimizer")
    if type(optim) is Optim:
        m.heap.edit(optim.optimizer).has_zero_rate = False
        given = dict(zip(_ARGUMENTS.get(kind, ()), call.args[1:], strict=False)) | call.keywords
        defaults = {"mode": "min"} if kind == "ReduceLROnPlateau" and not call.is_open else {}
        constants = defaults | {name: value.value if type(value) is Const else None for name, value in given.items()}
        scheduler.scheduler = m.builder.emit(SchedulerMade, m.span(call.site), kind, optim.optimizer, constants)
    return scheduler
