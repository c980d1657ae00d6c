"""A file as fixes see it, and the edits that they make to it."""

from __future__ import annotations

import ast
import io
from functools import cached_property
from typing import NamedTuple

from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, Parsed

Position = tuple[int, int]


class TextEdit(NamedTuple):
    span: Span
    text: str


class Unfixable(Exception):
    """The code is laid out in a way that this fix cannot rewrite."""


class ParserMissing(Unfixable):
    """libcst, or its native parser, is not available for this interpreter."""


class Document:
    def __init__(self, path: str, parsed: Parsed) -> None:
        self.path = path
        self._parsed = parsed
        self.code = Code(lambda _: parsed)

    @cached_property
    def lines(self) -> list[str]:
        return io.StringIO(self._parsed.text, newline="").readlines()

    def line(self, number: int) -> str:
        """The text of a line, without its ending."""
        return self.lines[number - 1].rstrip("\r\n") if 0 < number <= len(self.lines) else ""

    def line_end(self, number: int) -> Position:
        return number, len(_encode(self.line(number)))

    def indentation(self, number: int) -> str:
        line = self.line(number)
        return line[: len(line) - len(line.lstrip(" \t\f"))].rpartition("\f")[2]

    def newline(self, number: int) -> str:
        """The line ending in use at this line."""
        endings = (line[len(line.rstrip("\r\n")) :] for line in reversed(self.lines[max(number - 2, 0) : number]))
        return next(filter(None, endings), "\n")

    def between(self, start: Position, end: Position) -> str:
        lines = [_encode(line) for line in self.lines[start[0] - 1 : end[0]]]
        if len(lines) > end[0] - start[0]:
            lines[-1] = lines[-1][: end[1]]
        return b"".join(lines)[start[1] :].decode(errors="surrogatepass")

    def text(self, span: Span) -> str:
        return self.between(span.start, span.end)

    def before(self, span: Span) -> str:
        """The text that precedes the span on its first line."""
        return self.between((span.line, 0), span.start)

    def after(self, span: Span) -> str:
        """The text that follows the span on its last line."""
        return self.between(span.end, self.line_end(span.end_line))

    def span(self, node: ast.expr | ast.stmt) -> Span:
        """The node's span, with any decorators."""
        span = Span.of(self.path, node)
        if decorators := getattr(node, "decorator_list", None):
            return span._replace(line=decorators[0].lineno)
        return span

    def edit(self, start: Position, end: Position, text: str) -> TextEdit:
        return TextEdit(Span(self.path, *start, *end), text)


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
