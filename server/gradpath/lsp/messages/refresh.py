"""Asking the client to fetch its lenses or inlay hints again."""

from __future__ import annotations

from collections.abc import Callable

from gradpath.lsp.server import Server


def refresher(server: Server, capability: str, send: Callable[[None], object]) -> Callable[[], None]:
    """A function that sends the request. It is also called whenever a run's results or the editor's settings change."""
    options = None

    def refresh() -> None:
        if server.client_supports(f"workspace.{capability}.refresh_support"):
            send(None)

    def note_settings(*_: object) -> None:
        nonlocal options
        old, options = options, server.folders.options
        if old not in (None, options):
            refresh()

    server.on_initialized.append(note_settings)
    server.checks.listeners.append(note_settings)
    server.observations.listeners.append(refresh)
    return refresh
