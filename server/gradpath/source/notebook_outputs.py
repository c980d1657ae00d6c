"""Passing over a notebook's outputs, which are never read and may be a thousand times the size of its code.

Nothing is parsed here. Their brackets are emptied on the way from the disk, and `json` reads what is left.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO

_CHUNK = 1 << 16
_LONGEST_KEY = 64
# No string holds this, since its quote would be escaped.
_KEY = re.compile(rb'"(?:outputs|attachments|widgets)"\s{0,16}:\s{0,16}[\[{]')
_UP_TO_A_BRACKET = re.compile(rb'[^"\[\]{}]*(?:"[^"]*"[^"\[\]{}]*)*')


def without_outputs(file: BinaryIO) -> Iterator[bytes]:
    """The JSON with only the line feeds of its outputs, so that an error in it names the right line."""
    for piece, is_output in _pieces(file):
        yield b"\n" * piece.count(b"\n") if is_output else piece


def with_outputs(emptied: bytes, original: bytes) -> bytes:
    """A changed result of `without_outputs`, with the outputs of the original back in their places."""
    stretches = _stretches(emptied)
    stretches[1::2] = _stretches(original)[1::2]
    return b"".join(stretches)


def _stretches(data: bytes) -> list[memoryview]:
    """The data, cut so that every second stretch is what lies between the brackets of some outputs."""
    cuts, position, was_output = [0], 0, False
    for piece, is_output in _pieces(io.BytesIO(data)):
        if is_output != was_output:
            cuts.append(position)
        position, was_output = position + len(piece), is_output
    return [memoryview(data)[start:stop] for start, stop in pairwise([*cuts, position])]


def _pieces(file: BinaryIO) -> Iterator[tuple[bytes, bool]]:
    """Yields all the bytes in order, each piece with whether it is output."""
    rest, depth, is_in_string = b"", 0, False
    while chunk := file.read(_CHUNK):
        data, position = rest + chunk, 0
        plain = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")  # Each quote now starts or ends a string.
        stop = len(plain) - plain.endswith(b"\\")
        while position < stop:
            if depth:
                end, depth, is_in_string = _closing(plain, position, stop, depth, is_in_string)
                yield data[position:end], True
            elif key := _KEY.search(data, position):
                end, depth = key.end(), 1
                yield data[position:end], False
            else:
                end = stop = max(len(data) - _LONGEST_KEY, position)  # The next chunk may complete a key.
                yield data[position:end], False
            position = end
        rest = data[position:]
    yield rest, depth > 0


def _closing(plain: bytes, position: int, stop: int, depth: int, is_in_string: bool) -> tuple[int, int, bool]:
    """The place of the bracket that brings the depth to zero, or else `stop`, with the state there."""
    if is_in_string and not (position := plain.find(b'"', position) + 1):
        return stop, depth, True
    while (match := _UP_TO_A_BRACKET.match(plain, position)) and (position := match.end()) < len(plain):
        if plain[position] == ord('"'):
            return stop, depth, True
        depth += 1 if plain[position] in b"[{" else -1
        if not depth:
            return position, 0, False
        position += 1
    return stop, depth, False
