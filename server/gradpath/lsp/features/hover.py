"""Hover on a tensor or a layer: what the last run saw of it, and what the source says."""

from __future__ import annotations

from collections.abc import Callable

from lsprotocol import types

from gradpath.check import Place
from gradpath.lsp.messages.links import linker
from gradpath.lsp.server import Server
from gradpath.lsp.workspace.lookups import point_in
from gradpath.present.hovers import explain
from gradpath.present.hovers.phrases import SEPARATOR, Phrases
from gradpath.project import Project
from gradpath.source import SourceFile


def register(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def hover(params: types.HoverParams) -> types.Hover | None:
        if (file := server.files.with_document(params.text_document.uri)) is None:
            return None
        cell, link = file.cell_of(params.text_document.uri), linker(server)
        programs = server.checks.programs_using(file.path)

        def predict(source: SourceFile, project: Project, cancelled: Callable[[], bool]) -> list[tuple[Place, str]]:
            line, column = point_in(source, cell, params.position, server.positions)
            found = explain(source, line, column, project, cancelled, link, programs)
            return [(Place.of(found.span, source), found.text)] if found else []

        def is_under_pointer(place: Place) -> bool:
            where = server.positions.range(place)
            return where.start <= params.position < where.end

        parts = await server.lookups.ask(file, predict) or []
        if observed := [each for each in server.observations.hints(file.path, cell) if is_under_pointer(each[0])]:
            place, hint, snapshot = max(observed, key=lambda each: each[0].order)  # The innermost.
            parts.insert(0, (place, hint.describe(Phrases(file.path, snapshot.read, link))))
        if not parts:
            return None
        text = SEPARATOR.join(text for _, text in parts)
        return types.Hover(server.markup(text), server.positions.range(parts[-1][0]))
