"""Showing a long job's progress and output in the editor."""

from __future__ import annotations

import asyncio
import contextlib
import threading
import uuid
from collections import deque
from concurrent.futures import Future
from typing import TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from gradpath.lsp.server import Server

T = TypeVar("T")

_POLL_SECONDS = 0.1


class Progress:
    """A progress bar and a log. Without `cancelled`, the user cannot stop the job.

    Any thread may call `report` and `write`. The loop polls, so a flood of output makes few messages.
    """

    def __init__(self, server: Server, title: str, cancelled: threading.Event | None = None) -> None:
        self._server, self._title, self._cancelled = server, title, cancelled
        self._message = self._shown = ""
        self._output: deque[str] = deque()
        self._token: str | None = None

    def report(self, message: str) -> None:
        self._message = message

    def write(self, text: str) -> None:
        self._output.append(text)

    async def follow(self, job: Future[T]) -> T:
        result = asyncio.wrap_future(job)
        # The job does not wait for the client's consent to show a bar.
        beginning = asyncio.ensure_future(self._begin())
        try:
            while not result.done():
                await asyncio.wait([result], timeout=_POLL_SECONDS)
                self._show()
            return result.result()
        finally:
            beginning.cancel()
            if self._token:
                self._server.work_done_progress.end(self._token, types.WorkDoneProgressEnd())

    async def _begin(self) -> None:
        if self._server.client_supports("window.work_done_progress"):
            token, bars = str(uuid.uuid4()), self._server.work_done_progress
            with contextlib.suppress(JsonRpcException):
                await asyncio.shield(bars.create_async(token))  # pygls 2 fails on the answer to a cancelled request.
                bars.begin(token, types.WorkDoneProgressBegin(self._title, cancellable=self._cancelled is not None))
                if cancelled := self._cancelled:
                    bars.tokens[token].add_done_callback(lambda _: cancelled.set())
                self._token = token

    def _show(self) -> None:
        if self._token and self._message != self._shown:
            self._shown = self._message
            self._server.work_done_progress.report(self._token, types.WorkDoneProgressReport(message=self._shown))
        if text := "".join(self._output.popleft() for _ in range(len(self._output))).rstrip():
            self._server.window_log_message(types.LogMessageParams(types.MessageType.Info, text))
