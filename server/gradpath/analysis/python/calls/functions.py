"""Calling the user's functions."""

from __future__ import annotations

import ast
from collections.abc import Callable

from gradpath.analysis.python import containers
from gradpath.analysis.python.calls.arguments import bind_arguments
from gradpath.analysis.python.calls.cleanups import clean_up
from gradpath.analysis.python.calls.following import is_followed, note_if_factory, prepares_data, skipped_call
from gradpath.analysis.python.calls.summaries import summarised
from gradpath.analysis.state.graph_builder import UNCERTAIN
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.stack import Frame
from gradpath.analysis.state.values import (
    NONE,
    Call,
    Function,
    Managed,
    Scope,
    Symbol,
    Value,
)
from gradpath.index.summaries import trains
from gradpath_rules.flow.local_events import BackwardResult
from gradpath_rules.flow.moment import ALWAYS

OnYield = Callable[[Value], None]


def call_function(m: Machine, function: Function, call: Call, on_yield: OnYield | None = None) -> Value:
    if function.is_context and on_yield is None:
        return Managed(function, call)
    if m.stack.consumer and m.stack.consumer[0] is call.site and not function.is_context:
        on_yield = m.stack.consumer[1]
    if prepares_data(m, function.name, call) and not trains(function.text):
        return m.values.untracked()
    if not is_followed(m, function, call):
        return skipped_call(m, function, call)
    if on_yield is None and (m.world or (m.budget.is_deep and m.grad_mode.current().enabled is False)):
        return summarised(m, function, call, lambda: _follow(m, function, call, None))
    return _follow(m, function, call, on_yield)


def _follow(m: Machine, function: Function, call: Call, on_yield: OnYield | None) -> Value:
    scope = Scope(function.scope.source, function.scope, m.builder.tick())
    bind_arguments(m, function, scope, call)
    calls = m.stack.calls
    m.stack.calls = (*calls, m.span(call.site))
    result = run_body(m, function, scope, call.args[0] if function.owner and call.args else None, on_yield)
    m.stack.calls = calls
    if type(result) is Symbol and result.is_backward_result and m.in_checked_file:
        m.builder.emit(BackwardResult, m.span(call.site), call.is_discarded, is_autograds=True)
    if result and function.name != "forward":
        note_if_factory(m, function, call, result)
    # One that only raises is abstract: some override runs in its place.
    return result or skipped_call(m, function, call)


def run_body(
    m: Machine, function: Function, scope: Scope, receiver: Value | None, on_yield: OnYield | None = None
) -> Value | None:
    """Returns None if it always raises."""
    node, guard, mode, backward_calls = function.node, m.conditions.guard, m.grad_mode.scoped, m.builder.backward_calls
    frame = Frame(scope, function, receiver, len(m.heap.trail), m.branches.open_forks, on_yield=on_yield)
    frame.expects_errors = m.stack.frame.expects_errors
    m.worklist.reached.add(node)
    m.budget.runs[node] += 1
    m.stack.enter(frame)
    if function.grad_mode and (function.grad_mode is not UNCERTAIN or m.grad_mode.current().enabled):
        m.grad_mode.scoped = function.grad_mode
    if isinstance(node, ast.Lambda):
        result: Value | None = m.evaluate(node.body)
    else:
        result = _returned(m, frame, m.execute(m.files.body_of(node, scope.source)))
    m.stack.leave()
    scope.is_dead = not scope.is_captured
    m.conditions.guard = guard
    if function.grad_mode:
        m.grad_mode.scoped = mode
    if frame.yields is None:
        return result
    if m.builder.backward_calls > backward_calls:
        m.builder.give_up_completeness()  # Its steps were run at once, not between the caller's.
    return containers.sequence_of(m, "iterator", m.branches.samples(frame.yields))


def _returned(m: Machine, frame: Frame, fell_through: bool) -> Value | None:
    if not frame.returns:
        return NONE if fell_through else frame.result
    if fell_through:
        _leave_with(m, frame, NONE)
    m.heap.undo(frame.mark)
    m.conditions.guard = ALWAYS  # The caller restores its own.
    return m.branches.join(frame.returns)


def execute_return(m: Machine, node: ast.Return) -> bool:
    frame, value = m.stack.frame, m.evaluate(node.value) if node.value else NONE
    if m.branches.open_forks == frame.open_forks and not frame.returns:
        frame.result = value
    elif clean_up(m):
        _leave_with(m, frame, value)
    return False


def _leave_with(m: Machine, frame: Frame, value: Value) -> None:
    frame.returns.append(m.branches.arm(frame.mark, value, None if frame.scope.is_captured else frame.scope))


def evaluate_yield(m: Machine, node: ast.Yield | ast.YieldFrom) -> Value:
    value, frame = m.evaluate(node.value) if node.value else NONE, m.stack.frame
    more = containers.elements(m, value, node).values if isinstance(node, ast.YieldFrom) else (value,)
    if frame.on_yield:
        for each in more:
            frame.on_yield(each)
        return NONE
    frame.yields = [*(frame.yields or ()), *more]
    return m.values.untracked()
