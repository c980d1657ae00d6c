"""Switching the recording of gradients on and off."""

from __future__ import annotations

from functools import partial

from gradpath.analysis.core.conditions import Truth, negate
from gradpath.analysis.core.machine import CALLS, MODELS, Machine
from gradpath.analysis.core.recorder import ENABLED
from gradpath.analysis.core.values import (
    TRUE,
    Call,
    GradMode,
    Key,
    Native,
    OneOf,
    Value,
)
from gradpath.analysis.language.truth import truth_of


def _mode(m: Machine, enabled: Truth, call: Call) -> Value:
    span = m.span(call.site)
    if isinstance(enabled, bool):
        return GradMode(enabled, span)
    return OneOf(((frozenset((enabled,)), ENABLED), (frozenset((-enabled,)), GradMode(False, span))))


def _fixed_mode(enabled: bool, m: Machine, call: Call) -> Value:
    mode = GradMode(enabled, m.span(call.site))
    return _call_mode(m, mode, call) if call.args else mode


MODELS.update({"torch.no_grad": partial(_fixed_mode, False), "torch.enable_grad": partial(_fixed_mode, True)})


@MODELS.on("torch.inference_mode")
def _inference_mode(m: Machine, call: Call) -> Value:
    mode = _mode(m, negate(truth_of(m, call.argument(0, "mode") or TRUE)), call)
    if type(mode) is GradMode:
        mode.is_inference = not mode.enabled
    return mode


@MODELS.on("torch.set_grad_enabled")
def _set_grad_enabled(m: Machine, call: Call) -> Value:
    mode = _mode(m, truth_of(m, call.argument(0, "mode") or TRUE), call)
    if call.is_discarded and m.scoped_mode:
        m.scoped_mode = mode
    elif call.is_discarded:
        m.heap.write(m.switches, Key.GRAD_MODE, mode)
    return mode


@MODELS.on("torch.is_grad_enabled")
def _is_grad_enabled(m: Machine, call: Call) -> Value:
    enabled = m.grad_mode().enabled
    return m.boolean(m.fresh() if enabled is None or not m.graph.is_program else enabled)


@CALLS.on(GradMode)
def _call_mode(m: Machine, mode: GradMode, call: Call) -> Value:
    return Native(partial(call_under, m, mode, call.args[0])) if call.args else mode


def call_under(m: Machine, mode: Value, function: Value, call: Call) -> Value:
    outer, m.scoped_mode = m.scoped_mode, mode
    result = m.call(function, call)
    m.scoped_mode = outer
    return result
