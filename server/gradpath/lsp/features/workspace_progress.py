"""Starting the check of the whole workspace, and showing how far it has come."""

from __future__ import annotations

import asyncio
from concurrent.futures import Future

from gradpath.lsp.messages.progress import Progress
from gradpath.lsp.server import NAME, Server

_UNSEEN_SECONDS = 0.5
"""Each pause in typing has the workspace's results confirmed, which should not make a bar flash."""


class WorkspaceProgress:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._bar: tuple[Progress, Future[None]] | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def follow(self) -> None:
        if sweep := self._server.checks.sweep:
            if self._bar is None:
                self._bar = Progress(self._server, NAME), Future()
                self._tasks.add(task := asyncio.ensure_future(self._show(*self._bar)))
                task.add_done_callback(self._tasks.discard)
            self._bar[0].report(f"checked {sweep.done:,} of {sweep.total:,} files")
        elif self._bar:
            self._bar[1].set_result(None)
            self._bar = None

    async def _show(self, bar: Progress, finished: Future[None]) -> None:
        await asyncio.sleep(_UNSEEN_SECONDS)
        if not finished.done():
            await bar.follow(finished)


def register(server: Server) -> None:
    def start() -> None:
        if any(folder.is_checked_whole for folder in server.folders):
            server.checks.start_afresh()

    server.on_initialized.append(start)
    server.checks.listeners.append(WorkspaceProgress(server).follow)
