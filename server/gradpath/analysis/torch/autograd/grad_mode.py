"""Switching the recording of gradients on and off."""

from __future__ import annotations

from functools import partial

from gradpath.analysis.python.expressions.truth import truth_of
from gradpath.analysis.state.conditions import Truth, negate
from gradpath.analysis.state.graph_builder import ENABLED
from gradpath.analysis.state.machine import FunctionModel, Machine
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.state.values import (
    TRUE,
    Call,
    GradMode,
    Native,
    OneOf,
    Value,
)

FUNCTIONS = Registry[FunctionModel]()


def _mode(m: Machine, enabled: Truth, call: Call) -> Value:
    span = m.span(call.site)
    if isinstance(enabled, bool):
        return GradMode(enabled, span)
    return OneOf(((frozenset((enabled,)), ENABLED), (frozenset((-enabled,)), GradMode(False, span))))


def _fixed_mode(enabled: bool, m: Machine, call: Call) -> Value:
    mode = GradMode(enabled, m.span(call.site))
    return call_mode(m, mode, call) if call.args else mode


FUNCTIONS.add(partial(_fixed_mode, False), "torch.no_grad")
FUNCTIONS.add(partial(_fixed_mode, True), "torch.enable_grad")


@FUNCTIONS.on("torch.inference_mode")
def _inference_mode(m: Machine, call: Call) -> Value:
    mode = _mode(m, negate(truth_of(m, call.argument(0, "mode") or TRUE)), call)
    if type(mode) is GradMode:
        mode.is_inference = not mode.enabled
    return mode


@FUNCTIONS.on("torch.set_grad_enabled")
def _set_grad_enabled(m: Machine, call: Call) -> Value:
    mode = _mode(m, truth_of(m, call.argument(0, "mode") or TRUE), call)
    if call.is_discarded:
        m.grad_mode.switch(mode)
    return mode


@FUNCTIONS.on("torch.is_grad_enabled")
def _is_grad_enabled(m: Machine, call: Call) -> Value:
    enabled = m.grad_mode.current().enabled
    return m.branches.boolean(m.conditions.fresh() if enabled is None or not m.builder.graph.is_program else enabled)


def call_mode(m: Machine, mode: GradMode, call: Call) -> Value:
    return Native(partial(call_under, m, mode, call.args[0])) if call.args else mode


def call_under(m: Machine, mode: Value, function: Value, call: Call) -> Value:
    outer, m.grad_mode.scoped = m.grad_mode.scoped, mode
    result = m.call(function, call)
    m.grad_mode.scoped = outer
    return result
