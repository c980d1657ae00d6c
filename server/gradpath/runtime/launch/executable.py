"""A file as text that plain Python can run, with every statement in its place."""

from __future__ import annotations

import ast
import io
import warnings
from itertools import pairwise

from gradpath.source import SourceFile, ipython


def executable_text(source: SourceFile) -> tuple[str, int]:
    """Returns the text to run, and how many lines of IPython's own syntax were left out."""
    text = source.text.replace("\ufeff", "\f\f\f", 1) if source.text.startswith("\ufeff") else source.text
    lines = io.StringIO(text, newline=None).readlines()
    if source.cell_starts is None and not ipython.has_cell_markers(text):
        return "".join(lines), 0
    cells = [lines[start:stop] for start, stop in pairwise([*(source.cell_starts or (0,)), len(lines)])]
    skipped = sum(_strip_magics(cell) for cell in cells)
    return "".join(line for cell in cells for line in cell), skipped


def _strip_magics(lines: list[str]) -> int:
    """Only a line that Python rejects is a magic: `% 2` may well continue an expression."""
    if not ipython.is_python_cell("".join(lines)):
        lines[:] = "\n" * len(lines)
        return len(lines)
    skipped = 0
    while (number := _first_error("".join(lines))) and number <= len(lines):
        line = lines[number - 1]
        if (untimed := ipython.without_timer(line)) != line:
            lines[number - 1] = untimed
        elif ipython.magic_kind(line):
            lines[number - 1] = line[: len(line) - len(line.lstrip())] + "pass\n"
            skipped += 1
        else:
            break
    return skipped


def _first_error(text: str) -> int | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(text)
    except SyntaxError as error:
        return error.lineno
    return None
