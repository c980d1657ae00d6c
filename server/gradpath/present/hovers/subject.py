"""The variable or attribute at a position, and the moment at which it holds the value that the user means."""

from __future__ import annotations

import ast
from typing import NamedTuple

from gradpath.source import SourceFile
from gradpath.source.lines import byte_length
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


class Subject(NamedTuple):
    span: Span
    expression: ast.Name | ast.Attribute
    after: ast.stmt | None = None
    """The statement that assigns the name."""
    before: ast.stmt | None = None
    """The first statement of the function, loop or `with` that binds the name."""
    is_callee: bool = False
    pointed_at: Span | None = None
    """The whole of `w.grad`, if that is what led to `w`."""


def subject_at(source: SourceFile, line: int, column: int) -> Subject | None:
    """The variable or attribute at a position, if any. `line` and `column` are as in a `Span`."""
    point = Span(source.path, line, column, line, column)
    node, *around = Code(lambda _: source).ancestry(point)
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        return _parameter(node, point)
    if not isinstance(node, (ast.Name, ast.Attribute)) or getattr(node, "id", None) == "self":
        return None
    span = Span.of(source.path, node)
    is_gradient = isinstance(node, ast.Attribute) and node.attr == "grad" and isinstance(node.ctx, ast.Load)
    owner = node.value if isinstance(node, ast.Attribute) and is_gradient else None
    # Whoever points at `w.grad` asks about the gradient of `w`.
    if isinstance(owner, ast.Attribute) or (isinstance(owner, ast.Name) and owner.id != "self"):
        return Subject(Span.of(source.path, owner), owner, pointed_at=span)
    if not isinstance(node.ctx, ast.Store):
        return Subject(span, node, is_callee=isinstance(around[0], ast.Call) and around[0].func is node)
    binder = next(each for each in around if not isinstance(each, (ast.Tuple, ast.List, ast.Starred)))
    if isinstance(binder, (ast.Assign, ast.AugAssign, ast.AnnAssign)):
        return Subject(span, node, after=binder)
    return Subject(span, node, before=binder.body[0]) if isinstance(binder, (ast.For, ast.With)) else None


def _parameter(function: ast.FunctionDef | ast.AsyncFunctionDef, point: Span) -> Subject | None:
    for parameter in (*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs):
        line, column = parameter.lineno, parameter.col_offset
        span = Span(point.path, line, column, line, column + byte_length(parameter.arg))
        if span.contains(point):
            return Subject(span, ast.copy_location(ast.Name(parameter.arg), parameter), before=function.body[0])
    return None
