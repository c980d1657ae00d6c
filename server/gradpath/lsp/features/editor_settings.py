"""The editor's settings: given at start-up, then asked for folder by folder, or pushed."""

from __future__ import annotations

import asyncio
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from gradpath.lsp.server import NAME, Server
from gradpath.lsp.workspace.folders import Options
from gradpath.lsp.workspace.open_files import local_path


class EditorSettings:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._python: Any = None
        self._common: Options = {}
        """The options of each folder that the client says nothing of."""
        self._folder_uris: list[str] = []
        self._asking: asyncio.Task[None] | None = None

    def initialize(self, params: types.InitializeParams) -> None:
        given = _table(params.initialization_options)
        self._server.trusted = given.get("trusted") is not False
        self._python, self._common = given.get("python"), _table(given.get("settings"))
        uris = [folder.uri for folder in params.workspace_folders or ()]
        self._folder_uris = uris or list(filter(None, [self._server.workspace.root_uri]))
        self._server.folders.configure(self._options({}))

    def subscribe(self) -> None:
        """Ask to be told of changes. The extension always tells, but another client need not."""
        server = self._server
        if (
            server.client_supports("workspace.did_change_configuration.dynamic_registration")
            and not server.client_is_extension
        ):
            pushed = types.DidChangeConfigurationRegistrationOptions(NAME)
            options = None if server.client_supports("workspace.configuration") else pushed
            registration = types.Registration("settings", types.WORKSPACE_DID_CHANGE_CONFIGURATION, options)
            server.client_register_capability(types.RegistrationParams([registration]))

    def folders_changed(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        """Follow the workspace's folders.

        pygls's own list loses a folder that is renamed, which is to say removed and added at once.
        """
        removed = {local_path(folder.uri) for folder in params.event.removed}
        kept = [uri for uri in self._folder_uris if local_path(uri) not in removed]
        self._folder_uris = kept + [folder.uri for folder in params.event.added]
        self.refresh()

    def changed(self, params: types.DidChangeConfigurationParams) -> None:
        if isinstance(pushed := _table(params.settings).get(NAME), dict):
            self._common = pushed
        self.refresh()

    def refresh(self) -> None:
        """Ask for the settings again. Nothing waits for the answer, which may never come."""
        if self._asking:
            self._asking.cancel()
        if self._server.client_supports("workspace.configuration"):
            self._asking = asyncio.ensure_future(self._ask())
        else:
            self._apply({})

    async def _ask(self) -> None:
        roots = self._roots()
        items = [types.ConfigurationItem(uri, NAME) for uri in roots.values()]
        try:
            # Shielded, because pygls 2 fails on the answer to a request that was cancelled.
            answers = await asyncio.shield(self._server.workspace_configuration_async(types.ConfigurationParams(items)))
        except JsonRpcException:
            answers = []
        self._apply(dict(zip(roots, answers or [], strict=False)))

    def _apply(self, answers: dict[str | None, Any]) -> None:
        if (options := self._options(answers)) != self._server.folders.options:
            self._server.folders.configure(options)
            self._server.checks.start_afresh()

    def _options(self, answers: dict[str | None, Any]) -> dict[str | None, Options]:
        tables = {root: _table(answers.get(root)) or self._common for root in self._roots()}
        return {root: {**table, "python": table.get("python") or self._python} for root, table in tables.items()}

    def _roots(self) -> dict[str | None, str | None]:
        """Returns each folder's URI, by its path."""
        return {path: uri for uri in self._folder_uris if (path := local_path(uri))} or {None: None}


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def register(server: Server) -> None:
    settings = EditorSettings(server)
    server.on_initialize.append(settings.initialize)
    server.on_initialized += [settings.subscribe, settings.refresh]
    # pygls sets attributes on a handler, which a bound method does not take.
    server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)(lambda params: settings.changed(params))
    server.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)(lambda params: settings.folders_changed(params))
