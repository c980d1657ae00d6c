"""Computing after a step what was computed from the weights before it."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from gradpath_rules.diagnostic import Fix, Safety
from gradpath_rules.fixes.placement import block_of, siblings
from gradpath_rules.flow.events import Step
from gradpath_rules.flow.nodes import Node
from gradpath_rules.rewrites import DeleteStatement, InsertStatement
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def compute_after(step: Step, stale: Iterable[Node], code: Code) -> Fix | None:
    """Move the assignments that made these nodes behind the step, and repeat there those that are needed before it."""
    pairs = {_beside(step, node, code) for node in stale}
    places = {pair[0] for pair in pairs if pair}
    anchors = {pair[1] for pair in pairs if pair}
    if None in pairs or len(anchors) != 1 or (stepping := code.statement(anchor := anchors.pop())) is None:
        return None
    block = block_of(code, anchor.path, stepping)
    block = block[: block.index(stepping) + 1]
    chosen = [each for each in block[:-1] if Span.of(anchor.path, each) in places]
    if len(chosen) != len(places) or not _can_run_again(chosen, block[block.index(chosen[0]) :]):
        return None
    read: set[str] = set()
    deletions = []
    for statement in reversed(block):
        if statement in chosen and read.isdisjoint(_names(statement, ast.Store)):
            deletions.append(DeleteStatement(Span.of(anchor.path, statement)))
        else:
            read |= _names(statement, ast.Load)
    text = "\n".join(_text(each, anchor.path, code) for each in chosen)
    again = "" if len(deletions) == len(chosen) else " again"
    title = f"Compute `{min(_names(chosen[-1], ast.Store))}`{again} after the step"
    return Fix(title, Safety.UNSAFE, (*deletions, InsertStatement(anchor, text, after=True)))


def _beside(step: Step, node: Node, code: Code) -> tuple[Span, Span] | None:
    """The statements of one block that make the node and the step, in the same call and round."""
    calls, rounds = step.moment.calls, step.moment.rounds
    if node.moment.calls[: len(calls)] != calls or node.moment.rounds[: len(rounds)] != rounds:
        return None
    return siblings(code, (*node.moment.calls, node.span)[len(calls)], step.span)


def _can_run_again(chosen: list[ast.stmt], between: list[ast.stmt]) -> bool:
    """Returns whether they only assign variables, and would find the same inputs after the step."""
    inputs: set[str] = set()
    outputs: set[str] = set()
    for statement in between:
        stored = _names(statement, ast.Store) | _names(statement, ast.Del)
        if statement in chosen:
            if not isinstance(statement, ast.Assign) or any(_names(each, ast.Load) for each in statement.targets):
                return False
            inputs |= _names(statement, ast.Load) - outputs
            outputs |= stored
        elif not stored.isdisjoint(outputs):
            return False
        if not stored.isdisjoint(inputs):
            return False
    return True


def _names(root: ast.AST, use: type[ast.expr_context]) -> set[str]:
    return {node.id for node in ast.walk(root) if isinstance(node, ast.Name) and isinstance(node.ctx, use)}


def _text(statement: ast.stmt, path: str, code: Code) -> str:
    span = Span.of(path, statement)
    return code.text(span) if span.line == span.end_line else ast.unparse(statement)
