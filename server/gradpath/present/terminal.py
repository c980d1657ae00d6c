"""Text for a terminal: colour, and no control characters."""

from __future__ import annotations

import os
import re
from typing import TextIO

_STYLES = {"bold": "1", "dim": "2", "red": "1;31", "green": "32", "yellow": "1;33", "blue": "1;34", "cyan": "1;36"}
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text, at the same length, without what a terminal would obey."""
    return _CONTROL.sub("\ufffd", text.replace("\f", " "))


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


class Palette:
    def __init__(self, stream: TextIO | None) -> None:
        """Text that is for no stream gets no colour."""
        wanted = stream is not None and (bool(os.environ.get("FORCE_COLOR")) or is_terminal(stream))
        self._enabled = wanted and not os.environ.get("NO_COLOR")

    def __call__(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self._enabled else text
