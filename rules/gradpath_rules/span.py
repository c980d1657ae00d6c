"""Ranges of source text."""

from __future__ import annotations

import ast
from typing import NamedTuple


class Span(NamedTuple):
    """Positions as `ast` and code objects give them: lines from 1, columns from 0 in UTF-8 bytes."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int

    @classmethod
    def of(cls, path: str, node: ast.expr | ast.stmt | ast.arg | ast.keyword) -> Span:
        return cls(path, node.lineno, node.col_offset, node.end_lineno or node.lineno, node.end_col_offset or 0)

    @property
    def start(self) -> tuple[int, int]:
        return self.line, self.column

    @property
    def end(self) -> tuple[int, int]:
        return self.end_line, self.end_column

    @property
    def at_start(self) -> Span:
        """The empty span where this one starts."""
        return self.up_to(self)

    @property
    def at_end(self) -> Span:
        """The empty span where this one ends."""
        return Span(self.path, *self.end, *self.end)

    def contains(self, other: Span) -> bool:
        return self.path == other.path and self.start <= other.start and other.end <= self.end

    def through(self, other: Span) -> Span:
        """Returns the span from the start of this one to the end of the other."""
        return Span(self.path, self.line, self.column, other.end_line, other.end_column)

    def up_to(self, other: Span) -> Span:
        """Returns the span from the start of this one to the start of the other."""
        return Span(self.path, self.line, self.column, other.line, other.column)
