"""Writing names and operands so that they mean the right thing in the user's file."""

from __future__ import annotations

import ast

from gradpath_rules.rewrites import InsertStatement, Rewrite
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

_CONVENTIONAL = {"torch.nn": "nn"}
_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.Constant)


def operand_text(code: Code, path: str, node: ast.expr) -> str:
    """The expression, in parentheses if an operator beside it could split it."""
    text = code.text(Span.of(path, node))
    return text if isinstance(node, _ATOMS) else f"({text})"


def spell(code: Code, path: str, dotted: str) -> tuple[str, tuple[Rewrite, ...]]:
    """The file's spelling of a name such as `torch.nn.ModuleList`, and the import to add for it, if one is needed."""
    imports = [node for node in code.tree(path).body if isinstance(node, (ast.Import, ast.ImportFrom))]
    bound = {meaning: name for node in imports for name, meaning in _bindings(node)}
    parts = dotted.split(".")
    for count in range(len(parts), 0, -1):
        if name := bound.get(".".join(parts[:count])):
            return ".".join([name, *parts[count:]]), ()
    last = next((node for node in reversed(imports) if any(m.startswith("torch") for _, m in _bindings(node))), None)
    if last is None:
        package, _, name = dotted.rpartition(".")
        return f"{_CONVENTIONAL.get(package, package)}.{name}", ()
    return dotted, (InsertStatement(Span.of(path, last), "import torch", after=False),)


def _bindings(node: ast.Import | ast.ImportFrom) -> list[tuple[str, str]]:
    if isinstance(node, ast.ImportFrom):
        return [(alias.asname or alias.name, f"{node.module}.{alias.name}") for alias in node.names]
    roots = [alias.name.partition(".")[0] for alias in node.names]
    return [(a.asname, a.name) if a.asname else (root, root) for a, root in zip(node.names, roots, strict=True)]
