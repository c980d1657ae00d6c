"""Saying how many of a file's training loops were followed down to their parameters, and where the others were lost."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from gradpath.lsp.messages.commands import LOOPS, Argument, add_command
from gradpath.lsp.server import Server
from gradpath.lsp.workspace.checks.verdicts import Training, Verdict
from gradpath.lsp.workspace.open_files import OpenFile
from gradpath.project.catalogue import joined
from gradpath_rules import guesses

_COUNTED = "gradpath/loopsCounted"

_Counts = dict[str, int] | None


class Loops:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._sent: dict[str, _Counts] = {}

    async def listed(self, argument: Argument) -> list[dict[str, Any]]:
        path = argument.document()[0].path
        await self._server.checks.complete(path)
        return [self._described(each) for each in (self._server.checks.verdict(path) or Verdict()).trainings]

    def count(self) -> None:
        """Tell the extension of each count that has changed. One stays as it is until the next verdict."""
        if not self._server.client_is_extension:
            return
        counts = {file.uri: self._counts(file) for file in self._server.files}
        for uri in counts.keys() | self._sent.keys():
            if counts.get(uri) != self._sent.get(uri):
                self._server.protocol.notify(_COUNTED, {"uri": uri, "counts": counts.get(uri)})
        self._sent = counts

    def _counts(self, file: OpenFile) -> _Counts:
        if (verdict := self._server.checks.verdict(file.path)) is None:
            return self._sent.get(file.uri)
        if loops := [each.loop for each in verdict.trainings]:
            return {"followed": sum(loop.lost is None for loop in loops), "total": len(loops)}
        text = joined(file.content)
        may_train = self._server.folders.shows(file.path) and any(mark in text for mark in guesses.TORCH_MARKS)
        return {"followed": 0, "total": 0} if may_train else None

    def _described(self, training: Training) -> dict[str, Any]:
        (place, lost, _), script = training
        location = self._server.location(place)
        if lost is None:
            return {"location": location, "lost": None}
        run: dict[str, Any] = {"uri": location.uri, "position": location.range.start}
        if script:
            run = {"uri": file.uri if (file := self._server.files.at(script)) else Path(script).as_uri()}
        where = self._server.location(lost.place)
        return {"location": location, "lost": {"location": where, "reason": lost.message, "run": run}}


def register(server: Server) -> None:
    loops = Loops(server)
    add_command(server, LOOPS, loops.listed)
    server.checks.listeners.append(loops.count)
