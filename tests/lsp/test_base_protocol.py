"""What LSP allows of any message, and pygls alone would not take."""

import json

import pytest

from support.lens_client import execute
from support.lsp_client import span
from support.programs import DISCARDED, write

COUNTER = """
def register(server):
    server.command("test.count")(lambda: len(server.protocol._request_futures))
"""


def answer_to(editor, request):
    return editor.until(lambda message: message.get("id") == request and "method" not in message)


@pytest.mark.parametrize(
    "header",
    [b"content-length: %d", b"CONTENT-LENGTH:%d ", b"Content-Type: application/vscode-jsonrpc\r\nContent-Length: %d"],
)
def test_headers_follow_the_rules_of_http(editor, header):
    body = json.dumps({"jsonrpc": "2.0", "id": "last", "method": "shutdown"}).encode()
    editor.process.stdin.write(header % len(body) + b"\r\n\r\n" + body)
    editor.process.stdin.flush()
    assert answer_to(editor, "last") == {"jsonrpc": "2.0", "id": "last", "result": None}


def test_a_request_that_is_not_served_is_answered_so_with_or_without_params(start):
    editor = start(provoked=True).initialize()
    for method, rest in [
        ("no/such/method", {}),
        ("$/unknown", {}),
        ("$/setTrace", {"params": {"value": "off"}}),
        ("$/cancelRequest", {"params": {"id": 1}}),
    ]:
        editor.send(id=method, method=method, **rest)
        assert answer_to(editor, method)["error"]["code"] == -32601


def test_an_unknown_notification_without_params_is_ignored(editor):
    editor.send(method="$/unknown")
    assert editor.request("shutdown") is None
    assert editor.log == ""


def test_values_of_a_later_version_are_passed_over(start):
    capabilities = {
        "general": {"positionEncodings": ["utf-7", "utf-8"]},
        "textDocument": {
            "documentSymbol": {"symbolKind": {"valueSet": [1, 99]}},
            "publishDiagnostics": {"tagSupport": {"valueSet": [1, 3]}},
            "somethingNew": {},
        },
        "workspace": {"workspaceEdit": {"resourceOperations": ["copy"], "failureHandling": "retry"}},
    }
    editor = start().initialize(capabilities, trace="compact")
    assert editor.capabilities["positionEncoding"] == "utf-8"
    uri = editor.open("model.py", DISCARDED)
    others = [{"range": span(4, 6), "message": "another server's", "severity": 5, "tags": [3]}]
    params = {"textDocument": {"uri": uri}, "range": span(4, 6), "context": {"diagnostics": others, "triggerKind": 3}}
    assert editor.request("textDocument/codeAction", params)[0]["title"] == "Assign the result to `G`"


def test_keystrokes_leave_nothing_behind(start, tmp_path):
    write(tmp_path, {"features/count.py": COUNTER})
    folder = str(tmp_path / "features")
    editor = start(["-c", f"from gradpath.lsp import features, serve; features.__path__.append({folder!r}); serve()"])
    uri = editor.initialize().open("model.py", "")
    before = execute(editor, "test.count")
    for _ in range(20):
        editor.change(uri, "#", span(0, 0))
    assert execute(editor, "test.count") == before
