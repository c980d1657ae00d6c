"""`with` statements."""

from __future__ import annotations

import ast
from collections.abc import Callable

from gradpath.analysis.python.calls.escapes import escape
from gradpath.analysis.python.calls.functions import call_function
from gradpath.analysis.python.classes.members import member
from gradpath.analysis.python.names.bindings import leaves_early
from gradpath.analysis.python.statements.assignment import assign
from gradpath.analysis.python.statements.blocks import dry_run_block
from gradpath.analysis.state.graph_builder import UNCERTAIN
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.syntax import last_name
from gradpath.analysis.state.values import NONE, Call, GradMode, Instance, Managed, Symbol, Value, alternatives
from gradpath_rules import guesses

Block = Callable[[Value], bool]


def execute_with(m: Machine, node: ast.With | ast.AsyncWith, start: int = 0) -> bool:
    if start == len(node.items):
        return m.execute(node.body)
    item, frame = node.items[start], m.stack.frame
    context = m.evaluate(item.context_expr)
    if item.optional_vars and all(map(_only_yields, alternatives(context))):
        context = alternatives(context)[0]  # One stands in for another, as for a library that is not installed.
    if guesses.EXPECTS_ERROR.search(last_name(item.context_expr)):
        frame.expects_errors += 1
        dry_run_block(m, node.body)
        frame.expects_errors -= 1
        return True

    def block(entered: Value) -> bool:
        if item.optional_vars:
            assign(m, item.optional_vars, entered, item.context_expr)
        return execute_with(m, node, start + 1)

    is_own = isinstance(context, Instance) and member(m, context.cls, "__enter__") is not None
    if type(context) is not Managed and not is_own:
        return _under(m, _mode_for(m, context), block, context if type(context) is Symbol else m.values.untracked())
    if not leaves_early(node.body):
        return _managed(m, context, block) if type(context) is Managed else _entered(m, context, block, node)
    # The path that leaves would miss the manager's clean-up.
    escape(m, context.call.values if type(context) is Managed else [context], node)
    return _under(m, UNCERTAIN, block, m.values.unknown(m.span(item.context_expr), "context"))


def _only_yields(context: Value) -> bool:
    return type(context) is Managed and not guesses.SWITCHES_GRAD_MODE.search(context.function.text)


def _mode_for(m: Machine, context: Value) -> Value | None:
    options = alternatives(context)
    if all(type(option) is GradMode for option in options):
        return context
    return (
        m.grad_mode.scoped if all(type(each) is Symbol and each.is_neutral_context for each in options) else UNCERTAIN
    )


def _under(m: Machine, mode: Value | None, block: Block, entered: Value) -> bool:
    outer, m.grad_mode.scoped = m.grad_mode.scoped, mode
    goes_on = block(entered)
    m.grad_mode.scoped = outer
    return goes_on


def _entered(m: Machine, context: Value, block: Block, node: ast.With | ast.AsyncWith) -> bool:
    goes_on = block(m.call_method(context, "__enter__", Call(node, [], {})))
    m.call_method(context, "__exit__", Call(node, [NONE] * 3, {}))
    return goes_on


def _managed(m: Machine, context: Managed, block: Block) -> bool:
    frame, calls, outcomes = m.stack.frame, m.stack.calls, []

    def on_yield(value: Value) -> None:
        inner, m.stack.calls = m.stack.calls, calls
        m.stack.enter(frame)
        outcomes.append(block(value))
        m.stack.leave()
        m.stack.calls = inner

    result = call_function(m, context.function, context.call, on_yield)
    return any(outcomes) if outcomes else _under(m, UNCERTAIN, block, result)
