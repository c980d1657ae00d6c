"""Branches, exceptions and expression statements."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial

from gradpath.analysis.python.calls.escapes import escape, forget_frozen_flags
from gradpath.analysis.python.expressions.displays import evaluate_call
from gradpath.analysis.python.expressions.operators import evaluate_binary, test
from gradpath.analysis.python.expressions.truth import equal
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.stack import Cleanup
from gradpath.analysis.state.syntax import last_name
from gradpath.analysis.state.values import NONE, Bound, Native, Symbol, Value, is_tensor
from gradpath.source import Unparsed
from gradpath_rules import guesses
from gradpath_rules.flow.events import GradRead
from gradpath_rules.flow.local_events import BareExpression

_LONGEST_PROBE = 3

_RUN_FOR_EFFECT = guesses.TRAINING_METHODS | guesses.SWITCHES


def execute_expression(m: Machine, statement: ast.Expr) -> bool:
    node = statement.value
    if type(node) is ast.Constant:
        return True
    is_discarded = statement.lineno not in m.stack.scope.source.displayed or last_name(node) in _RUN_FOR_EFFECT
    if type(node) is ast.Call:
        evaluate_call(m, node, is_discarded)
    elif type(node) is ast.Compare and is_discarded and last_name(node.left) == "requires_grad":
        m.builder.emit(BareExpression, m.span(node), "requires_grad", is_comparison=True)
        forget_frozen_flags(m)
    elif type(node) is ast.BinOp:
        evaluate_binary(m, node, is_discarded)
    else:
        value = m.evaluate(node)
        if type(node) is ast.Attribute:
            is_method, expects_error = isinstance(value, (Native, Bound, Symbol)), m.stack.frame.expects_errors > 0
            m.builder.emit(BareExpression, m.span(node), node.attr, False, is_method, expects_error)
            if node.attr in guesses.TRAINING_METHODS and is_method and not expects_error:
                m.builder.give_up_completeness()  # The author meant a call, which the graph lacks.
    return True


def block(m: Machine, statements: Sequence[ast.stmt]) -> Value | None:
    """A block as a path."""
    if statements:
        m.worklist.reached.add(statements[0])
    return NONE if m.execute(statements) else None


def dry_run_block(m: Machine, statements: Sequence[ast.stmt]) -> None:
    """Records the local events of a block that does not run here, unless it has been seen."""
    if statements and statements[0] not in m.worklist.reached and m.in_checked_file:
        frame = m.stack.frame
        exits = [frame.returns, *(arms for loop in frame.loops for arms in (loop.breaks, loop.continues))]
        counts = [len(arms) for arms in exits]
        with m.branches.dry_run():
            block(m, statements)
        for arms, count in zip(exits, counts, strict=True):
            del arms[count:]


def execute_if(m: Machine, node: ast.If) -> bool:
    truth = test(m, node.test)
    if isinstance(truth, bool):
        if truth or not _tests_a_type(node.test):  # The body of such a test is not written for this value.
            dry_run_block(m, node.orelse if truth else node.body)
        return block(m, node.body if truth else node.orelse) is not None
    return m.branches.either(truth, partial(block, m, node.body), partial(block, m, node.orelse)) is not None


def _tests_a_type(condition: ast.expr) -> bool:
    return type(condition) is ast.Call and last_name(condition) in ("isinstance", "is_tensor")


def execute_match(m: Machine, node: ast.Match, start: int = 0, subject: Value | None = None) -> bool:
    if start == len(node.cases):
        return True
    subject, case = subject or m.evaluate(node.subject), node.cases[start]
    if isinstance(case.pattern, ast.MatchValue) and not case.guard:
        truth = equal(m, subject, m.evaluate(case.pattern.value))
    else:
        truth = (
            isinstance(case.pattern, ast.MatchAs) and not case.pattern.pattern and not case.guard
        ) or m.conditions.fresh()

    def matched() -> Value | None:
        for inner in ast.walk(case.pattern):
            if name := getattr(inner, "name", None):
                m.heap.write(m.stack.scope, name, m.values.unknown(m.span(node.subject), name, [subject]))
        return block(m, case.body)

    def unmatched() -> Value | None:
        return NONE if execute_match(m, node, start + 1, subject) else None

    if isinstance(truth, bool):
        return (matched() if truth else unmatched()) is not None
    return m.branches.either(truth, matched, unmatched) is not None


def execute_try(m: Machine, node: ast.Try) -> bool:
    frame = m.stack.frame
    is_probe = bool(node.handlers) and len(node.body) <= _LONGEST_PROBE

    def succeed() -> Value | None:
        frame.expects_errors += is_probe
        ended = block(m, node.body)
        frame.expects_errors -= is_probe
        return ended and block(m, node.orelse)

    def fail(handler: ast.ExceptHandler) -> Value | None:
        if handler.name:
            m.heap.write(m.stack.scope, handler.name, m.values.untracked())
        return block(m, handler.body)

    cleanups, cleanup = frame.cleanups, Cleanup(node.finalbody, m.grad_mode.scoped, len(frame.loops))
    frame.cleanups = (cleanup, *cleanups) if node.finalbody else cleanups
    if node.handlers:
        raised = m.conditions.fresh()
        failures = [
            (m.conditions.assuming(raised) | {m.conditions.fresh()}, partial(fail, handler))
            for handler in node.handlers
        ]
        ended = m.branches.fork([(m.conditions.assuming(-raised), succeed), *failures])
    else:
        ended = succeed()
    frame.cleanups = cleanups
    if ended is None and cleanup.has_run:
        return False
    return m.execute(node.finalbody) and ended is not None


def execute_assert(m: Machine, node: ast.Assert) -> bool:
    # Not evaluated: an assertion changes nothing, and `assert x.grad is None` is no use of that None.
    owners = (each.value for each in ast.walk(node.test) if type(each) is ast.Attribute and each.attr == "grad")
    for owner in (each for each in owners if type(each) is ast.Name) if m.builder.backward_calls else ():
        if type(tensor := m.stack.scope.fields.get(owner.id)) is Symbol and (own := m.values.node_of(tensor)).cut:
            m.builder.emit(GradRead, m.span(owner), own, True)  # It shows that the new leaf is meant.
    return not (isinstance(node.test, ast.Constant) and not node.test.value)


def execute_unparsed(m: Machine, node: Unparsed) -> bool:
    names = sorted(name for name in node.names if name in m.stack.scope.fields)
    values = [m.stack.scope.fields[name] for name in names]
    escape(m, values, node, everything=True)
    for name, value in zip(names, values, strict=True):
        if type(value) is Symbol:
            m.heap.write(m.stack.scope, name, m.values.unknown(m.span(node), name, values, value.kind))
    # The statement may be about to bind a local variable, which would hide a tensor of the file's.
    for name in sorted(node.names.difference(names)) if m.stack.frame.function else ():
        if is_tensor(m.files.globals.fields.get(name, NONE)):
            m.heap.write(m.stack.scope, name, m.values.unknown(m.span(node), name, values))
    return True
