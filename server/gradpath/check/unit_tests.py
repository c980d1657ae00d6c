"""Findings in unit tests, which cut, freeze and misuse on purpose, and fail by themselves if that goes wrong."""

from __future__ import annotations

import ast
import os
from dataclasses import replace

from gradpath.source import SourceFile
from gradpath.source.lexical import without_comments
from gradpath_rules import guesses
from gradpath_rules.diagnostic import Diagnostic, Severity
from gradpath_rules.span import Span

_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


def with_tests_as_hints(diagnostics: list[Diagnostic], source: SourceFile) -> list[Diagnostic]:
    """A fault in the tested code stays as it is, and so does one that the file reaches when it is run."""
    if not diagnostics or not _is_test_module(source):
        return diagnostics
    definitions = [Span.of(source.path, each) for each in source.tree.body if isinstance(each, _DEFINITIONS)]

    def judged(diagnostic: Diagnostic) -> Diagnostic:
        entry = (*diagnostic.calls, diagnostic.span)[0]
        is_in_test = diagnostic.span.path == source.path and any(each.contains(entry) for each in definitions)
        if diagnostic.severity is Severity.HINT or not is_in_test:
            return diagnostic
        return replace(diagnostic, severity=Severity.HINT, message=f"{diagnostic.message} (in a unit test)")

    return list(map(judged, diagnostics))


def _is_test_module(source: SourceFile) -> bool:
    """Only a test runner calls its tests. An evaluation script is named alike, but calls its own."""
    if not guesses.TEST_FILE.search(os.path.basename(source.path)):
        return False
    scopes = (each.body if isinstance(each, ast.ClassDef) else [each] for each in source.tree.body)
    names = {each.name for scope in scopes for each in scope if isinstance(each, ast.FunctionDef)}
    code = without_comments(source.text)
    tests = [name for name in names if guesses.TEST_FUNCTION.match(name)]
    return any(code.count(f"{name}(") == code.count(f"def {name}(") for name in tests) and not _is_script(code)


def _is_script(code: str) -> bool:
    has_runner = "unittest" in code or "pytest" in code
    return not has_runner and ("__main__" in code or "assert" not in code)
