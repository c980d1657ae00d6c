"""Checking again when a file that is not open changes: a module, the settings or the baseline."""

from __future__ import annotations

import os
from concurrent.futures import Future

from lsprotocol import types

from gradpath.lsp.server import Server
from gradpath.lsp.wire.protocol import has_failed
from gradpath.lsp.workspace.open_files import path_of
from gradpath.project.baseline import BASELINE_FILE
from gradpath.project.configuration import SETTINGS_FILE

_GOVERNING = (SETTINGS_FILE, BASELINE_FILE)


def register(server: Server) -> None:
    watching: Future[None] | None = None

    def watch() -> None:
        nonlocal watching
        if server.client_supports("workspace.did_change_watched_files.dynamic_registration"):
            watchers = [types.FileSystemWatcher(f"**/{name}") for name in ("*.py", *_GOVERNING)]
            # A folder that is removed or renamed may be reported without its files.
            watchers.append(types.FileSystemWatcher("**/*", types.WatchKind.Delete))
            options = types.DidChangeWatchedFilesRegistrationOptions(watchers)
            registration = types.Registration("files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            watching = server.client_register_capability(types.RegistrationParams([registration]))

    server.on_initialized.append(watch)

    @server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def files_changed(params: types.DidChangeWatchedFilesParams) -> None:
        events = [(path_of(change.uri, server.folders.first.path), change.type) for change in params.changes]
        if any(os.path.basename(path) in _GOVERNING for path, _ in events):
            _start_afresh(server)
            return
        folders = server.checks.folders_read()
        events = [(path, kind) for path, kind in events if path.endswith(".py") or path in folders]
        if any(kind != types.FileChangeType.Changed for _, kind in events):
            server.checks.recheck_all()  # An import may now mean another file.
        elif closed := [path for path, _ in events if not server.files.at(path)]:
            # Even with no known reader: the check in progress may be one.
            server.checks.recheck(reader for path in closed for reader in server.checks.readers_of(path))

    def saved(_: types.DidSaveTextDocumentParams | types.DidSaveNotebookDocumentParams) -> None:
        """Look at the disk again on a save, if the client watches no files."""
        if watching is None or has_failed(watching):
            _start_afresh(server)

    server.feature(types.TEXT_DOCUMENT_DID_SAVE)(saved)
    server.feature(types.NOTEBOOK_DOCUMENT_DID_SAVE)(saved)


def _start_afresh(server: Server) -> None:
    server.folders.configure(server.folders.options)
    server.checks.recheck_all()
