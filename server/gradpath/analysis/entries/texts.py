"""What the text of a statement says, without running it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from functools import cached_property
from weakref import WeakKeyDictionary

from gradpath.analysis.python.names.bindings import bindings_of
from gradpath.index.summaries import trains
from gradpath.source import SourceFile
from gradpath.source.fragments import first_line_of
from gradpath.source.lexical import bare_code

Text = tuple[str, ...]

_CALLED_BACKWARDS = re.compile(r"\((\w+)")
"""A called name in reversed text. A pattern that starts with a literal is searched for many times faster."""


class Passage:
    """The lines of one statement, with its decorators."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def code(self) -> str:
        return bare_code(self.text)

    @cached_property
    def called_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name[::-1] for name in reversed(_CALLED_BACKWARDS.findall(self.code[::-1]))))

    @cached_property
    def trains(self) -> bool:
        return trains(self.text)


_passages: WeakKeyDictionary[ast.stmt, Passage] = WeakKeyDictionary()
"""A node outlives the edits that leave its text alone, so this is worked out once for it, not at each keystroke."""


class Texts:
    """The statements of one version of a file."""

    def __init__(self, source: SourceFile) -> None:
        self._source = source
        self._bindings = bindings_of(source.tree)
        self._binding_texts: dict[str, Text] = {}
        self._by_lines: dict[tuple[int, int | None], Passage] = {}
        """The statements of one line share a passage, or a long line would be read once for each."""

    def passage(self, statement: ast.stmt) -> Passage:
        found = _passages.get(statement)
        if found is None:
            first = first_line_of(statement)
            text = "".join(self._source.lines[first - 1 : statement.end_lineno])
            found = _passages[statement] = self._by_lines.setdefault((first, statement.end_lineno), Passage(text))
        return found

    def of(self, statements: Iterable[ast.stmt]) -> Text:
        return tuple([self.passage(statement).text for statement in statements])

    def binding(self, name: str) -> Text:
        """Returns the text of the top-level statements that bind the name."""
        found = self._binding_texts.get(name)
        if found is None:
            found = self._binding_texts[name] = self.of(self._bindings.get(name, ()))
        return found

    def lines(self, statements: Iterable[ast.stmt], names: Iterable[str]) -> tuple[int, ...]:
        """Returns where the statements start, and those that bind the names."""
        bound = (each for name in sorted(names) for each in self._bindings.get(name, ()))
        return tuple(statement.lineno for statement in (*statements, *bound))
