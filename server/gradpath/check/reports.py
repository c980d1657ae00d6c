"""Diagnostics as people see them: by cell, line and character, with the text that they point at."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from gradpath.source import SourceFile
from gradpath.source.lines import text_before
from gradpath_rules.diagnostic import Diagnostic, Fix, Safety, Severity
from gradpath_rules.span import Span

Reader = Callable[[str], SourceFile | None]


class Place(NamedTuple):
    """A span as people count it: all numbers from 1, and columns in characters.

    In a notebook, lines count within the cell.
    """

    path: str
    cell: int | None
    line: int
    column: int
    end_line: int
    end_column: int
    first_text: str
    last_text: str
    """The whole of the last line, as `first_text` is of the first."""

    @classmethod
    def of(cls, span: Span, source: SourceFile | None) -> Place:
        if source is None:
            return cls(span.path, None, span.line, span.column + 1, span.end_line, span.end_column + 1, "", "")
        cell, line = source.cell_of(span.line)
        end_line, end_column = span.end if source.cell_of(span.end_line)[0] == cell else span.start
        first, last = source.line(span.line), source.line(end_line)
        return cls(
            span.path,
            None if cell is None else cell + 1,
            line,
            len(text_before(first, span.column)) + 1,
            line + end_line - span.line,
            len(text_before(last, end_column)) + 1,
            first,
            last,
        )

    @property
    def order(self) -> tuple[str, int, int, int, int, int]:
        return self.path, self.cell or 0, self.line, self.column, self.end_line, self.end_column


class Note(NamedTuple):
    place: Place
    message: str


@dataclass(frozen=True)
class Report:
    code: str
    name: str
    severity: Severity
    message: str
    place: Place
    related: tuple[Note, ...] = ()
    fixes: tuple[Fix, ...] = ()
    at_call: Report | None = None
    """The report to show instead when `place` lies in a file that is installed or excluded."""
    is_moved: bool = False
    """Whether this report is another's `at_call`. One call may lead to several causes."""
    is_presumed: bool = False
    """It was found under a synthetic caller, so a real one that shows no harm overrules it."""
    victims: tuple[str, ...] = ()
    repair: str | None = None

    @classmethod
    def of(cls, diagnostic: Diagnostic, read: Reader) -> Report:
        def place(span: Span) -> Place:
            return Place.of(span, read(span.path))

        return cls(
            diagnostic.code,
            diagnostic.name,
            diagnostic.severity,
            diagnostic.message,
            place(diagnostic.span),
            tuple(Note(place(span), message) for span, message in diagnostic.related),
            diagnostic.fixes,
            is_presumed=diagnostic.is_presumed,
            victims=diagnostic.victims,
            repair=diagnostic.repair,
        )

    @property
    def variants(self) -> tuple[Report, ...]:
        return (self, self.at_call) if self.at_call else (self,)

    def bulk_fix(self, unsafe: bool) -> Fix | None:
        """The fix to apply without asking, if it is allowed."""
        fix = next((fix for fix in self.fixes if fix.safety is not Safety.MANUAL), None)
        return fix if fix and (unsafe or fix.safety is Safety.SAFE) else None

    def as_json(self) -> dict[str, Any]:
        """The report in the form that the public interface promises."""
        place = self.place
        return {
            "code": self.code,
            "name": self.name,
            "severity": self.severity.value,
            "message": self.message,
            "path": display_path(place.path),
            "cell": place.cell,
            "start": {"line": place.line, "column": place.column},
            "end": {"line": place.end_line, "column": place.end_column},
            "related": [
                {"path": display_path(where.path), "line": where.line, "column": where.column, "message": message}
                | ({"cell": where.cell} if where.cell else {})
                for where, message in self.related
            ],
            "fixes": [{"title": fix.title, "safety": fix.safety.value} for fix in self.fixes],
        }


def display_path(path: str) -> str:
    """The path relative to the working folder, if it lies inside."""
    return path.removeprefix(os.path.join(os.getcwd(), ""))
