"""The parts of a file that are analysed, and cached, one by one."""

from __future__ import annotations

import ast

from gradpath.analysis.entries.texts import Texts
from gradpath.analysis.python.names.bindings import flattened
from gradpath.source import SourceFile
from gradpath_rules.flow.graph import TOP_LEVEL

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef

PASTED_METHODS = "self"
"""The name of the unit of all the free functions that take `self`, which they share."""
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Unit:
    """One definition, the loose statements, or the pasted methods."""

    def __init__(self, name: str, statements: tuple[ast.stmt, ...]) -> None:
        self.name = name
        self.statements = statements
        self.definitions = {node: f"{name}.{node.name}" for each in statements for node in _functions_in(each)}
        """Its functions and methods, each under a name that survives an edit."""

    @property
    def is_class(self) -> bool:
        return bool(self.statements) and isinstance(self.statements[0], ast.ClassDef)


def _functions_in(statement: ast.stmt) -> list[FunctionNode]:
    if isinstance(statement, ast.ClassDef):
        return [each for inner in statement.body for each in _functions_in(inner)]
    return [statement] if isinstance(statement, FunctionNode) else []


def units_of(source: SourceFile, texts: Texts) -> list[Unit]:
    """The top level comes first, functions before classes, and callers before what they call."""
    defined = [statement for statement in flattened(source.tree.body) if isinstance(statement, DEFINITIONS)]
    functions = [each for each in defined if not isinstance(each, ast.ClassDef)]
    pasted = tuple(filter(_takes_self, functions))
    return [
        Unit(TOP_LEVEL, tuple(statement for statement in source.tree.body if not isinstance(statement, DEFINITIONS))),
        *(Unit(each.name, (each,)) for each in _callers_first(functions, texts) if not _takes_self(each)),
        *([Unit(PASTED_METHODS, pasted)] if pasted else []),
        *(Unit(each.name, (each,)) for each in reversed(defined) if isinstance(each, ast.ClassDef)),
    ]


def _takes_self(function: FunctionNode) -> bool:
    return bool(function.args.args) and function.args.args[0].arg == "self"


def _callers_first(functions: list[FunctionNode], texts: Texts) -> list[FunctionNode]:
    named = {function.name: function for function in functions}
    visited: set[FunctionNode] = set()
    order: list[FunctionNode] = []

    def visit(function: FunctionNode) -> None:
        visited.add(function)
        for name in texts.passage(function).called_names:
            if name in named and named[name] not in visited:
                visit(named[name])
        order.append(function)

    for function in functions:
        if function not in visited:
            visit(function)
    return order[::-1]
