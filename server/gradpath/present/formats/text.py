"""Reports for a person at a terminal."""

from __future__ import annotations

import sys
import unicodedata
from collections.abc import Iterator, Sequence

from gradpath.check.reports import Place, Report, display_path
from gradpath.present.terminal import Palette, printable
from gradpath_rules.diagnostic import Severity

_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.HINT: "cyan"}
_WIDEST_EXCERPT = 160
_CONTEXT = 40
_MOST_VICTIMS = 6


def location(place: Place) -> str:
    cell = f":cell {place.cell}" if place.cell else ""
    return printable(f"{display_path(place.path)}{cell}:{place.line}:{place.column}")


def concise(reports: Sequence[Report]) -> str:
    paint = Palette(sys.stdout)
    return "".join(f"{paint(location(r.place), 'bold')}: {_headline(r, paint)}\n" for r in reports)


def full(reports: Sequence[Report], paint: Palette | None = None) -> str:
    paint = paint or Palette(sys.stdout)
    return "".join(f"{line}\n" for report in reports for line in _block(report, paint))


def _headline(report: Report, paint: Palette) -> str:
    return f"{paint(f'{report.severity.value} {report.code}', _COLOURS[report.severity])} {printable(report.message)}"


def _block(report: Report, paint: Palette) -> Iterator[str]:
    place = report.place
    gutter = len(str(max(each.end_line for each in (place, *(note.place for note in report.related)))))
    margin = " " * gutter
    yield f"{paint(location(place), 'bold')}: {_headline(report, paint)} {paint(f'[{report.name}]', 'dim')}"
    yield from _excerpt(place, "^", "", _COLOURS[report.severity], gutter, paint)
    for where, message in report.related:
        if (where.path, where.cell) != (place.path, place.cell):
            yield f"{margin}{paint('-->', 'blue')} {location(where)}"
        yield from _excerpt(where, "-", f" {printable(message)}", "blue", gutter, paint)
        place = where
    if len(report.victims) > 1 and not all(f"`{victim}`" in report.message for victim in report.victims):
        more = f" and {len(report.victims) - _MOST_VICTIMS} more" if len(report.victims) > _MOST_VICTIMS else ""
        yield f"{margin} {paint('= victims:', 'blue')} {printable(', '.join(report.victims[:_MOST_VICTIMS]))}{more}"
    for fix in report.fixes:
        yield f"{margin} {paint(f'= fix ({fix.safety.value}):', 'green')} {printable(fix.title)}"
    if report.repair and not report.fixes:
        yield f"{margin} {paint('= repair:', 'green')} {printable(report.repair)}"
    yield ""


def _excerpt(place: Place, mark: str, label: str, colour: str, gutter: int, paint: Palette) -> Iterator[str]:
    """The place's first line, underlined."""
    text, start = place.first_text.rstrip(), place.column - 1
    end = place.end_column - 1 if place.end_line == place.line else len(text)
    before, inside, after = text[:start], text[start:end], text[end:]
    if len(text) > _WIDEST_EXCERPT:
        before = before if len(before) <= _CONTEXT else f"...{before[-_CONTEXT:]}"
        inside, after = _shortened(inside, _WIDEST_EXCERPT - 2 * _CONTEXT), _shortened(after, _CONTEXT)
    before, inside, after = (printable(part).replace("\t", "    ") for part in (before, inside, after))
    yield f"{paint(f'{place.line:>{gutter}} |', 'blue')} {before}{inside}{after}"
    underline = paint(mark * max(_width(inside), 1) + label, colour)
    yield f"{' ' * gutter} {paint('|', 'blue')} {' ' * _width(before)}{underline}"


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}..."


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
