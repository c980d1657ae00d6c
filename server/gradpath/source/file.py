"""One version of one file: its text and its syntax tree."""

from __future__ import annotations

import ast
import io
import re
from bisect import bisect_right
from functools import cached_property, partial
from itertools import accumulate
from typing import NamedTuple

from gradpath.source import ipython, prompts
from gradpath.source.fragments import MOST_PROBLEMS, BeyondRecoveryError, SyntaxProblem
from gradpath.source.lines import split_lines
from gradpath.source.outline import FunctionNode, Outline
from gradpath.source.parsing import Piece, parse_range, reparse

Content = str | tuple[str, ...]
"""A script's text, or the text of each of a notebook's cells. Cells that are not Python code are empty."""

_STAR_IMPORT = re.compile(r"import[\s\\]*\*")
_STRAY_BYTE = re.compile("[\ud800-\udfff]")


class _Syntax(NamedTuple):
    lines: list[str]
    """The file's lines as the parser saw them."""
    pieces: list[Piece]


_GIVEN_UP = _Syntax([], [])


class SourceFile:
    """A script, or a notebook as the concatenation of its cells. It never changes, and is parsed on demand."""

    def __init__(self, path: str, content: Content, previous: SourceFile | None = None) -> None:
        """Top-level statements that have neither changed nor moved since `previous` keep their very nodes."""
        self.path = path
        self.content = content
        self.cell_starts: tuple[int, ...] | None = None
        """The number of lines before each cell of a notebook."""
        if isinstance(content, str):
            self.text = content
        else:
            cells = list(map(_ended, content))
            self.text = "".join(cells)
            self.cell_starts = tuple(accumulate((len(split_lines(cell)) for cell in cells), initial=0))[:-1]
        self._mentions: dict[str, bool] = {}
        self._syntax: _Syntax | None = None
        self._last_parsed: SourceFile | None = previous and (previous if previous._syntax else previous._last_parsed)

    @classmethod
    def parse(cls, path: str, text: Content, previous: SourceFile | None = None) -> SourceFile:
        """A file that is parsed at once, and so on the calling thread."""
        source = cls(path, text, previous)
        source._parsed()
        return source

    @cached_property
    def tree(self) -> ast.Module:
        return ast.Module([node for piece in self._parsed().pieces for node in piece.body], [])

    @cached_property
    def outline(self) -> Outline:
        """The file's outline, which is enough where it is only imported.

        It holds no reference back, so both are freed without the collector.
        """
        return Outline("".join(_python_lines(self.text)), partial(_whole_tree, self.path, self.content))

    @property
    def declarations(self) -> ast.Module:
        """The outline's tree, which has no function bodies: ask `body_of` for those."""
        return self.outline.tree

    @property
    def declared_length(self) -> int:
        """In characters outside function bodies."""
        return len(self.outline.skeleton)

    def body_of(self, function: FunctionNode) -> list[ast.stmt]:
        return self.outline.body_of(function)

    @cached_property
    def has_star_import(self) -> bool:
        return _STAR_IMPORT.search(self.text) is not None

    def mentions(self, word: str) -> bool:
        if word not in self._mentions:
            self._mentions[word] = word in self.text
        return self._mentions[word]

    @cached_property
    def syntax_errors(self) -> list[SyntaxProblem]:
        return [problem for piece in self._parsed().pieces for problem in piece.problems]

    @property
    def is_beyond_recovery(self) -> bool:
        """Whether there are too many syntax errors to go on. The tree is then empty."""
        return self._parsed() is _GIVEN_UP

    @cached_property
    def displayed(self) -> frozenset[int]:
        """The lines of the expression statements whose value a cell or a prompt displays."""
        echoed = prompts.echoed_lines(self.tree.body, self.line) if prompts.may_have_prompts(self.text) else frozenset()
        if not self._is_interactive:
            return echoed
        lines = self._parsed().lines
        stops = ipython.marker_lines(lines) if self.cell_starts is None else [*self.cell_starts[1:], len(lines)]
        return echoed | ipython.displayed_lines(self.tree.body, stops)

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    def line(self, number: int) -> str:
        """The line without its ending, or nothing if the file has no such line."""
        return self.lines[number - 1].rstrip("\r\n") if 0 < number <= len(self.lines) else ""

    def passage(self, first: int, last: int) -> str:
        """These lines and those between, as far as the file has them."""
        return "".join(self.lines[first - 1 : last])

    def cell_of(self, line: int) -> tuple[int | None, int]:
        """The index of the line's cell (None in a script), and the line's number there."""
        if not self.cell_starts:
            return None, line
        cell = max(bisect_right(self.cell_starts, line - 1) - 1, 0)
        return cell, line - self.cell_starts[cell]

    @cached_property
    def _is_interactive(self) -> bool:
        return self.cell_starts is not None or ipython.has_cell_markers(self.text)

    def _parsed(self) -> _Syntax:
        if self._syntax is None:
            parse = self._parse_script if self.cell_starts is None else self._parse_cells
            previous = self._last_parsed
            try:
                syntax = parse(None if previous is None or previous.is_beyond_recovery else previous)
            except BeyondRecoveryError:
                syntax = _GIVEN_UP
            is_sound_enough = sum(len(piece.problems) for piece in syntax.pieces) <= MOST_PROBLEMS
            self._syntax, self._last_parsed = syntax if is_sound_enough else _GIVEN_UP, None
        return self._syntax

    def _parse_script(self, previous: SourceFile | None) -> _Syntax:
        lines, is_interactive = _python_lines(self.text), self._is_interactive
        if previous and previous.cell_starts is None and previous._is_interactive == is_interactive:
            return _Syntax(lines, reparse(lines, *previous._parsed(), is_interactive))
        return _Syntax(lines, parse_range(lines, 0, len(lines), is_interactive))

    def _parse_cells(self, previous: SourceFile | None) -> _Syntax:
        known: dict[tuple[int, str], list[Piece]] = {}
        if previous and previous.cell_starts:
            for piece in previous._parsed().pieces:
                cell = bisect_right(previous.cell_starts, piece.start) - 1
                known.setdefault((previous.cell_starts[cell], previous.content[cell]), []).append(piece)
        lines: list[str] = []
        pieces: list[Piece] = []
        for text in self.content:
            start = len(lines)
            lines += _python_lines(_ended(text))
            if text and ipython.is_python_cell(text):
                pieces += known.get((start, text)) or parse_range(lines, start, len(lines), interactive=True)
        return _Syntax(lines, pieces)


def _whole_tree(path: str, content: Content) -> ast.Module:
    return SourceFile(path, content).tree


def _ended(cell: str) -> str:
    """The cell with a line end of its own, so that even the position after its last one lies inside it."""
    return cell + ("\r\n" if cell.endswith("\r") else "\n")


def _python_lines(text: str) -> list[str]:
    """The lines as the parser should see them, in the same columns."""
    if text.startswith("\ufeff"):
        text = "\f\f\f" + text[1:]  # As many bytes as the mark, and no indentation.
    if not text.isascii():
        text = _STRAY_BYTE.sub("\u4e00", text)  # A letter of as many bytes, which the parser accepts.
    lines = io.StringIO(text, newline=None).readlines()
    return prompts.without_prompts(lines) if prompts.may_have_prompts(text) else lines
