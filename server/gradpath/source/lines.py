"""Lines and columns as Python counts them."""

from __future__ import annotations

import io
from collections.abc import Sequence


def split_lines(text: str) -> list[str]:
    """The lines with their endings. Unlike `str.splitlines`, this does not break at form feeds or U+2028."""
    return io.StringIO(text, newline="").readlines()


def byte_length(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))


def text_before(line: str, byte_column: int) -> str:
    """The part of the line that precedes a column given in UTF-8 bytes."""
    if line.isascii():
        return line[:byte_column]
    count = 0
    for index, character in enumerate(line):
        if count >= byte_column:
            return line[:index]
        count += byte_length(character)
    return line


def common_length(first: Sequence[str], second: Sequence[str]) -> int:
    """The number of lines, or characters, that two sequences start with alike."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(first), len(second)))
