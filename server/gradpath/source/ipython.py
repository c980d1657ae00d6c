"""IPython's additions to Python: magics, shell lines, `# %%` cells, and displaying a cell's last expression."""

from __future__ import annotations

import ast
import re
from bisect import bisect_left
from collections.abc import Sequence
from enum import Enum, auto

_CELL_MARKER = re.compile(r"#\s*(?:%%|In\s*\[[\d ]*\]|<codecell>|COMMAND -{5})")
_CELL_MAGIC = re.compile(r"(?:\s*#.*\n)*\s*%%(\w+)")
_PYTHON_CELL_MAGICS = frozenset({"time", "timeit", "capture", "prun", "debug", "memit", "px", "wandb"})
_TIMED = re.compile(r"^(\s*)%time(?=\s)")
_RUNS_CODE = re.compile(r"\s*(?:%(?:time|timeit|prun|lprun|mprun|memit|debug|run|store)\b|\w[\w.,\s]*=\s*[!%])")
_COMMAND = re.compile(r"\s*(?:[!%?]|[\w.*]+\?{1,2}$|(?:pip|conda|cd|ls|cat|cp|mv|rm|mkdir|env|matplotlib|load_ext)\s)")


class Magic(Enum):
    COMMAND = auto()
    """A line that leaves the program's values alone: `!pip install`, `%matplotlib`, `model?`."""
    CODE = auto()
    """A line that may read or bind the program's values: `%timeit step()`, `files = !ls`."""


def magic_kind(code: str) -> Magic | None:
    if _RUNS_CODE.match(code):
        return Magic.CODE
    return Magic.COMMAND if _COMMAND.match(code) else None


def without_timer(code: str) -> str:
    """`%time step()` as Python, with the statement in the same columns."""
    return _TIMED.sub(r"\1pass;", code)


def is_python_cell(text: str) -> bool:
    """Returns whether the cell holds Python, unlike `%%bash`, `%%writefile` and the like."""
    magic = _CELL_MAGIC.match(text)
    return not magic or magic[1] in _PYTHON_CELL_MAGICS


def has_cell_markers(text: str) -> bool:
    return any(_CELL_MARKER.match(text, start) for start in _comment_lines(text))


def marker_lines(lines: Sequence[str]) -> list[int]:
    """The indexes of the lines that start a script's cells."""
    return [index for index, line in enumerate(lines) if _CELL_MARKER.match(line)]


def displayed_lines(body: Sequence[ast.stmt], cell_stops: Sequence[int]) -> frozenset[int]:
    """The lines of the expression statements that come last in a cell. `cell_stops` are the cells' last lines."""
    last = {bisect_left(cell_stops, statement.lineno): statement for statement in body}
    return frozenset(statement.lineno for statement in last.values() if isinstance(statement, ast.Expr))


def _comment_lines(text: str) -> list[int]:
    return [0, *(match.end() - 1 for match in re.finditer("\n#", text))]
