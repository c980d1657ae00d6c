"""The headers of incoming messages. LSP gives them HTTP's rules, and pygls waits for one exact spelling."""

from __future__ import annotations

import io
import re

_LENGTH = re.compile(rb"content-length:[ \t]*(\d+)\s*", re.IGNORECASE)


class HeaderReader(io.BufferedReader):
    """pygls reads only headers by the line."""

    def readline(self, size: int | None = -1, /) -> bytes:
        line = super().readline(size)
        return b"Content-Length: %s\r\n" % match[1] if (match := _LENGTH.fullmatch(line)) else line
