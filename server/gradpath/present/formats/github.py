"""Reports as GitHub Actions' workflow commands, which annotate a pull request."""

from __future__ import annotations

from collections.abc import Sequence

from gradpath.check.reports import Report
from gradpath.present.formats.repository import path_in_repository
from gradpath.present.formats.text import location
from gradpath.present.terminal import printable
from gradpath_rules.diagnostic import Severity

_COMMANDS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.HINT: "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render(reports: Sequence[Report]) -> str:
    return "".join(f"{_annotation(report)}\n" for report in reports)


def _annotation(report: Report) -> str:
    place = report.place
    properties: dict[str, object] = {
        "title": f"gradpath {report.code} ({report.name})",
        "file": path_in_repository(place.path),
    }
    if place.cell is None:  # A cell's lines are not the lines of the notebook's JSON.
        properties |= {"line": place.line, "endLine": place.end_line}
        if place.line == place.end_line:  # GitHub takes columns only within one line.
            properties |= {"col": place.column, "endColumn": place.end_column}
    notes = [(place, report.message), *report.related]
    message = "\n".join(f"{location(where)}: {printable(text)}" for where, text in notes)
    listed = ",".join(f"{key}={str(value).translate(_IN_PROPERTY)}" for key, value in properties.items())
    return f"::{_COMMANDS[report.severity]} {listed}::{message.translate(_IN_MESSAGE)}"
