"""Fixes that put a model in training or evaluation mode."""

from __future__ import annotations

import ast
from itertools import pairwise

from gradpath_rules.diagnostic import Fix, Safety
from gradpath_rules.flow.nodes import Layer, Node
from gradpath_rules.rewrites import InsertStatement
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, called_name


def evaluate_around(scope: Span, use: Node, model: Layer, code: Code) -> Fix | None:
    """`scope` is the `no_grad()` of a block, in which the model makes `use`."""
    block = code.statement(scope)
    if not isinstance(block, ast.With) or not (name := _spelling(block, scope.path, use, model, code)):
        return None
    whole = Span.of(scope.path, block)
    before = InsertStatement(whole, f"{name}.eval()", after=False)
    if any(isinstance(node, (ast.Return, ast.Yield)) for node in ast.walk(block)):
        return Fix(f"Call `{name}.eval()` first", Safety.MANUAL, (before,))  # The caller must call `train()`.
    after = InsertStatement(whole, f"{name}.train()", after=True)
    return Fix(f"Call `{name}.eval()` first, and `{name}.train()` after", Safety.UNSAFE, (before, after))


def train_each_round(loop_span: Span, use: Node, model: Layer, code: Code) -> Fix | None:
    loop = code.statement(loop_span)
    if not isinstance(loop, (ast.For, ast.While)) or not (name := _spelling(loop, loop_span.path, use, model, code)):
        return None
    insert = InsertStatement(Span.of(loop_span.path, loop.body[0]), f"{name}.train()", after=False)
    return Fix(f"Call `{name}.train()` at the top of the loop", Safety.UNSAFE, (insert,))


def _spelling(block: ast.stmt, path: str, use: Node, model: Layer, code: Code) -> str | None:
    """What the block calls the model, if that means the same just outside it."""
    places = [node for node in ast.walk(block) if isinstance(node, (ast.Name, ast.Attribute))]
    assigned = {ast.unparse(node) for node in places if isinstance(node.ctx, ast.Store)}
    names = [model.full_name] if any(ast.unparse(node) == model.full_name for node in places) else []
    for site, inner in pairwise((*use.moment.calls, use.span, None)):
        call = code.expression(site) if site and Span.of(path, block).contains(site) else None
        is_forward = inner is None or any(getattr(each, "name", None) == "forward" for each in code.ancestry(inner))
        if isinstance(call, ast.Call) and call.func in places and is_forward:
            is_named = isinstance(call.func, ast.Attribute) and called_name(call) == "forward"
            names.append(ast.unparse(getattr(call.func, "value", call.func) if is_named else call.func))
    return next((name for name in names if assigned.isdisjoint((name, name.partition(".")[0]))), None)
