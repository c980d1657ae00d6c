"""Sparing the parser the methods that an edit has left alone, since a model file is often one long class.

They are replaced by stubs for the parse, and their old nodes are then put in the stubs' places.
"""

from __future__ import annotations

import ast
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import zip_longest

from gradpath.source.fragments import SyntaxProblem, first_line_of

_STUB_NAME = "__untouched__"
_SPANS_LINES = ('"""', "'''", "\\")


def may_change_strings(lines: Iterable[str]) -> bool:
    """Returns whether adding or removing these lines could turn the code after them into a string, or the reverse."""
    return any(mark in line for line in lines for mark in _SPANS_LINES)


def untouched_methods(
    cls: ast.ClassDef, lines: Sequence[str], rebuilt: Container[ast.stmt], changed: range
) -> Iterator[ast.FunctionDef]:
    """The class's sound methods that no changed line is part of, or could have joined."""
    for member, following in zip_longest(cls.body, cls.body[1:]):
        if not isinstance(member, ast.FunctionDef) or member in rebuilt or "\\" in lines[(member.end_lineno or 0) - 1]:
            continue
        # Up to the next member's first line, which shows where this one ends.
        first, last = _start(member), _start(following) if following else len(lines)
        is_touched = first < changed.stop and changed.start <= last
        margin = _margin(member, lines)
        ends_plainly = not following or lines[last].startswith((f"{margin}def ", f"{margin}@"))
        if ends_plainly and not is_touched:
            yield member


def with_stubs(lines: Sequence[str], methods: Iterable[ast.FunctionDef]) -> list[str]:
    """The lines with a stub for each method.

    Decorators stay, since a broken line before them may take them for its own.
    """
    stubbed = list(lines)
    for method in methods:
        start, stop = method.lineno - 1, method.end_lineno or method.lineno
        stubbed[start:stop] = [f"{_margin(method, lines)}def {_STUB_NAME}(): pass\n", *["\n"] * (stop - start - 1)]
    return stubbed


def restore(nodes: Iterable[ast.stmt], problems: Iterable[SyntaxProblem], methods: Iterable[ast.FunctionDef]) -> bool:
    """Put the methods back into these new nodes.

    The result is False if a stub has become anything but the same sound method.
    """
    missing = {method.lineno: method for method in methods}
    if any(problem.line in missing for problem in problems):
        return False
    for cls in (node for node in nodes if isinstance(node, ast.ClassDef)):
        for index, member in enumerate(cls.body):
            if member.lineno in missing and _stands_for(member, missing[member.lineno]):
                method = cls.body[index] = missing.pop(member.lineno)
                if cls.end_lineno == member.end_lineno:
                    cls.end_lineno, cls.end_col_offset = method.end_lineno, method.end_col_offset
    return not missing


def _stands_for(node: ast.stmt, method: ast.FunctionDef) -> bool:
    is_stub = isinstance(node, ast.FunctionDef) and node.name == _STUB_NAME and node.end_lineno == node.lineno
    return is_stub and _start(node) == _start(method)


def _start(member: ast.stmt) -> int:
    """The first line, as an index into the file's lines."""
    return first_line_of(member) - 1


def _margin(method: ast.FunctionDef, lines: Sequence[str]) -> str:
    return lines[method.lineno - 1][: method.col_offset]
