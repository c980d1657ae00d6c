"""A report in LSP's terms."""

from __future__ import annotations

from lsprotocol import types

from gradpath.check import Report
from gradpath.lsp.rule_pages import page_uri
from gradpath.lsp.server import NAME, Server
from gradpath_rules.diagnostic import Severity

_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.HINT: types.DiagnosticSeverity.Hint,
}


def as_diagnostic(server: Server, report: Report) -> types.Diagnostic:
    page = page_uri(report.code) if _client_takes(server, "code_description_support") else None
    notes = report.related if _client_takes(server, "related_information") else ()
    related = [types.DiagnosticRelatedInformation(server.location(place), text) for place, text in notes]
    return types.Diagnostic(
        range=server.positions.range(report.place),
        message=report.message,
        severity=_SEVERITIES[report.severity],
        code=report.code,
        code_description=types.CodeDescription(page) if page else None,
        source=NAME,
        related_information=related or None,
    )


def _client_takes(server: Server, capability: str) -> bool:
    """LSP 3.17 has these only for pushed diagnostics, and later clients may name them only for pulled ones."""
    ways = ("publish_diagnostics", "diagnostic")
    return not any(server.client_declines(f"text_document.{way}.{capability}") for way in ways)
