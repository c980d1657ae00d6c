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

Syntax = ast.expr | ast.stmt
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def last_name(node: ast.AST) -> str:
    """The word that an expression ends in: `step` of `self.opt.step()`, `heads` of `heads[0]`."""
    while isinstance(node, (ast.Call, ast.Subscript)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""
