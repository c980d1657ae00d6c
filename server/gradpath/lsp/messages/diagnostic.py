"""A report in LSP's terms, with a link to its rule's page."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path

from lsprotocol import types

from gradpath import __version__
from gradpath.check import Report
from gradpath.lsp.messages.links import extension_command
from gradpath.lsp.server import NAME, Server
from gradpath.project.cache_folder import cache_folder
from gradpath.source import storage
from gradpath_rules.diagnostic import Severity
from gradpath_rules.registry import all_rules

_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.HINT: types.DiagnosticSeverity.Hint,
}


def as_diagnostic(server: Server, report: Report) -> types.Diagnostic:
    page = _page_uri(report.code) if _client_takes(server, "code_description_support") else None
    if page and server.client_is_extension:  # The file itself would open as raw Markdown.
        page = extension_command("gradpath.showRule", page)
    notes = report.related if _client_takes(server, "related_information") else ()
    related = [types.DiagnosticRelatedInformation(server.location(place), text) for place, text in notes]
    message = f"{report.message}. {report.repair}" if report.repair and not report.fixes else report.message
    return types.Diagnostic(
        range=server.positions.range(report.place),
        message=message,
        severity=_SEVERITIES[report.severity],
        code=report.code,
        code_description=types.CodeDescription(page) if page else None,
        source=NAME,
        related_information=related or None,
    )


def _client_takes(server: Server, capability: str) -> bool:
    """Returns whether the client takes a field of diagnostics.

    LSP 3.17 has these only for pushed diagnostics, and later clients may name them only for pulled ones.
    """
    ways = ("publish_diagnostics", "diagnostic")
    return not any(server.client_declines(f"text_document.{way}.{capability}") for way in ways)


@cache
def _page_uri(code: str) -> str | None:
    """The rule's page as a local file, which opens with no network. None if the cache folder cannot be written."""
    if not (rule := all_rules().get(code)):
        return None
    path = Path(cache_folder(), "rules", __version__, f"{rule.code}-{rule.name}.md")
    try:
        os.makedirs(path.parent, exist_ok=True)
        storage.write_atomically(str(path), rule.page.encode())
    except (OSError, storage.FileError):
        return None
    return path.as_uri()
