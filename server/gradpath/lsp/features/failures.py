"""Telling the user when the checks fail, since a squiggle that is stale or missing would otherwise mislead."""

from __future__ import annotations

import logging

from gradpath.lsp.server import Server
from gradpath.lsp.workspace import checks


class _Teller(logging.Handler):
    """It tells each kind of failure once, however many files meet it. Any thread may log."""

    def __init__(self, server: Server) -> None:
        super().__init__(logging.ERROR)
        self._server = server
        self._told: set[tuple[str, int, object]] = set()

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        if error and (kind := (record.pathname, record.lineno, type(error))) not in self._told:
            self._told.add(kind)
            self._server.admit(record.getMessage(), error)


def register(server: Server) -> None:
    logging.getLogger(checks.__name__).addHandler(_Teller(server))
