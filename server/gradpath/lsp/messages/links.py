"""The addresses that make a line in a hover, or a rule's code, something to click on."""

from __future__ import annotations

import json
from functools import partial
from urllib.parse import quote

from lsprotocol import types

from gradpath.check import Place
from gradpath.lsp.server import Server
from gradpath.present.hovers.phrases import Linker

REVEAL = "gradpath.reveal"
"""The extension's command that moves the cursor to a URI, a line and a character."""


def linker(server: Server) -> Linker | None:
    """It is None for a client that shows plain text, where an address would be in the way."""
    return partial(_address, server) if server.markup("").kind is types.MarkupKind.Markdown else None


def extension_command(name: str, *arguments: str | int) -> str:
    """The address that runs one of the extension's commands."""
    # VS Code decodes the query more than once, which would change a URI among the arguments.
    text = json.dumps(arguments, separators=(",", ":")).replace("%", "\\u0025")
    return f"command:{name}?{quote(text, safe='')}"


def _address(server: Server, place: Place) -> str:
    location = server.location(place)
    start = location.range.start
    if server.client_is_extension:  # A fragment cannot name a line of a cell, whose URI has one already.
        return extension_command(REVEAL, location.uri, start.line, start.character)
    uri = quote(location.uri, safe="%/:#?=&+")
    return uri if "#" in uri else f"{uri}#L{place.line}"
