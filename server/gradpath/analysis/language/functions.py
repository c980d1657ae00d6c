"""Calling the user's functions."""

from __future__ import annotations

import ast
from collections.abc import Callable

from gradpath.analysis.core.machine import CALLS, EXPRESSIONS, STATEMENTS, Frame, Machine
from gradpath.analysis.core.notes import NOTHING
from gradpath.analysis.core.recorder import UNCERTAIN
from gradpath.analysis.core.values import (
    NONE,
    Bound,
    Call,
    Function,
    Managed,
    Native,
    Scope,
    Symbol,
    Value,
)
from gradpath.analysis.language import containers
from gradpath.analysis.language.arguments import bind_arguments
from gradpath.analysis.language.following import is_followed, skipped_call
from gradpath_rules.flow.moment import ALWAYS
from gradpath_rules.flow.slips import BackwardResultUsed

OnYield = Callable[[Value], None]


@CALLS.on(Native)
def _call_native(m: Machine, callee: Native, call: Call) -> Value:
    return callee.run(call)


@CALLS.on(Bound)
def _call_bound(m: Machine, callee: Bound, call: Call) -> Value:
    return call_function(m, callee.function, call.with_args(callee.receiver, *call.args))


@CALLS.on(Function)
def call_function(m: Machine, function: Function, call: Call, on_yield: OnYield | None = None) -> Value:
    if function.is_context and on_yield is None:
        return Managed(function, call)
    if m.consumer and m.consumer[0] is call.site and not function.is_context:
        on_yield = m.consumer[1]
    if not is_followed(m, function, call):
        return skipped_call(m, function, call)
    scope = Scope(function.scope.source, function.scope, m.tick())
    bind_arguments(m, function, scope, call)
    calls = m.calls
    m.calls = (*calls, m.span(call.site))
    result = run_body(m, function, scope, call.args[0] if function.owner and call.args else None, on_yield)
    m.calls = calls
    if type(result) is Symbol and NOTHING in result.memo and not call.is_discarded and m.is_at_home:
        m.emit(BackwardResultUsed, m.span(call.site))
    # One that only raises is abstract: some override runs in its place.
    return result or skipped_call(m, function, call)


def run_body(
    m: Machine, function: Function, scope: Scope, receiver: Value | None, on_yield: OnYield | None = None
) -> Value | None:
    """None if it always raises."""
    node, guard, mode, backward_calls = function.node, m.guard, m.scoped_mode, m.backward_calls
    frame = Frame(scope, function, receiver, len(m.heap.trail), m.open_forks, on_yield=on_yield)
    frame.expects_errors = m.frames[-1].expects_errors
    m.reached.add(node)
    m.runs[node] += 1
    m.enter(frame)
    if function.grad_mode and (function.grad_mode is not UNCERTAIN or m.grad_mode().enabled):
        m.scoped_mode = function.grad_mode
    if isinstance(node, ast.Lambda):
        result: Value | None = m.evaluate(node.body)
    else:
        result = _returned(m, frame, m.execute(m.body_of(node, scope.source)))
    m.leave()
    scope.is_dead = not scope.is_captured
    m.guard = guard
    if function.grad_mode:
        m.scoped_mode = mode
    if frame.yields is None:
        return result
    if m.backward_calls > backward_calls:
        m.graph.complete = False  # Its steps were run at once, not between the caller's.
    return containers.sequence_of(m, "iterator", m.samples(frame.yields))


def _returned(m: Machine, frame: Frame, fell_through: bool) -> Value | None:
    if not frame.returns:
        return NONE if fell_through else frame.result
    if fell_through:
        _leave_with(m, frame, NONE)
    m.heap.undo(frame.mark)
    m.guard = ALWAYS  # The caller restores its own.
    return m.join(frame.returns)


@STATEMENTS.on(ast.Return)
def _return(m: Machine, node: ast.Return) -> bool:
    frame, value = m.frames[-1], m.evaluate(node.value) if node.value else NONE
    if m.open_forks == frame.open_forks and not frame.returns:
        frame.result = value
    else:
        _leave_with(m, frame, value)
    return False


def _leave_with(m: Machine, frame: Frame, value: Value) -> None:
    frame.returns.append(m.arm(frame.mark, value, None if frame.scope.is_captured else frame.scope))


@EXPRESSIONS.on(ast.Yield, ast.YieldFrom)
def _yield(m: Machine, node: ast.Yield | ast.YieldFrom) -> Value:
    value, frame = m.evaluate(node.value) if node.value else NONE, m.frames[-1]
    more = containers.elements(m, value, node).values if isinstance(node, ast.YieldFrom) else (value,)
    if frame.on_yield:
        for each in more:
            frame.on_yield(each)
        return NONE
    frame.yields = [*(frame.yields or ()), *more]
    return m.datum()
