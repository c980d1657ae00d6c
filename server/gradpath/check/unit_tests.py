"""Findings in unit tests, which cut, freeze and misuse on purpose, and fail by themselves if that goes wrong."""

from __future__ import annotations

import ast
import os
from dataclasses import replace

from gradpath.source import SourceFile
from gradpath.source.lexical import without_comments
from gradpath_rules import guesses
from gradpath_rules.diagnostic import Diagnostic, Severity


def with_tests_as_hints(diagnostics: list[Diagnostic], source: SourceFile) -> list[Diagnostic]:
    """A fault that a test finds in the code that it tests stays as it is."""
    if not diagnostics or not _is_test_module(source):
        return diagnostics
    return [
        replace(each, severity=Severity.HINT, message=f"{each.message} (in a unit test)")
        if each.severity is not Severity.HINT and each.span.path == source.path
        else each
        for each in diagnostics
    ]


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
    return "__main__" in code and "unittest" not in code and "pytest" not in code
