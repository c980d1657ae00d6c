"""Which names each statement of the user's code assigns."""

from __future__ import annotations

import ast
import linecache
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import NamedTuple

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_OWN_SCOPE = (*_DEFINITIONS, ast.Lambda, ast.comprehension)


class Target(NamedTuple):
    name: str
    """`hidden` or `self.loss`."""
    position: tuple[int, int, int, int]
    is_alias: bool = False
    """A parameter or a loop variable: not what the value was first called."""


@dataclass
class Scope:
    arguments: list[Target] = field(default_factory=list)
    by_line: dict[int, list[Target]] = field(default_factory=dict)
    """The lines of one statement share one list."""
    assigned_once: list[Target] = field(default_factory=list)
    """Whatever these hold must come from their one assignment, even if no operation was seen there."""


class Scopes:
    def __init__(self) -> None:
        self._files: dict[str, dict[tuple[str, int], Scope]] = {}

    def of(self, code: CodeType) -> Scope:
        if code.co_filename not in self._files:
            self._files[code.co_filename] = _scopes_in(code.co_filename)
        line = 0 if code.co_name == "<module>" else code.co_firstlineno
        return self._files[code.co_filename].get((code.co_name, line)) or Scope()


def first_line(definition: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> int:
    """Returns the line that `co_firstlineno` would give."""
    return min(node.lineno for node in (definition, *definition.decorator_list))


def _scopes_in(path: str) -> dict[tuple[str, int], Scope]:
    try:
        tree = ast.parse("".join(linecache.getlines(path)))
    except (SyntaxError, ValueError, RecursionError):
        return {}
    definitions = (node for node in ast.walk(tree) if isinstance(node, _DEFINITIONS))
    return {("<module>", 0): _scope(tree)} | {(node.name, first_line(node)): _scope(node) for node in definitions}


def _scope(owner: ast.AST) -> Scope:
    scope = Scope()
    if isinstance(owner, (ast.FunctionDef, ast.AsyncFunctionDef)):
        arguments = (*owner.args.posonlyargs, *owner.args.args, *owner.args.kwonlyargs)
        scope.arguments = [Target(a.arg, _name_position(a), is_alias=True) for a in arguments]
    every: list[Target] = []
    for node in _inside(owner):
        last_line = getattr(node, "end_lineno", 0)
        if isinstance(node, ast.Assign):
            targets = [target for pattern in node.targets for target in _targets(pattern)]
        elif isinstance(node, (ast.AugAssign, ast.AnnAssign, ast.NamedExpr)) and node.value:
            targets = list(_targets(node.target))
        elif isinstance(node, ast.For):
            targets = [target._replace(is_alias=True) for target in _targets(node.target)]
            last_line = node.iter.end_lineno
        else:
            continue
        every += targets
        shared = scope.by_line.get(node.lineno, [])
        shared += targets
        scope.by_line.update(dict.fromkeys(range(node.lineno, (last_line or node.lineno) + 1), shared))
    counts = Counter(target.name for target in (*every, *scope.arguments))
    scope.assigned_once = [target for target in every if counts[target.name] == 1 and "." not in target.name]
    return scope


def _inside(owner: ast.AST) -> Iterator[ast.AST]:
    pending = list(ast.iter_child_nodes(owner))
    while pending:
        node = pending.pop()
        if not isinstance(node, _OWN_SCOPE):
            yield node
            pending += ast.iter_child_nodes(node)


def _targets(pattern: ast.expr) -> Iterator[Target]:
    if isinstance(pattern, (ast.Tuple, ast.List)):
        for element in pattern.elts:
            yield from _targets(element)
        return
    root = pattern
    while isinstance(root, ast.Attribute):
        root = root.value
    if isinstance(root, ast.Name):
        end = pattern.end_lineno or pattern.lineno, pattern.end_col_offset or 0
        yield Target(ast.unparse(pattern), (pattern.lineno, pattern.col_offset, *end))


def _name_position(argument: ast.arg) -> tuple[int, int, int, int]:
    return argument.lineno, argument.col_offset, argument.lineno, argument.col_offset + len(argument.arg.encode())
