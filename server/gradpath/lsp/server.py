"""The state that the features share."""

from __future__ import annotations

import asyncio
import json
import logging
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from lsprotocol import types
from pygls.exceptions import FeatureNotificationError
from pygls.lsp.server import LanguageServer

from gradpath import __version__
from gradpath.check import Place
from gradpath.lsp.run_results.observations import Observations
from gradpath.lsp.wire.decoding import tolerant_converter
from gradpath.lsp.wire.positions import Positions
from gradpath.lsp.wire.protocol import Protocol
from gradpath.lsp.workspace.checks import Checks
from gradpath.lsp.workspace.folders import Folders
from gradpath.lsp.workspace.lookups import Lookups
from gradpath.lsp.workspace.open_files import OpenFiles
from gradpath.lsp.workspace.priority import Priority

NAME = "gradpath"

_ALL_CELLS = types.NotebookDocumentFilterWithNotebook("jupyter-notebook")
"""An editor counts Markdown cells too, so the numbers of the others depend on them."""
_PYTHON_CELLS = types.NotebookDocumentFilterWithCells([types.NotebookCellLanguage("python")])

_log = logging.getLogger(__name__)


class Server(LanguageServer):
    protocol: Protocol

    def __init__(self) -> None:
        notebooks = types.NotebookDocumentSyncOptions([_ALL_CELLS, _PYTHON_CELLS], save=True)
        super().__init__(
            NAME,
            __version__,
            notebook_document_sync=notebooks,
            protocol_cls=Protocol,
            converter_factory=tolerant_converter,
        )
        self.files = OpenFiles()
        self.folders = Folders(self.warn_soon)
        priority = Priority()
        self.checks = Checks(self.files, self.folders, priority, self.complain)
        self.lookups = Lookups(self.files, self.folders, priority)
        self.observations = Observations(self.files)
        self.positions = Positions(None)
        self.trusted = True
        """Whether the workspace is trusted. In Restricted Mode, nothing of the workspace may be run."""
        # pygls takes one handler for each message, so features share these three through lists.
        self.on_initialize: list[Callable[[types.InitializeParams], None]] = []
        self.on_initialized: list[Callable[[], None]] = []
        self.on_exit: list[Callable[[], None]] = []
        self._complaints: set[str] = set()
        self._loop: asyncio.AbstractEventLoop | None = None

    def client_supports(self, capability: str) -> Any:
        """The value at a dotted path into the client's capabilities, or None."""
        value: Any = self.client_capabilities
        for name in capability.split("."):
            value = getattr(value, name, None)
        return value

    def client_declines(self, capability: str) -> bool:
        """Returns whether the client says no outright.

        Many small clients announce nothing, and pass over a field that they do not know.
        """
        return self.client_supports(capability) is False

    @property
    def client_is_extension(self) -> bool:
        """Returns whether the client understands our own `gradpath/...` messages."""
        experimental = self.client_supports("experimental")
        return isinstance(experimental, dict) and experimental.get(NAME) is True

    def markup(self, text: str) -> types.MarkupContent:
        """The text, which is Markdown that also reads as plain text, in the format that the client prefers."""
        formats = self.client_supports("text_document.hover.content_format") or ()
        kind = next((each for each in formats if isinstance(each, types.MarkupKind)), types.MarkupKind.PlainText)
        return types.MarkupContent(kind, text)

    def location(self, place: Place) -> types.Location:
        return types.Location(self.files.part(place.path, place.cell).uri, self.positions.range(place))

    def begin(self, params: types.InitializeParams) -> None:
        self._loop = asyncio.get_running_loop()
        self.protocol.keep_buffers_exactly()
        self.positions = Positions(self.workspace.position_encoding)
        for hook in self.on_initialize:
            hook(params)

    def complain(self, message: str) -> None:
        """Show a lasting problem once, however often it is met. Any thread may call this."""
        if self._loop and message not in self._complaints:
            self._complaints.add(message)
            self.warn_soon(message)

    def admit(self, what: str, error: BaseException) -> None:
        """Say that a fault of gradpath's has affected the diagnostics. Any thread may call this."""
        self.complain(
            f"{what} ({type(error).__name__}), so squiggles may be missing or out of date. "
            "Please report it, with the server's log."
        )

    def warn_soon(self, message: str) -> None:
        """Any thread may call this."""
        if self._loop:
            self._loop.call_soon_threadsafe(self.warn, message)

    def warn(self, message: str) -> None:
        self.tell(message, types.MessageType.Warning)

    def tell(self, message: str, kind: types.MessageType = types.MessageType.Info) -> None:
        # VS Code makes `[text](command:...)` in a notification a link, and messages quote the workspace's files.
        text = f"{NAME}: {message}".replace("](", "] (")
        self.window_show_message(types.ShowMessageParams(kind, text))

    def report_server_error(self, error: Exception, source: Any) -> None:
        """Log an error, where pygls would show a pop-up for a client's bad message."""
        _log.error("%s", error, exc_info=error)
        if isinstance(error, (json.JSONDecodeError, UnicodeDecodeError)):
            self.protocol.refuse(None, types.ErrorCodes.ParseError, str(error))
        elif source is FeatureNotificationError:
            self.admit("A change in the editor was not followed", error)

    def exit(self) -> NoReturn:
        """End the process at once: an orderly end would wait for the threads that read input and analyse."""
        try:
            for hook in self.on_exit:
                hook()
            sys.stderr.flush()
        finally:
            os._exit(0 if self.protocol.was_shut_down else 1)
