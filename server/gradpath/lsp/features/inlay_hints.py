"""Inlay hints: what a run saw of each tensor and layer, and on request, each place where the graph is cut."""

from __future__ import annotations

import asyncio
import logging

from lsprotocol import types

from gradpath.lsp.messages.annotations import annotations_of, client_draws_annotations, end_of_line
from gradpath.lsp.messages.links import linker
from gradpath.lsp.messages.refresh import refresher
from gradpath.lsp.run_results.annotations import Tone
from gradpath.lsp.server import Server
from gradpath.lsp.workspace.open_files import OpenFile
from gradpath.present.hovers import CutHint, cut_hints
from gradpath.project import Project
from gradpath.source.storage import FileError

_MARKS = {Tone.CAUSE: "✖ ", Tone.VICTIM: "⚠ ", Tone.QUIET: ""}
"""All inlay hints have one colour."""

_log = logging.getLogger(__name__)


class InlayHints:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._refresh = refresher(server, "inlay_hint", server.workspace_inlay_hint_refresh)
        self._cuts: dict[str, tuple[OpenFile, asyncio.Task[list[CutHint]]]] = {}
        """The cuts of each file, by path. Clients ask again at every scroll, and for every cell."""

    async def hints(self, params: types.InlayHintParams) -> list[types.InlayHint]:
        server, uri = self._server, params.text_document.uri
        if (file := server.files.with_document(uri)) is None:
            return []
        cell, cuts = file.cell_of(uri), await self._cuts_of(file)
        if (now := server.files.at(file.path)) is None or now.content != file.content:
            return []

        found = [
            self._hint(server.positions.range(place).end, label, text)
            for place, label, text in cuts
            if place.cell == cell
        ]
        if not client_draws_annotations(server):
            found += [
                self._hint(end_of_line(server, place), _MARKS[tone] + label, details)
                for place, tone, label, details in annotations_of(server, now, cell)
            ]
        # By whole lines, since some clients ask for a line by its start alone.
        return [hint for hint in found if params.range.start.line <= hint.position.line <= params.range.end.line]

    def drop_unsettled(self) -> None:
        """Forget the cuts of each file that awaits a check, since something that they rest on has changed."""
        for path in self._cuts.keys() - self._server.checks.reports.keys():
            file, _ = self._cuts.pop(path)
            if self._server.files.at(path) == file:  # After an edit of its own, the client asks by itself.
                self._refresh()

    def _hint(self, position: types.Position, label: str, text: str) -> types.InlayHint:
        return types.InlayHint(position, label, tooltip=self._server.markup(text), padding_left=True)

    async def _cuts_of(self, file: OpenFile) -> list[CutHint]:
        if self._server.folders.of(file.path).options.get("cutHints") is not True:
            return []
        await self._server.checks.settled(file.path)  # Diagnostics come first.
        if (now := self._server.files.at(file.path)) is None:
            return []
        if file.path not in self._cuts:
            self._cuts[file.path] = now, asyncio.ensure_future(self._find_cuts(file.path))
        return await asyncio.shield(self._cuts[file.path][1])

    async def _find_cuts(self, path: str) -> list[CutHint]:
        from gradpath.analysis import Cancelled

        task, link = asyncio.current_task(), linker(self._server)

        def job(project: Project) -> list[CutHint]:
            with project.recording():
                return cut_hints(project.load(path), project, lambda: task not in self._cuts.get(path, ()), link)

        try:
            return await self._server.checks.in_project(path, job)
        except (Cancelled, FileError):
            return []
        except Exception:  # A run's hints stand without these.
            _log.exception("Finding the cuts in %s failed", path)
            return []


def register(server: Server) -> None:
    inlay_hints = InlayHints(server)
    server.checks.listeners.append(inlay_hints.drop_unsettled)

    @server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
    async def hints(params: types.InlayHintParams) -> list[types.InlayHint]:
        return await inlay_hints.hints(params)
