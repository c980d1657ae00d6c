"""Finding a place of an older text in the present one."""

from __future__ import annotations

import difflib
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from gradpath.check import Place
from gradpath.source.file import Content
from gradpath.source.lines import common_length, split_lines

_MOST_COMPARED_LINES = 1_000
"""difflib is slow on more, and this runs on the protocol loop."""


def moved(place: Place, old: Content, new: Content) -> Place | None:
    """The place in the new text, or None if its own text was edited."""
    if old == new:
        return place
    if isinstance(old, str) or isinstance(new, str):
        return _edit(old, new).moved(place) if isinstance(old, str) and isinstance(new, str) else None
    index = (place.cell or 1) - 1
    if index >= len(old):
        return None
    if len(old) == len(new) and sum(one != other for one, other in zip(old, new, strict=True)) == 1:
        return moved(place, old[index], new[index])
    same = [number for number, cell in enumerate(new) if cell == old[index]]
    return place._replace(cell=min(same, key=lambda number: abs(number - index)) + 1) if same else None


class _Block(NamedTuple):
    """A run of lines that has stayed or changed as one, by offsets into the two texts."""

    start: int
    stop: int
    new_start: int
    new_stop: int


class _Edit:
    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = old, new
        old_lines, self._lines = split_lines(old), split_lines(new)
        self._old_starts = list(accumulate(map(len, old_lines), initial=0))
        self._starts = list(accumulate(map(len, self._lines), initial=0))
        self._blocks = [
            _Block(self._old_starts[start], self._old_starts[stop], self._starts[new_start], self._starts[new_stop])
            for start, stop, new_start, new_stop in _aligned(old_lines, self._lines)
        ]

    def moved(self, place: Place) -> Place | None:
        if place.end_line >= len(self._old_starts):
            return None
        start = self._old_starts[place.line - 1] + place.column - 1
        text = self._old[start : self._old_starts[place.end_line - 1] + place.end_column - 1]
        found = next((each for each in self._candidates(start, text) if self._new.startswith(text, each)), None)
        if found is None or not self._lines:
            return None
        (line, column, first), (end_line, end_column, last) = self._point(found), self._point(found + len(text))
        return Place(place.path, place.cell, line, column, end_line, end_column, first, last)

    def _candidates(self, start: int, text: str) -> Iterator[int]:
        """Yields where the text may be now: after the same beginning, before the same end, or alone in its block."""
        for block in self._blocks:
            if block.start <= start < block.stop:
                before, after = self._old[block.start : start], self._old[start : block.stop]
                new = self._new[block.new_start : block.new_stop]
                if new.startswith(before):
                    yield block.new_start + len(before)
                if new.endswith(after):
                    yield block.new_stop - len(after)
                if new.count(text) == (before + after).count(text) == 1:
                    yield block.new_start + new.index(text)

    def _point(self, offset: int) -> tuple[int, int, str]:
        line = min(bisect_right(self._starts, offset), len(self._lines))
        return line, offset - self._starts[line - 1] + 1, self._lines[line - 1].rstrip("\r\n")


_edit = lru_cache(maxsize=4)(_Edit)


def _aligned(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int, int]]:
    head = common_length(old, new)
    tail = common_length(old[head:][::-1], new[head:][::-1])
    stop, new_stop = len(old) - tail, len(new) - tail
    yield 0, head, 0, head
    if max(stop, new_stop) - head > _MOST_COMPARED_LINES:
        yield head, stop, head, new_stop
    else:
        for _, a, b, c, d in difflib.SequenceMatcher(None, old[head:stop], new[head:new_stop]).get_opcodes():
            yield head + a, head + b, head + c, head + d
    yield stop, len(old), new_stop, len(new)
