"""Editing code that stands behind `>>>` and `...` prompts."""

from __future__ import annotations

import ast
import io
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gradpath_rules.fixes.document import Document, TextEdit
from gradpath_rules.syntax import Parsed

PROMPT = re.compile(r"([ \t\f]*)(>>>|\.\.\.)(?: |(?=[\r\n]|$))")
_GOES_ON = re.compile(r"[ \t)\]}]|(?:else|elif|except|finally)\b|$")


class _Masked(NamedTuple):
    text: str
    tree: ast.Module
    original: Parsed

    def cell_of(self, line: int) -> tuple[int | None, int]:
        return self.original.cell_of(line)


def masked(line: str) -> str:
    """The line with form feeds for its prompt. They keep the columns, and Python counts indentation from the last."""
    return PROMPT.sub(lambda prompt: "\f" * len(prompt[0]), line, count=1) if PROMPT.match(line) else line


class Transcript(Document):
    """A document whose prompts are hidden from the fixes, and put back in their edits."""

    def __init__(self, path: str, parsed: Parsed) -> None:
        self._pasted = pasted = Document(path, parsed)
        self._margins: dict[int, str] = {}
        for statement in parsed.tree.body:
            span = pasted.span(statement)
            if prompt := PROMPT.match(pasted.line(span.line)):
                self._margins.update(dict.fromkeys(range(span.line, span.end_line + 1), prompt[1]))
        lines = (masked(line) if number in self._margins else line for number, line in enumerate(pasted.lines, 1))
        super().__init__(path, _Masked("".join(lines), parsed.tree, parsed))

    def with_prompts(self, edits: Sequence[TextEdit]) -> Iterator[TextEdit]:
        """The edits, which are in source order, as replacements of whole lines that have their prompts."""
        for group in _sharing_lines(edits):
            first, last = group[0].span.line, group[-1].span.end_line
            margin = next((self._margins[line] for line in (first, last) if line in self._margins), None)
            if margin is None:
                yield from group
                continue
            position, text = (first, 0), ""
            for span, new in group:
                text += self.between(position, span.start) + new
                position = span.end
            # An edit that ends with a line's ending leaves the next line alone.
            end = position if position[1] == 0 and last > first else self.line_end(last)
            text += self.between(position, end) if end > position else ""
            lines = (_prompted(line, margin) for line in io.StringIO(text, newline=""))
            yield self.edit((first, 0), end, "".join(lines))


def _sharing_lines(edits: Sequence[TextEdit]) -> list[list[TextEdit]]:
    groups: list[list[TextEdit]] = []
    for edit in edits:
        if groups and groups[-1][-1].span.end_line == edit.span.line:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    return groups


def _prompted(line: str, margin: str) -> str:
    # A fix that quotes several lines of the user's code has their prompts in it.
    code = masked(line).rpartition("\f")[2]
    return f"{margin}{'...' if _GOES_ON.match(code) else '>>>'} {code}"


def has_prompts(document: Document) -> bool:
    body = document.code.tree(document.path).body
    return any(each.col_offset and PROMPT.match(document.line(each.lineno)) for each in body)
