"""A file's tree without its functions' bodies, each of which is parsed if it is asked for.

A model imports a few names from files many times its own size, and calls hardly any of their code.
"""

from __future__ import annotations

import ast
import hashlib
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple, TypeGuard

from gradpath.source.fragments import parse_fragment

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef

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


class Body(NamedTuple):
    first_line: int
    last_line: int
    text: str


class Outline:
    """A tree whose function bodies are found by indentation, and parsed on demand.

    Where the parser shows that to be wrong, the whole tree is used.
    """

    def __init__(self, text: str, whole: Callable[[], ast.Module]) -> None:
        """The lines of `text` end in a line feed alone."""
        self._whole = cache(whole)
        self._parsed: dict[ast.AST, list[ast.stmt]] = {}
        self.tree, kept, self._omitted = _parse_without(text, _bodies_in(text)) or (whole(), [text], {})
        self.skeleton = "\0".join(kept)
        """The text around the bodies."""
        self.bodies = sorted(self._omitted.values())

    @cached_property
    def digest(self) -> str:
        """It stands for the skeleton."""
        return hashlib.sha256(self.skeleton.encode()).hexdigest()

    @property
    def needed_whole_tree(self) -> bool:
        """Some body did not parse by itself, so the others had a say in how it was read."""
        return self._whole.cache_info().currsize > 0

    def bodies_between(self, first_line: int, last_line: int) -> range:
        """The indices of the bodies that have any of these lines."""
        start = bisect_left(self.bodies, first_line, key=lambda body: body.last_line)
        return range(start, bisect_right(self.bodies, last_line, key=lambda body: body.first_line))

    def body_of(self, function: FunctionNode) -> list[ast.stmt]:
        if function not in self._omitted:
            return function.body
        if function not in self._parsed:
            self._parsed[function] = self._parse_body(function)
        return self._parsed[function]

    def _parse_body(self, function: FunctionNode) -> list[ast.stmt]:
        omitted = self._omitted[function]
        match parse_fragment(f"if 1:\n{omitted.text}", omitted.first_line - 1):
            case [ast.If(body=body, orelse=[])]:
                return body
        recovered = (node for node in _statements(self._whole().body) if isinstance(node, FunctionNode))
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


def _parse_without(
    text: str, bodies: dict[int, re.Match[str]]
) -> tuple[ast.Module, list[str], dict[ast.AST, Body]] | None:
    """The tree with a placeholder on the last line of each of these bodies, the text between them, and the bodies."""
    kept, placeholders, omitted, position = [], [], {}, 0
    for line, function in bodies.items():
        blank = "\n" * (function["body"].count("\n") - 1)
        kept.append(text[position : function.start("body")])
        placeholders.append(f"{blank}{function['margin']} {_OMITTED}\n")
        omitted[line], position = Body(line - len(blank), line, function["body"]), function.end()
    kept.append(text[position:])
    parsed = parse_fragment("".join(map(str.__add__, kept, [*placeholders, ""])), 1)
    if not isinstance(parsed, list):
        return None
    owners = {node.body[0].lineno: node for node in _statements(parsed) if _has_placeholder(node)}
    if owners.keys() == bodies.keys():
        return ast.Module(parsed, []), kept, {owners[line]: body for line, body in omitted.items()}
    # The others only looked like functions, as an example in a docstring does.
    real = {line: function for line, function in bodies.items() if line in owners}
    return _parse_without(text, real) if len(real) < len(bodies) else None


def _has_placeholder(node: ast.AST) -> TypeGuard[FunctionNode]:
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
