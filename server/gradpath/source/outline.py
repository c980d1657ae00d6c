"""A file's tree without its functions' bodies, each of which is parsed if it is asked for.

A model imports a few names from files many times its own size, and calls hardly any of their code.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TypeGuard

from gradpath.source.fragments import parse_fragment

_FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef

_OMITTED = "__omitted__"
_PARAMETERS = r"\([^()]*(?:\([^()]*(?:\([^()]*\)[^()]*)*\)[^()]*)*\)"
_FUNCTION = re.compile(
    rf"^(?P<margin>[ \t]*)(?:async )?def \w+{_PARAMETERS}(?: *->[^:\n]+)?:[ \t]*(?:#.*)?\n"
    # Each line of code that is indented further, with the blank lines and comments before it.
    r"(?P<body>(?:(?:[ \t]*(?:#.*)?\n)*(?P=margin)[ \t]+[^\s#].*\n)+)",
    re.MULTILINE,
)
_LONG_QUOTES = ('"""', "'''")
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


class Outline:
    """A tree whose function bodies are found by indentation, and parsed on demand.

    Where the parser shows that to be wrong, the whole tree is used.
    """

    def __init__(self, text: str, whole: Callable[[], ast.Module]) -> None:
        """The lines of `text` end in a line feed alone."""
        self._whole = cache(whole)
        self._bodies: dict[ast.AST, list[ast.stmt]] = {}
        self.tree, self._omitted = _parse_without(text, _bodies_in(text)) or (whole(), {})

    def body_of(self, function: _FunctionNode) -> list[ast.stmt]:
        if function not in self._omitted:
            return function.body
        if function not in self._bodies:
            self._bodies[function] = self._parse_body(function)
        return self._bodies[function]

    def _parse_body(self, function: _FunctionNode) -> list[ast.stmt]:
        text = self._omitted[function]
        match parse_fragment(f"if 1:\n{text}", function.body[0].lineno - text.count("\n")):
            case [ast.If(body=body, orelse=[])]:
                return body
        recovered = (node for node in _statements(self._whole().body) if isinstance(node, _FunctionNode))
        return next((node.body for node in recovered if node.lineno == function.lineno), [])


def _bodies_in(text: str) -> dict[int, re.Match[str]]:
    """The functions whose bodies can be left out, by their last lines."""
    found, position, line = {}, 0, 0
    for function in _FUNCTION.finditer(text):
        position, line = function.end(), line + text.count("\n", position, function.end())
        body = function["body"]
        goes_on = body.endswith("\\\n") or any(body.count(quotes) % 2 for quotes in _LONG_QUOTES)
        if not goes_on:
            found[line] = function
    return found


def _parse_without(text: str, bodies: dict[int, re.Match[str]]) -> tuple[ast.Module, dict[ast.AST, str]] | None:
    """The tree without these bodies, and the text of each, on whose last line a placeholder now stands."""
    kept, position = [], 0
    for function in bodies.values():
        blank = "\n" * (function["body"].count("\n") - 1)
        kept.append(f"{text[position : function.start('body')]}{blank}{function['margin']} {_OMITTED}\n")
        position = function.end()
    parsed = parse_fragment("".join([*kept, text[position:]]), 1)
    if not isinstance(parsed, list):
        return None
    owners = {node.body[0].lineno: node for node in _statements(parsed) if _has_placeholder(node)}
    if owners.keys() == bodies.keys():
        return ast.Module(parsed, []), {owners[line]: function["body"] for line, function in bodies.items()}
    # The others only looked like functions, as an example in a docstring does.
    real = {line: function for line, function in bodies.items() if line in owners}
    return _parse_without(text, real) if len(real) < len(bodies) else None


def _has_placeholder(node: ast.AST) -> TypeGuard[_FunctionNode]:
    match node:
        case ast.FunctionDef(body=[only]) | ast.AsyncFunctionDef(body=[only]):
            return isinstance(only, ast.Expr) and getattr(only.value, "id", "") == _OMITTED
    return False


def _statements(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The statements, with all those in their blocks."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        for block in _BLOCKS:
            pending += getattr(node, block, ())
