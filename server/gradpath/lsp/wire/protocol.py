"""The life cycle, and the answers to bad messages, that LSP asks of a server and pygls leaves out."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.protocol import JsonRPCRequestMessage, JsonRPCResponseMessage, LanguageServerProtocol
from pygls.workspace import Workspace

from gradpath.lsp.wire.buffers import Buffers


class Protocol(LanguageServerProtocol):
    """The one class that uses pygls's private names, `_request_futures` and `_send_data`.

    pygls has no public way to reach a request's future, or to send an error from outside a handler.
    """

    was_shut_down = False
    _buffers: Buffers | None = None

    @property
    def workspace(self) -> Workspace:
        return self._buffers or super().workspace

    def keep_buffers_exactly(self) -> None:
        """Replace pygls's workspace by `Buffers`. Call this while initializing, before any document is open."""
        plain = self.workspace
        self._buffers = Buffers(
            plain.root_uri, workspace_folders=list(plain.folders.values()), position_encoding=plain.position_encoding
        )

    def when_cancelled(self, stop: Callable[[], object]) -> None:
        """Call `stop` if the command in progress is cancelled.

        pygls answers a cancelled one at once, but lets it go on.
        """
        if self.msg_id is None:
            return
        if request := self._request_futures.get(self.msg_id):
            request.add_done_callback(lambda done: stop() if done.cancelled() else None)
        else:
            stop()  # It was cancelled before it began.

    def structure_message(self, data: dict[str, Any]) -> Any:
        """The message for a JSON object. pygls calls this on every JSON object, the inner ones too."""
        if data.get("jsonrpc") != self.VERSION:
            return data
        if "id" in data and data.get("result", ...) is None:  # Null will do as the answer to anything that we ask.
            return JsonRPCResponseMessage(data["id"], self.VERSION, None)
        if "method" in data:
            data.setdefault("params", None)  # They may be left out, which pygls allows only where it knows the method.
            if "id" in data and not self._is_request(data["method"]):
                # No handler has this name, so the answer is `MethodNotFound`.
                return JsonRPCRequestMessage(data["id"], f"{data['method']} (as a request)", self.VERSION, None)
        try:
            return super().structure_message(data)
        except JsonRpcException as error:
            code, problem = types.ErrorCodes.InvalidParams, f"malformed message: {error.__cause__}"
            # Someone waits for an answer: the client to its request, or we to ours.
            if isinstance(data.get("id"), (int, str)):
                if "method" not in data:
                    return types.ResponseErrorMessage(data["id"], types.ResponseError(code, problem))
                self.refuse(data["id"], code, problem)
            raise

    def handle_message(self, message: Any) -> None:
        method = getattr(message, "method", None)
        if not hasattr(message, "jsonrpc"):
            self.refuse(None, types.ErrorCodes.InvalidRequest, "not a JSON-RPC 2.0 message")
        elif (refusal := self._out_of_order(method)) is None:
            super().handle_message(message)
            self.was_shut_down |= method == types.SHUTDOWN
            # pygls keeps a future for every notification that it handles itself, and so for every keystroke.
            self._request_futures = {key: each for key, each in self._request_futures.items() if not each.done()}
        elif hasattr(message, "id"):
            self.refuse(message.id, *refusal)

    def refuse(self, request: int | str | None, code: types.ErrorCodes, reason: str) -> None:
        self._send_data({"jsonrpc": self.VERSION, "id": request, "error": {"code": code.value, "message": reason}})

    def _is_request(self, method: Any) -> bool:
        """Returns whether the method may be a request. pygls drops a notification's id, and would never answer."""
        return str(method) not in types.METHOD_TO_TYPES or self.get_result_type(method) is not None

    def _out_of_order(self, method: str | None) -> tuple[types.ErrorCodes, str] | None:
        if method in (None, types.EXIT):
            return None
        if self.was_shut_down:
            return types.ErrorCodes.InvalidRequest, "the server has been shut down"
        if method == types.INITIALIZE:
            return (types.ErrorCodes.InvalidRequest, "the server is already initialized") if self._buffers else None
        return None if self._buffers else (types.ErrorCodes.ServerNotInitialized, "`initialize` must come first")


def has_failed(answer: Future[Any]) -> bool:
    """Returns whether the client has refused a request of ours, or will never answer it."""
    return answer.done() and (answer.cancelled() or answer.exception() is not None)
