"""Finding the statements that a fix inserts beside, or moves."""

from __future__ import annotations

import ast

from gradpath_rules.flow.events import Event, Step
from gradpath_rules.rewrites import InsertStatement
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, receiver_of


def statement_span(code: Code, span: Span) -> Span:
    statement = code.statement(span)
    return Span.of(span.path, statement) if statement else span


def insert_before(code: Code, span: Span, text: str) -> InsertStatement:
    """An insertion in front of the statement that holds the span."""
    return InsertStatement(statement_span(code, span), text, after=False)


def insert_after(code: Code, span: Span, text: str) -> InsertStatement:
    """An insertion behind the statement that holds the span."""
    return InsertStatement(statement_span(code, span), text, after=True)


def is_whole_statement(code: Code, span: Span) -> bool:
    statement = code.statement(span)
    return isinstance(statement, ast.Expr) and Span.of(span.path, statement.value) == span


def siblings(code: Code, first: Span, second: Span) -> tuple[Span, Span] | None:
    """The two statements of one block that hold these spans, if both are in one function."""
    if first.path != second.path:
        return None
    ones, others = (_statements(code, span) for span in (first, second))
    for one in ones:
        other = next((each for each in others if each is not one and _share_block(code, first.path, one, each)), None)
        if other:
            return Span.of(first.path, one), Span.of(first.path, other)
    return None


def _statements(code: Code, span: Span) -> list[ast.stmt]:
    found = []
    for node in code.ancestry(span):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            break
        if isinstance(node, ast.stmt):
            found.append(node)
    return found


def _share_block(code: Code, path: str, one: ast.stmt, other: ast.stmt) -> bool:
    return other in block_of(code, path, one)


def block_of(code: Code, path: str, statement: ast.stmt) -> list[ast.stmt]:
    ancestry = code.ancestry(Span.of(path, statement))
    parent = ancestry[ancestry.index(statement) + 1]
    blocks = [getattr(parent, field, []) for field in ("body", "orelse", "finalbody")]
    blocks += [clause.body for clause in (*getattr(parent, "handlers", ()), *getattr(parent, "cases", ()))]
    return next((block for block in blocks if statement in block), [statement])


def receiver_text(code: Code, call: Span) -> str | None:
    """The receiver of a call: `self.opt` of `self.opt.step()`."""
    receiver = receiver_of(code.expression(call))
    return code.text(Span.of(call.path, receiver)) if receiver else None


def argument_span(code: Code, call: Span, position: int = 0) -> Span | None:
    node = code.expression(call)
    return Span.of(call.path, node.args[position]) if isinstance(node, ast.Call) and len(node.args) > position else None


def optimizer_text(code: Code, step: Step) -> str | None:
    """The optimizer of a step: `opt` of `opt.step()`, or of `scaler.step(opt)`."""
    argument = argument_span(code, step.span) if step.scaler else None
    return code.text(argument) if argument else receiver_text(code, step.span)


def meeting(code: Code, first: Event, second: Event) -> tuple[Span, Span] | None:
    """The sibling statements that lead to two events, in the innermost function that both pass through."""
    for one, other in zip((*first.moment.calls, first.span), (*second.moment.calls, second.span), strict=False):
        if one != other:
            return siblings(code, one, other)
    return None
