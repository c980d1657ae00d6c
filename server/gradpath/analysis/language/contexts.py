"""`with` statements."""

from __future__ import annotations

import ast
from collections.abc import Callable

from gradpath.analysis.core.machine import STATEMENTS, Machine
from gradpath.analysis.core.notes import NEUTRAL
from gradpath.analysis.core.recorder import UNCERTAIN
from gradpath.analysis.core.syntax import last_name
from gradpath.analysis.core.values import NONE, Call, GradMode, Instance, Managed, Symbol, Value, alternatives
from gradpath.analysis.language.assignment import assign
from gradpath.analysis.language.bindings import leaves_early
from gradpath.analysis.language.classes import member
from gradpath.analysis.language.escapes import escape
from gradpath.analysis.language.functions import call_function
from gradpath.analysis.language.statements import glance_at

Block = Callable[[Value], bool]


@STATEMENTS.on(ast.With, ast.AsyncWith)
def _with(m: Machine, node: ast.With, start: int = 0) -> bool:
    if start == len(node.items):
        return m.execute(node.body)
    item, frame = node.items[start], m.frames[-1]
    context = m.evaluate(item.context_expr)
    if "raises" in last_name(item.context_expr).lower():
        frame.expects_errors += 1
        glance_at(m, node.body)
        frame.expects_errors -= 1
        return True

    def block(entered: Value) -> bool:
        if item.optional_vars:
            assign(m, item.optional_vars, entered, item.context_expr)
        return _with(m, node, start + 1)

    is_own = isinstance(context, Instance) and member(m, context.cls, "__enter__") is not None
    if type(context) is not Managed and not is_own:
        return _under(m, _mode_for(m, context), block, context if type(context) is Symbol else m.datum())
    if not leaves_early(node.body):
        return _managed(m, context, block) if type(context) is Managed else _entered(m, context, block, node)
    # The path that leaves would miss the manager's clean-up.
    escape(m, context.call.values if type(context) is Managed else [context], node)
    return _under(m, UNCERTAIN, block, m.unknown(m.span(item.context_expr), "context"))


def _mode_for(m: Machine, context: Value) -> Value | None:
    options = alternatives(context)
    if all(type(option) is GradMode for option in options):
        return context
    return m.scoped_mode if all(type(each) is Symbol and NEUTRAL in each.memo for each in options) else UNCERTAIN


def _under(m: Machine, mode: Value | None, block: Block, entered: Value) -> bool:
    outer, m.scoped_mode = m.scoped_mode, mode
    goes_on = block(entered)
    m.scoped_mode = outer
    return goes_on


def _entered(m: Machine, context: Value, block: Block, node: ast.With) -> bool:
    goes_on = block(m.call_method(context, "__enter__", Call(node, [], {})))
    m.call_method(context, "__exit__", Call(node, [NONE] * 3, {}))
    return goes_on


def _managed(m: Machine, context: Managed, block: Block) -> bool:
    frame, calls, outcomes = m.frames[-1], m.calls, []

    def on_yield(value: Value) -> None:
        inner, m.calls = m.calls, calls
        m.enter(frame)
        outcomes.append(block(value))
        m.leave()
        m.calls = inner

    result = call_function(m, context.function, context.call, on_yield)
    return any(outcomes) if outcomes else _under(m, UNCERTAIN, block, result)
