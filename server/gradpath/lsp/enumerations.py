"""Reading messages from a client that knows more values of an enumeration than we do, which LSP allows."""

from __future__ import annotations

from enum import Enum
from typing import TYPE_CHECKING, Any

from lsprotocol import types
from pygls.protocol import default_converter

if TYPE_CHECKING:
    from cattrs import Converter


def tolerant_converter() -> Converter:
    """An unknown value stays as it came. lsprotocol would refuse the whole message, even `initialize`."""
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
