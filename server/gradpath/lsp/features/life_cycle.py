"""Starting, and ending when the editor does."""

from __future__ import annotations

import asyncio
import os
import sys

from lsprotocol import types

from gradpath.lsp.server import Server

_WATCH_SECONDS = 2


def register(server: Server) -> None:
    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        server.begin(params)
        # An editor that we cannot see from the start runs outside our container.
        if params.process_id and _is_alive(params.process_id):
            _exit_after(params.process_id, server)

    @server.feature(types.INITIALIZED)
    def initialized(_: types.InitializedParams) -> None:
        for hook in server.on_initialized:
            hook()

    @server.feature(types.EXIT)
    def leave(_: None) -> None:
        server.exit()


def _exit_after(editor: int, server: Server) -> None:
    """Exit once the editor's process is gone.

    The end of input usually tells first, but another child of a crashed editor may hold the pipe open.
    """
    if not _is_alive(editor):
        server.exit()
    asyncio.get_running_loop().call_later(_WATCH_SECONDS, _exit_after, editor, server)


def _is_alive(process: int) -> bool:
    if sys.platform == "win32":
        return False  # There, signal 0 is no question but Ctrl+C.
    try:
        os.kill(process, 0)
    except OSError:
        return False
    return True
