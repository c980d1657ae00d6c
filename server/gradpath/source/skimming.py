"""Reading an imported file in part, so that a result outlives an edit to the parts that it never saw."""

from __future__ import annotations

import ast
from typing import NamedTuple

from gradpath.source.file import SourceFile
from gradpath.source.outline import FunctionNode


class Footprint(NamedTuple):
    """The parts of a file that were read. It holds no line numbers, which an edit elsewhere would shift."""

    words: tuple[str, ...]
    """Those that the text was searched for."""
    bodies: tuple[int, ...] | None
    """The function bodies, by their order in the outline. None if not even the outline was read."""

    def view_of(self, source: SourceFile) -> str:
        """What the same reading sees of this version. Two versions with one view give one result."""
        answers = repr((source.has_star_import, [source.mentions(word) for word in self.words]))
        if self.bodies is None:
            return answers
        outline = source.outline
        bodies = (outline.bodies[each].text for each in self.bodies if each < len(outline.bodies))
        return "\0".join((answers, repr(sorted(source.displayed)), outline.digest, *bodies))


class Skim:
    """A file that notes what is read of it. It offers no other way to the text, so nothing is read unnoticed."""

    def __init__(self, source: SourceFile) -> None:
        self.path = source.path
        self.has_star_import = source.has_star_import
        self._source = source
        self._words: set[str] = set()
        self._ranges: set[tuple[int, int]] = set()
        self._saw_outline = self._saw_all = False

    def footprint(self) -> Footprint | None:
        """None if the result may rest on any of the text."""
        if not (self._saw_outline or self._saw_all or self._ranges):
            return Footprint(tuple(sorted(self._words)), None)
        outline = self._source.outline
        if self._saw_all or outline.needed_whole_tree:
            return None
        bodies = {index for first, last in self._ranges for index in outline.bodies_between(first, last)}
        words = (word for word in self._words if word not in outline.skeleton)
        return Footprint(tuple(sorted(words)), tuple(sorted(bodies)))

    @property
    def declarations(self) -> ast.Module:
        self._saw_outline = True
        return self._source.declarations

    @property
    def declared_length(self) -> int:
        self._saw_outline = True
        return self._source.declared_length

    @property
    def displayed(self) -> frozenset[int]:
        self._saw_outline = True
        return self._source.displayed

    @property
    def lines(self) -> list[str]:
        self._saw_all = True
        return self._source.lines

    def mentions(self, word: str) -> bool:
        self._words.add(word)
        return self._source.mentions(word)

    def body_of(self, function: FunctionNode) -> list[ast.stmt]:
        self._ranges.add((function.lineno, function.end_lineno or function.lineno))
        return self._source.body_of(function)

    def passage(self, first: int, last: int) -> str:
        self._ranges.add((first, last))
        return self._source.passage(first, last)

    def line(self, number: int) -> str:
        self._ranges.add((number, number))
        return self._source.line(number)


Readable = SourceFile | Skim
"""A file that the analysis may have reached by an import."""


def lines_of(node: ast.stmt | ast.expr, source: Readable) -> str:
    """The whole lines on which the node stands."""
    return source.passage(node.lineno, node.end_lineno or node.lineno)
