"""Links from the picture to the source, and the excerpts that they show where there is no editor to open."""

from __future__ import annotations

import html
import re

from gradpath.check.reports import Place, Reader, display_path
from gradpath_rules.span import Span

_CONTEXT = 2
_LONGEST_LINE = 200
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def as_html(text: str) -> str:
    """The text as HTML in ASCII, whatever the page is saved as. Every piece of the user's text goes through this."""
    return html.escape(_UNPRINTABLE.sub("\ufffd", text)).encode("ascii", "xmlcharrefreplace").decode()


class Links:
    def __init__(self, read: Reader, in_editor: bool) -> None:
        self._read = read
        self._in_editor = in_editor
        self._numbers: dict[Span, int] = {}

    def where(self, span: Span) -> str:
        place = Place.of(span, self._read(span.path))
        return f"{display_path(place.path)}{f', cell {place.cell}' if place.cell else ''}, line {place.line}"

    def to(self, span: Span, content: str, classes: str = "") -> str:
        """A link to the span, around `content`, which is markup."""
        number = self._numbers.setdefault(span, len(self._numbers))
        data = ""
        if self._in_editor:
            place = Place.of(span, self._read(span.path))
            data = f' data-path="{as_html(place.path)}" data-cell="{place.cell or ""}"'
            data += f' data-line="{place.line}" data-column="{place.column}"'
        return f'<a href="#source-{number}" class="{classes}"{data}>{content}</a>'

    def excerpts(self) -> str:
        return "" if self._in_editor else "".join(self._excerpt(*item) for item in self._numbers.items())

    def _excerpt(self, span: Span, number: int) -> str:
        lines = []
        if source := self._read(span.path):
            cell = source.cell_of(span.line)[0]
            for line in range(max(span.line - _CONTEXT, 1), min(span.line + _CONTEXT, len(source.lines)) + 1):
                if source.cell_of(line)[0] == cell:
                    text = as_html(f"{source.cell_of(line)[1]:>4}  {source.line(line)[:_LONGEST_LINE]}")
                    lines.append(f"<mark>{text}</mark>" if line == span.line else text)
        body = "\n".join(lines)
        return f'<aside id="source-{number}"><h2>{as_html(self.where(span))}</h2><pre>{body}</pre></aside>'
