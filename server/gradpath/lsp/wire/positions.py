"""Positions in the units that the client chose: UTF-16 in VS Code, UTF-8 in Neovim."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from lsprotocol import types

from gradpath.check import Place

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Positions:
    def __init__(self, encoding: str | None) -> None:
        self._codec, self._unit = _CODECS[encoding or "utf-16"]

    def width(self, text: str) -> int:
        return len(text.encode(self._codec, "surrogatepass")) // self._unit

    def column(self, line: str, character: int) -> int:
        """The number of the line's characters that precede the client's column. One past the end means the end."""
        line = line.rstrip("\r\n")
        return min(bisect_left(list(accumulate(map(self.width, line), initial=0)), character), len(line))

    def offset(self, lines: Sequence[str], position: types.Position) -> int:
        """The position as an index into the joined lines."""
        line = lines[position.line] if position.line < len(lines) else ""
        return sum(map(len, lines[: position.line])) + self.column(line, position.character)

    def range(self, place: Place) -> types.Range:
        return types.Range(
            types.Position(place.line - 1, self.width(place.first_text[: place.column - 1])),
            types.Position(place.end_line - 1, self.width(place.last_text[: place.end_column - 1])),
        )
