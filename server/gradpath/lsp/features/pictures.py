"""Showing the picture of a run, or of why a tensor gets no gradient: in the extension's panel, or else as a file."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from lsprotocol import types

from gradpath.lsp.messages.commands import LOCATE, PICTURE, WHY, Argument, add_command
from gradpath.lsp.run_results.observations import Observed, Picture
from gradpath.lsp.run_results.snapshot import Snapshot
from gradpath.lsp.server import Server
from gradpath.lsp.wire.protocol import has_failed
from gradpath.lsp.workspace.lookups import point_in
from gradpath.present.hovers import explain
from gradpath.project import Project
from gradpath.project.cache_folder import cache_folder
from gradpath.source import SourceFile, storage

_SHOW = "gradpath/showPicture"
_UPDATE = "gradpath/updatePicture"
_OUTDATED = "gradpath/pictureOutdated"


class Pictures:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._shown: Picture | None = None
        self._said_outdated = False
        self._shows_a_run = False
        self._awaited: tuple[str, Observed | None] | None = None
        """The file whose run began last, and the result that it had before."""

    async def of_run(self, argument: Argument) -> None:
        last = self._server.observations.last(argument.document()[0].path)
        if last is None or last.snapshot.is_outdated:
            self._server.tell("The code has changed since the last run." if last else "This file has not been run.")
        else:
            self._shows_a_run = True
            self._show(last.picture)

    async def why(self, argument: Argument) -> str | None:
        """Show the picture of one tensor's gradient, and return the explanation in words."""
        (file, cell), position, in_panel = argument.document(), argument.position(), self._server.client_is_extension

        def draw(source: SourceFile, project: Project, cancelled: Callable[[], bool]) -> tuple[Picture, str] | None:
            from gradpath.present import picture  # Slow to import, and many a server never draws one.

            with project.recording() as used:
                found = explain(source, *point_in(source, cell, position, self._server.positions), project, cancelled)
                if found is None:
                    return None
                title = f"The gradient of {found.name}"
                html = picture.of_explanation(found, project.read, title, in_editor=in_panel)
            sources = {path: each for path, each in used.files.items() if each} | {source.path: source}
            return Picture(title, html, Snapshot({}, sources)), found.text

        if (drawn := await self._server.lookups.ask(file, draw)) is None:
            self._server.tell("No tensor or layer is known here. Put the cursor on the name of one.")
            return None
        self._shows_a_run = False
        self._show(drawn[0])
        return drawn[1]

    async def locate(self, argument: Argument) -> types.Location | None:
        """The location that a link of the shown picture leads to now."""
        path, cell = argument.required("path", str), argument.optional("cell", int)
        line, column = argument.required("line", int), argument.required("column", int)
        self.follow()
        place = self._shown.snapshot.place_now(path, cell, line, column) if self._shown else None
        return self._server.location(place) if place else None

    def follow(self) -> None:
        if self._shown:
            self._shown.snapshot.follow(self._server.files)
            if self._shown.snapshot.is_outdated != self._said_outdated:
                self._said_outdated = not self._said_outdated
                self._server.protocol.notify(_OUTDATED, {"outdated": self._said_outdated})

    def follow_runs(self) -> None:
        """Open the picture of a run that found a cause. Any other only replaces that of an earlier run."""
        observations = self._server.observations
        if running := observations.running:
            self._awaited = running.target.path, observations.last(running.target.path)
        elif self._awaited:
            path, before = self._awaited
            if (last := observations.last(path)) and last is not before and last.target.path == path:
                self._awaited = None
                wanted = self._server.folders.of(path).options.get("openPicture") is not False
                # Any other client would start a browser.
                opens = wanted and last.has_cause and self._server.client_is_extension
                if opens or self._shows_a_run:
                    self._shows_a_run = True
                    self._show(last.picture, opens)

    def _show(self, shown: Picture, opens: bool = True) -> None:
        if self._server.client_is_extension:
            self._shown, self._said_outdated = shown, False
            self._server.protocol.notify(_SHOW if opens else _UPDATE, {"title": shown.title, "html": shown.html})
            self.follow()
            return
        path = Path(cache_folder(), "picture.html")
        try:
            os.makedirs(path.parent, exist_ok=True)
            storage.write_atomically(str(path), shown.html.encode())
        except (OSError, storage.FileError) as error:
            self._server.warn(f"The picture cannot be written to {path}: {error}")
            return
        if not opens:
            return

        def tell_unless_shown(answer: Future[types.ShowDocumentResult] | None) -> None:
            if answer is None or has_failed(answer) or not getattr(answer.result(), "success", False):
                self._server.tell(f"The picture is in {path}")

        if self._server.client_supports("window.show_document.support"):
            params = types.ShowDocumentParams(path.as_uri(), external=True)
            self._server.window_show_document(params).add_done_callback(tell_unless_shown)
        else:
            tell_unless_shown(None)


def register(server: Server) -> None:
    pictures = Pictures(server)
    add_command(server, PICTURE, pictures.of_run)
    add_command(server, WHY, pictures.why)
    add_command(server, LOCATE, pictures.locate)
    server.checks.listeners.append(pictures.follow)
    server.observations.listeners.append(pictures.follow_runs)
