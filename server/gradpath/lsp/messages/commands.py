"""The commands of `workspace/executeCommand`. Each takes at most one argument, an object."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import unquote

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from gradpath.lsp.server import Server
from gradpath.lsp.workspace.open_files import OpenFile

T = TypeVar("T")

RUN = "gradpath.run"
CANCEL = "gradpath.cancel"
CLEAR = "gradpath.clear"
PICTURE = "gradpath.picture"
WHY = "gradpath.why"
ANNOTATIONS = "gradpath.annotations"
LOOPS = "gradpath.loops"
LOCATE = "gradpath.locate"


class Argument:
    """A command's object. Asking for a field that is wrong fails the request, and names the field."""

    def __init__(self, server: Server, command: str, fields: Any) -> None:
        self._server, self._command, self._fields = server, command, fields
        if not isinstance(fields, dict):
            raise self._wrong("takes one object")

    def optional(self, name: str, kind: type[T]) -> T | None:
        value = self._fields.get(name)
        if value is not None and (type(value) is not kind or (isinstance(value, int) and value < 0)):
            raise self._wrong(f"cannot take {value!r} as `{name}`")
        return value if isinstance(value, kind) else None

    def required(self, name: str, kind: type[T]) -> T:
        if (value := self.optional(name, kind)) is None:
            raise self._wrong(f"needs `{name}`")
        return value

    def document(self) -> tuple[OpenFile, int | None]:
        """The open file that `uri` names, and the cell if it names one."""
        uri = self.required("uri", str)
        if (file := self._server.files.holding(uri)) is None:
            raise self._wrong(f"needs an open Python file, which {uri} is not")
        return file, None if unquote(uri) == unquote(file.uri) else file.cell_of(uri)

    def position(self) -> types.Position:
        inner = Argument(self._server, self._command, self.required("position", dict))
        return types.Position(inner.required("line", int), inner.required("character", int))

    def _wrong(self, problem: str) -> JsonRpcInvalidParams:
        return JsonRpcInvalidParams(f"{self._command} {problem}")


def add_command(server: Server, name: str, handler: Callable[[Argument], Awaitable[Any]]) -> None:
    async def execute(*arguments: Any) -> Any:
        if task := asyncio.current_task():
            server.protocol.when_cancelled(task.cancel)
        # The request has its answer by then, and pygls would log a traceback.
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(0)  # Where a cancellation that came first takes effect.
            return await handler(Argument(server, name, arguments[0] if arguments else {}))
        return None

    # pygls takes the first annotation for a class, which `Any` is not on Python 3.10.
    execute.__annotations__ = {}
    server.command(name)(execute)
