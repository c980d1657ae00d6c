"""Delivering diagnostics: pushed, unless the client pulls."""

from __future__ import annotations

from typing import NamedTuple

from lsprotocol import types

from gradpath.check import Report
from gradpath.lsp.messages.diagnostic import as_diagnostic
from gradpath.lsp.server import NAME, Server
from gradpath.lsp.workspace.open_files import OpenFile


class _Delivery(NamedTuple):
    version: int | None
    reports: list[Report]


class Diagnostics:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._client_pulls = False
        self._pushed: dict[str, _Delivery] = {}
        self._pulled: dict[str, _Delivery] = {}

    def initialize(self, _: types.InitializeParams) -> None:
        # A client that cannot be told to pull again would miss what an edit of another file changes.
        supports = self._server.client_supports
        if supports("text_document.diagnostic") and supports("workspace.diagnostics.refresh_support"):
            self._client_pulls = True
            options = types.DiagnosticOptions(
                inter_file_dependencies=True, workspace_diagnostics=False, identifier=NAME
            )

            @self._server.feature(types.TEXT_DOCUMENT_DIAGNOSTIC, options)
            async def pull(params: types.DocumentDiagnosticParams) -> types.RelatedFullDocumentDiagnosticReport:
                reports = await self._pull(params.text_document.uri)
                return types.RelatedFullDocumentDiagnosticReport([as_diagnostic(self._server, r) for r in reports])

    def deliver(self) -> None:
        files = list(self._server.files)
        still_open = {part.uri for file in files for part in file.parts}
        for uri in self._pushed.keys() - still_open:
            del self._pushed[uri]
            self._server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
        self._pulled = {uri: delivery for uri, delivery in self._pulled.items() if uri in still_open}
        for file in files:
            if (reports := self._server.checks.reports.get(file.path)) is not None:
                (self._ask_to_pull if self._is_pulled(file) else self._push)(file, reports)

    def _is_pulled(self, file: OpenFile) -> bool:
        """Returns whether the file's diagnostics are pulled.

        Clients pull only the cells on view, if any, and an edit of one cell changes the others.
        """
        return self._client_pulls and not file.is_notebook

    def _push(self, file: OpenFile, reports: list[Report]) -> None:
        for cell, (uri, version) in enumerate(file.parts, 1):
            delivery = _Delivery(version, [report for report in reports if (report.place.cell or 1) == cell])
            if self._pushed.get(uri) != delivery:
                self._pushed[uri] = delivery
                diagnostics = [as_diagnostic(self._server, report) for report in delivery.reports]
                self._server.text_document_publish_diagnostics(
                    types.PublishDiagnosticsParams(uri, diagnostics, version)
                )

    def _ask_to_pull(self, file: OpenFile, reports: list[Report]) -> None:
        """Tell the client of a change in the reports, unless its own edit made it pull them anyway."""
        ((uri, version),) = file.parts
        if (old := self._pulled.get(uri)) and old.version == version and old.reports != reports:
            del self._pulled[uri]
            self._server.workspace_diagnostic_refresh(None)

    async def _pull(self, uri: str) -> list[Report]:
        file = self._server.files.holding(uri)
        if file is None or not self._is_pulled(file):
            return []
        reports = await self._server.checks.settled(file.path)
        if file := self._server.files.at(file.path):
            self._pulled[file.uri] = _Delivery(file.parts[0].version, reports)
        return reports


def register(server: Server) -> None:
    diagnostics = Diagnostics(server)
    server.on_initialize.append(diagnostics.initialize)
    server.checks.listeners.append(diagnostics.deliver)
