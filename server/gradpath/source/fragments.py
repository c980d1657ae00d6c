"""Parsing a piece of a file so that its nodes carry their positions in the whole."""

from __future__ import annotations

import ast
import re
import warnings
from contextlib import suppress
from typing import NamedTuple

from gradpath.source.lines import byte_length

MOST_PROBLEMS = 2_000

_MOST_INTERRUPTIONS = 5
_LINE_REFERENCE = re.compile(r" \(detected at line \d+\)| on line \d+")


class BeyondRecoveryError(Exception):
    """There are more than `MOST_PROBLEMS` syntax errors. Such text is not Python, and each costs several parses."""


class Unparsed(ast.stmt):
    """A statement that could not be recovered. It may have done anything with the names in it."""

    _fields = ("names",)

    def __init__(self, names: frozenset[str] = frozenset()) -> None:
        self.names = names


class SyntaxProblem(NamedTuple):
    line: int
    column: int
    """The column, in UTF-8 bytes."""
    message: str


def parse_fragment(text: str, first_line: int) -> list[ast.stmt] | SyntaxProblem:
    """Parse text that starts on `first_line`, which is below 1 when scaffolding precedes the file's first line."""
    shift = first_line - 1
    # Blank lines are far cheaper than renumbering nodes, unless the fragment is tiny beside its offset.
    padding = shift if 0 < shift < 20 * len(text) else 0
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = _parse("\n" * padding + text)
    except SyntaxError as error:
        return _problem(error, text, padding, shift)
    except (RecursionError, MemoryError):
        return SyntaxProblem(first_line, 0, "too deeply nested for Python's parser")
    except ValueError as error:
        return SyntaxProblem(first_line, 0, str(error))
    if shift != padding:
        ast.increment_lineno(tree, shift)
    return tree.body


def first_line_of(statement: ast.stmt) -> int:
    """The statement's first line, counting its decorators."""
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))


def _parse(text: str) -> ast.Module:
    """The text's tree.

    CPython 3.11 counts the depth of all threads' parses in one place, and fails one that another interrupts.
    """
    for _ in range(_MOST_INTERRUPTIONS):
        with suppress(SystemError):
            return ast.parse(text)
    return ast.parse(text)


def _problem(error: SyntaxError, text: str, padding: int, shift: int) -> SyntaxProblem:
    lines = text.split("\n")
    index = min(max((error.lineno or 1) - padding - 1, 0), len(lines) - 1)
    column = byte_length(lines[index][: max((error.offset or 1) - 1, 0)])
    return SyntaxProblem(index + 1 + shift, column, _LINE_REFERENCE.sub("", error.msg))
