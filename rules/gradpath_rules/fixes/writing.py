"""Fixes for in-place writes."""

from __future__ import annotations

import ast

from gradpath_rules.diagnostic import Fix, Safety
from gradpath_rules.fixes.spelling import operand_text, spell
from gradpath_rules.rewrites import (
    DeleteStatement,
    InsertStatement,
    RenameAttribute,
    Replace,
    Rewrite,
    SetKeyword,
)
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

_SIGNS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.MatMult: "@"}
_ONLY_IN_PLACE = frozenset({"copy_", "fill_", "zero_", "normal_", "uniform_", "random_"})


def out_of_place(span: Span, code: Code) -> Fix | None:
    statement, call = code.statement(span), code.expression(span)
    rewrites: tuple[Rewrite, ...] = ()
    if isinstance(call, ast.Call):
        rewrites = _pure_call(call, span, isinstance(statement, ast.Expr) and statement.value is call, code)
    elif isinstance(statement, (ast.Assign, ast.AugAssign)):
        target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
        if isinstance(target, ast.Subscript):
            name = code.text(Span.of(span.path, target.value))
            rewrites = (InsertStatement(Span.of(span.path, statement), f"{name} = {name}.clone()", after=False),)
        elif isinstance(statement, ast.AugAssign) and type(statement.op) in _SIGNS:
            name, value = code.text(Span.of(span.path, target)), operand_text(code, span.path, statement.value)
            text = f"{name} = {name} {_SIGNS[type(statement.op)]} {value}"
            rewrites = (Replace(Span.of(span.path, statement), text),)
    return Fix("Make a new tensor instead", Safety.UNSAFE, rewrites) if rewrites else None


def _pure_call(call: ast.Call, span: Span, is_statement: bool, code: Code) -> tuple[Rewrite, ...]:
    if any(keyword.arg == "inplace" for keyword in call.keywords) and not is_statement:
        return (SetKeyword(span, "inplace", None),)
    if not isinstance(call.func, ast.Attribute) or call.func.attr in _ONLY_IN_PLACE:
        return ()
    if not call.func.attr.endswith("_"):
        if not call.args or is_statement:
            return ()
        if flags := [each for each in call.args if isinstance(each, ast.Constant) and each.value is True]:
            return (Replace(Span.of(span.path, flags[-1]), "False"),)
        return (Replace(Span.of(span.path, call.args[0]).at_end, ".clone()"),)
    if not is_statement:
        return (RenameAttribute(span, call.func.attr[:-1]),)
    if not isinstance(call.func.value, (ast.Name, ast.Attribute)):
        return ()
    name, head = code.text(Span.of(span.path, call.func.value)), span.through(Span.of(span.path, call.func))
    return (Replace(head, f"{name} = {name}.{call.func.attr[:-1]}"),)


def under_no_grad(span: Span, code: Code) -> Fix | None:
    statement = code.statement(span)
    if not isinstance(statement, (ast.Assign, ast.AugAssign, ast.Expr)) or statement.lineno != statement.end_lineno:
        return None
    whole, (name, imports) = Span.of(span.path, statement), spell(code, span.path, "torch.no_grad")
    block = InsertStatement(whole, f"with {name}():\n\t{code.text(whole)}", after=False)
    return Fix(f"Run it under `{name}()`", Safety.UNSAFE, (block, DeleteStatement(whole), *imports))


def copy_in_place(span: Span, code: Code) -> Fix | None:
    """Turn `w = value` into a write that keeps the tensor `w`."""
    statement = code.statement(span)
    if not isinstance(statement, ast.Assign) or len(statement.targets) != 1 or statement.lineno != statement.end_lineno:
        return None
    if isinstance(statement.targets[0], (ast.Tuple, ast.List)):
        return None
    target, value = (code.text(Span.of(span.path, part)) for part in (statement.targets[0], statement.value))
    whole, (name, imports) = Span.of(span.path, statement), spell(code, span.path, "torch.no_grad")
    block = InsertStatement(whole, f"with {name}():\n\t{target}.copy_({value})", after=False)
    return Fix(f"Copy the value into `{target}`", Safety.UNSAFE, (block, DeleteStatement(whole), *imports))
