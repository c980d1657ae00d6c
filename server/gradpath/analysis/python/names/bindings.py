"""Which statements bind which names in a file or a class, found without running anything."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from weakref import WeakKeyDictionary

Bindings = dict[str, list[ast.stmt]]
STAR = "*"

_known: WeakKeyDictionary[ast.AST, Bindings] = WeakKeyDictionary()


def bindings_of(owner: ast.Module | ast.ClassDef) -> Bindings:
    found = _known.get(owner)
    if found is None:
        found = _known[owner] = {}
        for statement in flattened(owner.body):
            for name in _bound_by(statement):
                found.setdefault(name, []).append(statement)
    return found


def flattened(statements: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements and those in their blocks, but not those inside definitions."""
    pending = list(statements)[::-1]  # Not recursion, in which a long `elif` chain would take quadratic time.
    while pending:
        yield (statement := pending.pop())
        if isinstance(statement, (ast.If, ast.For, ast.While)):
            pending += reversed(statement.body + statement.orelse)
        elif isinstance(statement, ast.With):
            pending += reversed(statement.body)
        elif isinstance(statement, ast.Try):
            handled = [inner for handler in statement.handlers for inner in handler.body]
            pending += reversed(statement.body + handled + statement.orelse + statement.finalbody)


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _bound_by(statement: ast.stmt) -> Iterable[str]:
    if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        return (statement.name,)
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        return map(bound_name, statement.names)
    if isinstance(statement, ast.Assign):
        return [name for target in statement.targets for name in _names_in(target)]
    if isinstance(statement, (ast.AnnAssign, ast.AugAssign, ast.For)):
        return _names_in(statement.target)
    return ()


def _names_in(target: ast.expr) -> list[str]:
    if isinstance(target, (ast.Tuple, ast.List)):
        return [name for inner in target.elts for name in _names_in(inner)]
    return [target.id] if isinstance(target, ast.Name) else []


def leaves_early(statements: list[ast.stmt]) -> bool:
    return any(isinstance(each, (ast.Return, ast.Break, ast.Continue)) for each in flattened(statements))
