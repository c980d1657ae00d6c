"""Splitting code into logical lines and statements, even where brackets or quotes never close."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gradpath.source.fragments import MOST_PROBLEMS, BeyondRecoveryError

CLAUSES = frozenset({"elif", "else", "except", "finally"})
COMPOUND = CLAUSES | {"if", "for", "while", "try", "with", "def", "class"}

_DEEPEST_BRACKETS = 200  # Python's own limit. It keeps a file of unclosed brackets from taking quadratic time.
_START = re.compile(r"([ \t\f]*)(?:async[ \t]+)?(@|\w*)")
_TOKEN = re.compile(r"""[#()\[\]{}]|\"\"\"|'''|["']|\\$""")
_STRING_END = {quote: re.compile(rf"(?:[^\\]|\\.)*?{quote}") for quote in ('"""', "'''", '"', "'")}
_SHELL_LINE = re.compile(r"\s*(?:\w[\w.,\s]*=\s*)?[!%](?!=)")
_NEVER_IN_BRACKETS = re.compile(
    r"\s*(?:def|class|return|import|while|with|try|except|finally|elif|raise|del|pass|break|continue|assert)\b"
)


class LogicalLine(NamedTuple):
    start: int
    stop: int
    """The end of the slice of the file's lines that begins at `start`."""
    indent: int
    keyword: str
    """The first word after any `async`, or `@`."""
    code: str
    """The text, without its last comment and line end."""

    @property
    def opens_block(self) -> bool:
        return self.keyword in COMPOUND or self.code.endswith(":")


@dataclass
class Clause:
    header: LogicalLine
    body: list[LogicalLine] = field(default_factory=list)


Statement = list[Clause]
"""A statement's decorators, its first line, and any `else` and the like.

A simple statement is one clause with no body.
"""


class LineEnd(NamedTuple):
    comment: str
    continues: bool
    """Whether the line ends inside a string or with a backslash, so no comment can follow."""


def line_ends(lines: Iterable[str]) -> Iterator[LineEnd]:
    """The comment and continuation of each line. `lines` have no endings."""
    quote = ""
    for line in lines:
        _, quote, length, continued = scan_line(line, 0, quote)
        if len(quote) == 1 and not line.endswith("\\"):
            quote = ""
        yield LineEnd(line[length:], continued or bool(quote))


def logical_lines(lines: Sequence[str], start: int, stop: int) -> Iterator[LogicalLine]:
    unended = 0
    while start < stop:
        if lines[start].lstrip(" \t\f")[:1] in ("", "\n", "#") or lines[start] == "\\\n":
            start += 1
            continue
        found = _find_end(lines, start, stop)
        if (unended := unended + (found is None)) > MOST_PROBLEMS:
            raise BeyondRecoveryError
        end, length = found or _guess_end(lines, start, stop)
        code = "".join([*lines[start:end], lines[end][:length]]).rstrip()
        yield LogicalLine(start, end + 1, _indent(lines[start]), _keyword(lines[start]), code)
        start = end + 1


def statements(block: Iterable[LogicalLine], stops: Container[int] = ()) -> Iterator[Statement]:
    """Group a block's lines. Stray indentation is forgiven: what is in no body is a sibling.

    A statement that starts at one of `stops` is the last, and only its first line is read.
    """
    current: Statement = []
    for line in block:
        if current:
            header = current[-1].header
            if header.opens_block and line.indent > header.indent:
                current[-1].body.append(line)
                continue
            if not _continues(header, line):
                yield current
                current = []
        current.append(Clause(line))
        if len(current) == 1 and line.start in stops:
            break
    if current:
        yield current


def _continues(header: LogicalLine, line: LogicalLine) -> bool:
    if header.keyword == "@":
        return line.keyword in ("@", "def", "class")
    return line.keyword in CLAUSES and header.keyword in ("if", "elif", "else", "for", "while", "try", "except")


def _keyword(line: str) -> str:
    match = _START.match(line)
    return match[2] if match else ""


def _indent(line: str) -> int:
    margin = line[: len(line) - len(line.lstrip(" \t\f"))]
    return len(margin.rpartition("\f")[2].expandtabs(8))


def _find_end(lines: Sequence[str], start: int, stop: int) -> tuple[int, int] | None:
    """The index of the logical line's last line and the length of the code on it, or None if it never ends."""
    if _SHELL_LINE.match(lines[start]):
        end = next((index for index in range(start, stop) if not lines[index].endswith("\\\n")), stop - 1)
        return end, len(lines[end])
    depth, quote = 0, ""
    for index in range(start, stop):
        line = lines[index]
        if depth > 0 and not quote and _NEVER_IN_BRACKETS.match(line):
            return None
        depth, quote, length, continued = scan_line(line, depth, quote)
        if depth > _DEEPEST_BRACKETS or (len(quote) == 1 and not line.endswith("\\\n")):
            return None
        if depth <= 0 and not quote and (not continued or index == stop - 1):
            return index, length
    return None


def scan_line(line: str, depth: int, quote: str) -> tuple[int, str, int, bool]:
    """The bracket depth and the open quote after the line, where its code ends, and whether `\\` continues it."""
    position = 0
    while True:
        if quote:
            closed = _STRING_END[quote].match(line, position)
            if not closed:
                return depth, quote, len(line), False
            position, quote = closed.end(), ""
        token = _TOKEN.search(line, position)
        if not token:
            return depth, "", len(line), False
        position, text = token.end(), token[0]
        if text == "#":
            return depth, "", token.start(), False
        if text == "\\":
            return depth, "", len(line), True
        if text in "([{":
            depth += 1
        elif text in ")]}":
            depth -= 1
        else:
            quote = text


def _guess_end(lines: Sequence[str], start: int, stop: int) -> tuple[int, int]:
    """The end of a broken line, by layout: it takes the deeper lines after it, but a header leaves its body alone."""
    indent, is_header = _indent(lines[start]), _keyword(lines[start]) in COMPOUND
    end, length = start, scan_line(lines[start], 0, "")[2]
    for index in range(start + 1, stop):
        line = lines[index]
        if line.lstrip()[:1] in ("", "#"):
            continue
        if is_header and not lines[end][:length].rstrip().endswith((",", "(", "[", "\\")):
            break
        if _NEVER_IN_BRACKETS.match(line) or (_indent(line) <= indent and line.lstrip()[0] not in ")]}"):
            break
        end, length = index, scan_line(line, 0, "")[2]
    return end, length
