"""The extension's own request for a run's annotations. An inlay hint has neither a colour nor a mark in the gutter."""

from __future__ import annotations

from typing import Any

from gradpath.lsp.messages.annotations import annotations_of, client_draws_annotations
from gradpath.lsp.messages.commands import ANNOTATIONS, Argument, add_command
from gradpath.lsp.server import Server

_CHANGED = "gradpath/annotationsChanged"


def register(server: Server) -> None:
    known: object = None

    async def annotations(argument: Argument) -> list[dict[str, Any]]:
        # An editor may show a document before the server has it, or one that it never gets.
        if (file := server.files.with_document(uri := argument.required("uri", str))) is None:
            return []
        return [
            {"line": place.line - 1, "tone": tone.value, "label": label, "details": details}
            for place, tone, label, details in annotations_of(server, file, file.cell_of(uri))
        ]

    def changed() -> None:
        if client_draws_annotations(server):
            server.protocol.notify(_CHANGED, {})

    def note_surroundings() -> None:
        """Settings decide what is a fault, and a file may have been asked about before it was opened."""
        nonlocal known
        old, known = known, (server.folders.disk.layouts, {file.path for file in server.files})
        if old != known:
            changed()

    add_command(server, ANNOTATIONS, annotations)
    server.observations.listeners.append(changed)
    server.checks.listeners.append(note_surroundings)
