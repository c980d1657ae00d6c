"""Names for kinds of syntax, and the word that an expression goes by."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # The checked Python may lack these, so they are described by the nodes that they resemble.

    class TemplateStr(ast.JoinedStr): ...

    class TryStar(ast.Try): ...

    class TypeAlias(ast.stmt): ...

else:
    TemplateStr, TryStar, TypeAlias = (
        getattr(ast, name, None) or type(name, (), {}) for name in ("TemplateStr", "TryStar", "TypeAlias")
    )

Expression = (
    ast.Name | ast.Constant | ast.Attribute | ast.Subscript | ast.Slice | ast.Starred | ast.Call
    | ast.BinOp | ast.UnaryOp | ast.BoolOp | ast.Compare | ast.IfExp | ast.NamedExpr | ast.Lambda
    | ast.Tuple | ast.List | ast.Set | ast.Dict | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
    | ast.JoinedStr | TemplateStr | ast.Await | ast.Yield | ast.YieldFrom
)  # fmt: skip
"""Every expression, but for the fields of a formatted string, which are evaluated with it."""
Statement = (
    ast.Expr | ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Delete | ast.Global | ast.Nonlocal | TypeAlias
    | ast.If | ast.Match | ast.For | ast.AsyncFor | ast.While | ast.Break | ast.Continue | ast.Pass
    | ast.With | ast.AsyncWith | ast.Try | TryStar | ast.Raise | ast.Assert | ast.Return
    | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
)  # fmt: skip
Syntax = ast.expr | ast.stmt
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def last_name(node: ast.AST) -> str:
    """The word that an expression ends in: `step` of `self.opt.step()`, `heads` of `heads[0]`."""
    while isinstance(node, (ast.Call, ast.Subscript)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""
