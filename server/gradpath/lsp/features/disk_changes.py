"""Checking again when something changes on disk: code, a config, a folder, the settings or the baseline."""

from __future__ import annotations

import os
from concurrent.futures import Future

from lsprotocol import types

from gradpath.lsp.server import Server
from gradpath.lsp.wire.protocol import has_failed
from gradpath.lsp.workspace.open_files import path_of
from gradpath.project.baseline import BASELINE_FILE
from gradpath.project.catalogue import CONFIG_SUFFIXES
from gradpath.project.configuration import SETTINGS_FILE
from gradpath.project.discovery import SUFFIXES

_GOVERNING = (SETTINGS_FILE, BASELINE_FILE, ".gitignore")


def register(server: Server) -> None:
    watching: Future[None] | None = None

    def watch() -> None:
        nonlocal watching
        if server.client_supports("workspace.did_change_watched_files.dynamic_registration"):
            names = (*(f"*{suffix}" for suffix in SUFFIXES + CONFIG_SUFFIXES), *_GOVERNING)
            watchers = [types.FileSystemWatcher(f"**/{name}") for name in names]
            # A folder that is made, removed or renamed may be reported without its files.
            watchers += [
                types.FileSystemWatcher("**/*", each) for each in (types.WatchKind.Create, types.WatchKind.Delete)
            ]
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
        files = {path for path, _ in events if path.lower().endswith(SUFFIXES + CONFIG_SUFFIXES)}
        made_or_removed = {path for path, kind in events if kind != types.FileChangeType.Changed}
        of_layout = any(path.lower().endswith(SUFFIXES) for path in made_or_removed)
        server.checks.disk_changed(files, of_layout=of_layout or _has_folder(server, made_or_removed - files))

    def saved(_: types.DidSaveTextDocumentParams | types.DidSaveNotebookDocumentParams) -> None:
        """Look at the disk again on a save, if the client watches no files."""
        if watching is None or has_failed(watching):
            _start_afresh(server)

    server.feature(types.TEXT_DOCUMENT_DID_SAVE)(saved)
    server.feature(types.NOTEBOOK_DOCUMENT_DID_SAVE)(saved)


def _has_folder(server: Server, paths: set[str]) -> bool:
    """Returns whether any path is, or may have been, a folder of code or configs."""

    def looks_like_one(path: str) -> bool:
        name = os.path.basename(path)
        is_folder = os.path.isdir(path) if os.path.exists(path) else "." not in name
        return is_folder and not name.startswith(".") and name != "__pycache__"

    return bool(paths) and (any(map(looks_like_one, paths)) or not paths.isdisjoint(server.checks.folders_read()))


def _start_afresh(server: Server) -> None:
    server.folders.configure(server.folders.options)
    server.checks.start_afresh()
