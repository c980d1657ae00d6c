"""The `.ipynb` format: reading the code cells, and changing their source and no other byte."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from gradpath.source.lines import split_lines

_FORMAT = 4
"""The major version of the format.

Its minor versions only add fields and types of cell. Another major version may change anything.
"""
_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class NotebookError(Exception):
    pass


def read_cells(text: str) -> tuple[str, ...]:
    """Returns each cell's source, or nothing for one that is not Python, so that cells keep their numbers."""
    if not text.strip():
        return ()  # What an editor saves for a new notebook.
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        reason = error.msg.removesuffix(" at").removesuffix(" starting")
        raise NotebookError(f"not a notebook: invalid JSON in line {error.lineno} ({reason})") from error
    except (ValueError, RecursionError) as error:
        raise NotebookError(f"not a notebook: invalid JSON ({error})") from error
    if isinstance(document, dict) and (version := _format_of(document)) != _FORMAT:
        if version < _FORMAT:
            raise NotebookError("a notebook in format 3 or older: save it with a current Jupyter")
        raise NotebookError(f"a notebook in format {version}: gradpath reads only format {_FORMAT}")
    if not isinstance(document, dict) or not isinstance(document.get("cells"), list):
        raise NotebookError("not a notebook: it has no list of cells")
    language = _text_at(document, "metadata", "language_info", "name")
    language = language or _text_at(document, "metadata", "kernelspec", "language") or "python"
    return tuple(_source(cell, number, language) for number, cell in enumerate(document["cells"], 1))


def write_cells(text: str, sources: Sequence[str]) -> str:
    """The notebook's JSON with these sources, in the layout that it already has."""
    old_sources = read_cells(text)
    if not old_sources:
        return text
    cells = list(_children(text, _member(text, _skip_space(text, 0), "cells")[0]))
    for (_, cell_start, _), old, new in reversed(list(zip(cells, old_sources, sources, strict=True))):
        if new != old:
            start, end = _member(text, cell_start, "source")
            # A cell in plain ASCII does not show whether its writer keeps to ASCII, but the rest of the file may.
            ascii_only = (text if old.isascii() else text[start:end]).isascii()
            text = text[:start] + _respell(text[start:end], new, ascii_only) + text[end:]
    return text


def _format_of(document: dict[str, Any]) -> int:
    if isinstance(version := document.get("nbformat"), int):
        return version
    # Format 1 has no number, and keeps a cell's text under `code`. Scripts write format 4 without a number too.
    cells = document.get("cells")
    if isinstance(cells, list) and any(isinstance(cell, dict) and "code" in cell for cell in cells):
        return 1
    return 3 if "worksheets" in document else _FORMAT


def _source(cell: Any, number: int, language: str) -> str:
    if not isinstance(cell, dict):
        raise NotebookError(f"not a notebook: cell {number} is not an object")
    language = _text_at(cell, "metadata", "vscode", "languageId") or language
    if cell.get("cell_type") != "code" or "python" not in language.lower():
        return ""
    source = cell.get("source", "")
    if isinstance(source, str):
        return source
    if isinstance(source, list) and all(isinstance(line, str) for line in source):
        return "".join(source)
    raise NotebookError(f"not a notebook: the source of cell {number} is not text")


def _text_at(value: Any, *keys: str) -> str:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""


def _respell(old_json: str, source: str, ascii_only: bool) -> str:
    """`source` as JSON, laid out like the value that it replaces."""
    if old_json.startswith('"'):
        return _spell(source, ascii_only)
    items = [(start, end) for _, start, end in _children(old_json, 0)]
    old_lines = json.loads(old_json)
    # Jupyter's own writer also breaks at form feeds and U+2028, and others do not.
    is_jupyters = old_lines == "".join(old_lines).splitlines(keepends=True)
    lines = source.splitlines(keepends=True) if is_jupyters else split_lines(source)
    if not items or not lines:
        return f"[{', '.join(_spell(line, ascii_only) for line in lines)}]"
    spellings = {line: old_json[start:end] for line, (start, end) in zip(old_lines, items, strict=True)}
    opening, closing = old_json[: items[0][0]], old_json[items[-1][1] :]
    separator = old_json[items[0][1] : items[1][0]] if len(items) > 1 else "," + (opening[1:] or " ")
    return opening + separator.join(spellings.get(line) or _spell(line, ascii_only) for line in lines) + closing


def _spell(text: str, ascii_only: bool) -> str:
    return json.dumps(text, ensure_ascii=ascii_only)


def _member(text: str, start: int, key: str) -> tuple[int, int]:
    return {name: (begin, end) for name, begin, end in _children(text, start)}[key]


def _children(text: str, start: int) -> Iterator[tuple[str | None, int, int]]:
    """The key, start and end of each value in the valid JSON object or array at `start`."""
    position = _skip_space(text, start + 1)
    while text[position] not in "]}":
        key = None
        if text[start] == "{":
            key, position = _DECODER.raw_decode(text, position)
            position = _skip_space(text, _skip_space(text, position) + 1)
        end = _DECODER.raw_decode(text, position)[1]
        yield key, position, end
        position = _skip_space(text, end)
        if text[position] == ",":
            position = _skip_space(text, position + 1)


def _skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position
