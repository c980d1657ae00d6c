"""The places in the source that the picture leads to, with excerpts for where there is no editor to open."""

from __future__ import annotations

import os
from typing import Any

from gradpath.check.reports import Place, Reader, display_path
from gradpath_rules.span import Span

_CONTEXT = 2
_LONGEST_LINE = 200


class Places:
    def __init__(self, read: Reader, in_editor: bool) -> None:
        self._read = read
        self._in_editor = in_editor
        self._numbers: dict[Span, int] = {}

    def number(self, span: Span) -> int:
        return self._numbers.setdefault(span, len(self._numbers))

    def as_json(self) -> list[dict[str, Any]]:
        return [self._describe(span) for span in self._numbers]

    def _describe(self, span: Span) -> dict[str, Any]:
        place = Place.of(span, self._read(span.path))
        return {
            "path": place.path if self._in_editor else display_path(place.path),
            "cell": place.cell,
            "line": place.line,
            "column": place.column,
            "file": os.path.basename(place.path),
            "excerpt": [] if self._in_editor else self._excerpt(span),
        }

    def _excerpt(self, span: Span) -> list[tuple[int, str]]:
        if (source := self._read(span.path)) is None:
            return []
        cell = source.cell_of(span.line)[0]
        lines = range(max(span.line - _CONTEXT, 1), min(span.line + _CONTEXT, len(source.lines)) + 1)
        return [(source.cell_of(n)[1], source.line(n)[:_LONGEST_LINE]) for n in lines if source.cell_of(n)[0] == cell]
