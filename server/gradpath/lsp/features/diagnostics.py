"""Delivering diagnostics: pushed, unless the file is open and the client pulls."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from lsprotocol import types

from gradpath.check import Place, Report
from gradpath.lsp.messages.diagnostic import as_diagnostic
from gradpath.lsp.run_results.twins import without_twins
from gradpath.lsp.server import NAME, Server
from gradpath.lsp.workspace.open_files import OpenFile


class _Delivery(NamedTuple):
    version: int | None
    reports: list[Report]

    @classmethod
    def of(cls, version: int | None, reports: list[Report]) -> _Delivery:
        """A delivery of just what the client sees, so that a change in the fixes alone sends nothing."""
        seen = [Report(r.code, r.name, r.severity, r.message, r.place, r.related) for r in reports]
        return cls(version, seen)


_NOTHING = _Delivery(None, [])


class Diagnostics:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._client_pulls = False
        self._pushed: dict[str, _Delivery] = {}
        self._pulled: dict[str, _Delivery] = {}
        self._closed: dict[str, _Delivery] = {}
        """What was pushed for closed files, by path. It stays on a file that is opened until something replaces it."""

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
        files, checks = list(self._server.files), self._server.checks
        still_open = {part.uri for file in files for part in file.parts}
        if closed := self._pushed.keys() - still_open:
            replaced = {unquote(_uri(path)) for path, reports in checks.revised.items() if reports}
            for uri in closed:
                del self._pushed[uri]
                if unquote(uri) not in replaced:
                    self._publish(uri, _NOTHING)
        self._pulled = {uri: delivery for uri, delivery in self._pulled.items() if uri in still_open}
        for path, reports in checks.revised.items():
            self._push_closed(path, self._once(reports))
        for file in files:
            if file.path in checks.reports:
                (self._ask_to_pull if self._is_pulled(file) else self._push)(
                    file, self._once(checks.reports[file.path])
                )

    def _once(self, reports: list[Report]) -> list[Report]:
        checks = self._server.checks
        if not (
            reports and (observed := [r for result in self._server.observations.findings() for r in result.reports])
        ):
            return reports
        shown = [report for each in (*checks.reports.values(), *checks.revised.values()) for report in each]
        return without_twins(reports, shown, observed)

    def _is_pulled(self, file: OpenFile) -> bool:
        """Returns whether the file's diagnostics are pulled.

        Clients pull only the cells on view, if any, and an edit of one cell changes the others.
        """
        return self._client_pulls and not file.is_notebook

    def _publish(self, uri: str, delivery: _Delivery) -> None:
        diagnostics = [as_diagnostic(self._server, report) for report in delivery.reports]
        self._server.text_document_publish_diagnostics(
            types.PublishDiagnosticsParams(uri, diagnostics, delivery.version)
        )

    def _push_closed(self, path: str, reports: list[Report]) -> None:
        delivery = _Delivery.of(None, list(map(_outside_cells, reports)))
        if self._closed.pop(path, _NOTHING) != delivery:
            self._publish(_uri(path), delivery)
        if reports:
            self._closed[path] = delivery

    def _push(self, file: OpenFile, reports: list[Report]) -> None:
        if self._closed.pop(file.path, None) and unquote(_uri(file.path)) not in (unquote(p.uri) for p in file.parts):
            self._publish(_uri(file.path), _NOTHING)
        for cell, (uri, version) in enumerate(file.parts, 1):
            delivery = _Delivery.of(version, [report for report in reports if (report.place.cell or 1) == cell])
            if self._pushed.get(uri) != delivery:
                self._pushed[uri] = delivery
                self._publish(uri, delivery)

    def _ask_to_pull(self, file: OpenFile, reports: list[Report]) -> None:
        """Tell the client of a change in the reports, unless its own edit made it pull them anyway."""
        ((uri, version),) = file.parts
        if file.path in self._closed:  # VS Code opens files that it does not show, and never pulls for those.
            self._push_closed(file.path, reports)
        if (old := self._pulled.get(uri)) and old.version == version and old != _Delivery.of(version, reports):
            del self._pulled[uri]
            self._server.workspace_diagnostic_refresh(None)

    async def _pull(self, uri: str) -> list[Report]:
        file = self._server.files.holding(uri)
        if file is None or not self._is_pulled(file):
            return []
        reports = self._once(await self._server.checks.settled(file.path))
        if file := self._server.files.at(file.path):
            self._push_closed(file.path, [])  # A client shows what is pushed beside what it pulls.
            self._pulled[file.uri] = _Delivery.of(file.parts[0].version, reports)
        return reports


def _uri(path: str) -> str:
    return Path(path).as_uri()


def _outside_cells(report: Report) -> Report:
    """The report at the start of its notebook, if it lies in one. The cells of a closed notebook have no URI."""
    place = report.place
    if place.cell is None:
        return report
    message = f"Cell {place.cell}, line {place.line}: {report.message}"
    return replace(report, place=Place(place.path, None, 1, 1, 1, 1, "", ""), message=message, related=())


def register(server: Server) -> None:
    diagnostics = Diagnostics(server)
    server.on_initialize.append(diagnostics.initialize)
    server.checks.listeners.append(diagnostics.deliver)
