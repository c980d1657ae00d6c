"""Reading messages that LSP allows and pygls would refuse: other spellings of headers, and unknown enum values."""

from __future__ import annotations

import io
import re
from enum import Enum
from typing import TYPE_CHECKING, Any

from lsprotocol import types
from pygls.protocol import default_converter

if TYPE_CHECKING:
    from cattrs import Converter

_LENGTH = re.compile(rb"content-length:[ \t]*(\d+)\s*", re.IGNORECASE)


class HeaderReader(io.BufferedReader):
    """A stream that gives `Content-Length` the one spelling that pygls waits for. pygls reads only headers by line."""

    def readline(self, size: int | None = -1, /) -> bytes:
        line = super().readline(size)
        return b"Content-Length: %s\r\n" % match[1] if (match := _LENGTH.fullmatch(line)) else line


def tolerant_converter() -> Converter:
    """A converter that leaves an unknown enum value as it came. lsprotocol would refuse even `initialize` for one."""
    converter: Converter = default_converter()  # type: ignore[no-untyped-call]
    for kind in vars(types).values():
        if isinstance(kind, type(Enum)) and kind.__module__ == types.__name__:
            converter.register_structure_hook(kind, _member_or_value)
    return converter


def _member_or_value(value: Any, kind: type[Enum]) -> Any:
    try:
        return kind(value)
    except ValueError:
        return value
