"""Branches, exceptions and expression statements."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial

from gradpath.analysis.core.machine import STATEMENTS, Machine
from gradpath.analysis.core.syntax import last_name
from gradpath.analysis.core.values import NONE, Bound, Native, Symbol, Value
from gradpath.analysis.language.escapes import escape, thaw
from gradpath.analysis.language.expressions import evaluate_call
from gradpath.analysis.language.operators import evaluate_binary, test
from gradpath.analysis.language.truth import equal
from gradpath.source import Unparsed
from gradpath_rules.flow.slips import FlagFault, FlagSet, NotCalled

_LONGEST_PROBE = 3
_ACTIONS = frozenset({"step", "zero_grad", "backward"})


@STATEMENTS.on(ast.Expr)
def _expression(m: Machine, statement: ast.Expr) -> bool:
    node = statement.value
    if type(node) is ast.Constant:
        return True
    is_discarded = statement.lineno not in m.scope.source.displayed or last_name(node) in _ACTIONS
    if type(node) is ast.Call:
        evaluate_call(m, node, is_discarded)
    elif type(node) is ast.Compare and is_discarded and last_name(node.left) == "requires_grad":
        m.emit(FlagSet, m.span(node), FlagFault.COMPARED, False)
        thaw(m)
    elif type(node) is ast.BinOp:
        evaluate_binary(m, node, is_discarded)
    else:
        value = m.evaluate(node)
        is_action = type(node) is ast.Attribute and node.attr in _ACTIONS and isinstance(value, (Native, Bound, Symbol))
        if is_action and not m.frames[-1].expects_errors:
            m.emit(NotCalled, m.span(node), last_name(node))
            m.graph.complete = False  # What follows from the missing call is the same fault.
    return True


def block(m: Machine, statements: Sequence[ast.stmt]) -> Value | None:
    """A block as a path."""
    if statements:
        m.reached.add(statements[0])
    return NONE if m.execute(statements) else None


def glance_at(m: Machine, statements: Sequence[ast.stmt]) -> None:
    """Look for slips in a block that does not run here, unless it has been seen."""
    if statements and statements[0] not in m.reached and m.is_at_home:
        frame = m.frames[-1]
        exits = [frame.returns, *(arms for loop in frame.loops for arms in (loop.breaks, loop.continues))]
        counts = [len(arms) for arms in exits]
        with m.shadow():
            block(m, statements)
        for arms, count in zip(exits, counts, strict=True):
            del arms[count:]


@STATEMENTS.on(ast.If)
def _if(m: Machine, node: ast.If) -> bool:
    truth = test(m, node.test)
    if isinstance(truth, bool):
        glance_at(m, node.orelse if truth else node.body)
        return block(m, node.body if truth else node.orelse) is not None
    return m.either(truth, partial(block, m, node.body), partial(block, m, node.orelse)) is not None


@STATEMENTS.on(ast.Match)
def _match(m: Machine, node: ast.Match, start: int = 0, subject: Value | None = None) -> bool:
    if start == len(node.cases):
        return True
    subject, case = subject or m.evaluate(node.subject), node.cases[start]
    if isinstance(case.pattern, ast.MatchValue) and not case.guard:
        truth = equal(m, subject, m.evaluate(case.pattern.value))
    else:
        truth = (isinstance(case.pattern, ast.MatchAs) and not case.pattern.pattern and not case.guard) or m.fresh()

    def matched() -> Value | None:
        for inner in ast.walk(case.pattern):
            if name := getattr(inner, "name", None):
                m.heap.write(m.scope, name, m.unknown(m.span(node.subject), name, [subject]))
        return block(m, case.body)

    def unmatched() -> Value | None:
        return NONE if _match(m, node, start + 1, subject) else None

    if isinstance(truth, bool):
        return (matched() if truth else unmatched()) is not None
    return m.either(truth, matched, unmatched) is not None


@STATEMENTS.on(ast.Try, getattr(ast, "TryStar", None))
def _try(m: Machine, node: ast.Try) -> bool:
    frame = m.frames[-1]
    is_probe = bool(node.handlers) and len(node.body) <= _LONGEST_PROBE

    def succeed() -> Value | None:
        frame.expects_errors += is_probe
        ended = block(m, node.body)
        frame.expects_errors -= is_probe
        return ended and block(m, node.orelse)

    def fail(handler: ast.ExceptHandler) -> Value | None:
        if handler.name:
            m.heap.write(m.scope, handler.name, m.datum())
        return block(m, handler.body)

    if node.handlers:
        raised = m.fresh()
        failures = [(m.assuming(raised) | {m.fresh()}, partial(fail, handler)) for handler in node.handlers]
        ended = m.fork([(m.assuming(-raised), succeed), *failures])
    else:
        ended = succeed()
    return m.execute(node.finalbody) and ended is not None


@STATEMENTS.on(ast.Raise)
def _raise(m: Machine, node: ast.Raise) -> bool:
    return False


@STATEMENTS.on(ast.Assert)
def _assert(m: Machine, node: ast.Assert) -> bool:
    # Not evaluated: an assertion changes nothing, and `assert x.grad is None` is no use of that None.
    return not (isinstance(node.test, ast.Constant) and not node.test.value)


@STATEMENTS.on(Unparsed)
def _unparsed(m: Machine, node: Unparsed) -> bool:
    names = sorted(name for name in node.names if name in m.scope.fields)
    values = [m.scope.fields[name] for name in names]
    escape(m, values, node, everything=True)
    for name, value in zip(names, values, strict=True):
        if type(value) is Symbol:
            m.heap.write(m.scope, name, m.unknown(m.span(node), name, values, value.kind))
    return True
