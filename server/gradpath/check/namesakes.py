"""Findings about a tensor's method, where the project has a method of the same name."""

from __future__ import annotations

import ast
from dataclasses import replace

from gradpath.index import Index
from gradpath_rules.diagnostic import Diagnostic, Safety, Severity


def with_namesakes_as_hints(diagnostics: list[Diagnostic], index: Index) -> list[Diagnostic]:
    """The receiver may be one of the project's objects, whose own `detach` or `permute` works in place."""

    def judged(diagnostic: Diagnostic) -> Diagnostic:
        method = diagnostic.assumed_method
        if not method or diagnostic.severity is Severity.HINT or not (owner := _owner_of(method, index)):
            return diagnostic
        return replace(
            diagnostic,
            severity=Severity.HINT,
            message=f"{diagnostic.message} (unless this is `{owner}.{method}`)",
            fixes=tuple(replace(fix, safety=Safety.MANUAL) for fix in diagnostic.fixes),
        )

    return list(map(judged, diagnostics))


def _owner_of(method: str, index: Index) -> str | None:
    """Returns a class whose method of this name gives no result."""
    for owner in index.with_method(method):
        functions = (each for each in owner.node.body if isinstance(each, ast.FunctionDef) and each.name == method)
        nodes = (node for each in functions for statement in owner.source.body_of(each) for node in ast.walk(statement))
        if not any(isinstance(node, ast.Return) and node.value for node in nodes):
            return owner.node.name
    return None
