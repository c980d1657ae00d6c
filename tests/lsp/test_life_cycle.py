import subprocess
import sys

import pytest

from support.lsp_client import PATIENCE, span
from support.programs import DISCARDED

# The real server, whose analysis of a file that says `stall` lasts until it is cancelled.
STALLING = """
import time
from gradpath import analysis
from gradpath.lsp import serve

def diagnose_file(source, project, cancelled, real=analysis.diagnose_file, **tier):
    if "stall" in source.text:
        print("stalled", flush=True)
        while not cancelled():
            time.sleep(0.001)
        raise analysis.Cancelled
    return 1 / 0 if "crash" in source.text else real(source, project, cancelled, **tier)

analysis.diagnose_file = diagnose_file
serve()
"""


def test_messages_out_of_order_are_refused(start):
    editor = start()
    editor.open("early.py", DISCARDED)
    assert editor.response("shutdown")["error"]["code"] == -32002
    editor.initialize()
    assert editor.response("initialize", {"capabilities": {}})["error"]["code"] == -32600
    assert editor.request("shutdown") is None
    assert editor.response("shutdown")["error"]["code"] == -32600
    editor.notify("exit")
    assert editor.process.wait(PATIENCE) == 0
    assert not editor.diagnostics


def test_malformed_messages_are_answered_and_survived(start):
    editor = start(provoked=True)
    editor.answers["workspace/configuration"] = lambda _: 7
    editor.initialize({"workspace": {"configuration": True}}, initializationOptions=["not", "a", "table"])
    for body, code in [(b"{not json", -32700), (b'"\xff"', -32700), (b"[]", -32600), (b'{"id": 1}', -32600)]:
        editor.send_bytes(body)
        assert editor.until(lambda message: "error" in message)["error"]["code"] == code
    assert editor.response("textDocument/codeAction", {"range": 3})["error"]["code"] == -32602
    assert editor.response("no/such/method")["error"]["code"] == -32601

    never_opened = {"uri": editor.uri("never.py"), "version": 2}
    editor.notify("textDocument/didChange", {"textDocument": never_opened, "contentChanges": [{"text": ""}]})
    editor.notify("textDocument/didChange", {"textDocument": never_opened, "contentChanges": []})
    editor.notify("notebookDocument/didChange", {"notebookDocument": never_opened, "change": {}})
    editor.notify("textDocument/didOpen", {"textDocument": None})
    editor.close(never_opened["uri"])
    editor.notify("$/cancelRequest", {"id": 999})
    editor.send(id="never asked", result=None)
    editor.open("model.py", "opened = twice")
    assert editor.codes(editor.open("model.py", DISCARDED + "# \ud83d\n")) in ([], ["GP101"])
    editor.published(editor.uri("model.py"), ["GP101"])
    assert not editor.received("window/showMessage")


@pytest.mark.parametrize("ending", ["exit", "end of input"])
def test_the_server_ends_even_in_the_middle_of_a_check(start, ending):
    editor = start(["-c", STALLING]).initialize()
    editor.open("model.py", "stall")
    editor.notify("exit") if ending == "exit" else editor.process.stdin.close()
    assert editor.process.wait(PATIENCE) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="there, only the end of input tells")
def test_the_server_ends_with_its_editor(start):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as owner:
        editor = start().initialize(processId=owner.pid)
        owner.kill()
    assert editor.process.wait(PATIENCE) == 1


def test_a_long_check_blocks_no_request_and_an_edit_cancels_it(start):
    editor = start(["-c", STALLING]).initialize()
    uri = editor.open("model.py", "stall")
    while "stalled" not in editor.log:
        assert editor.actions(editor.uri("other.py"), span(0, 0)) == {}
    waiting = {"textDocument": {"uri": uri}, "range": span(0, 0), "context": {"diagnostics": []}}
    editor.send(id="waiting", method="textDocument/codeAction", params=waiting)
    editor.notify("$/cancelRequest", {"id": "waiting"})
    assert editor.until(lambda message: message.get("id") == "waiting")["error"]["code"] == -32800

    editor.change(uri, DISCARDED)
    assert editor.codes(uri) == ["GP101"]
    assert [each["version"] for each in editor.received("textDocument/publishDiagnostics")] == [2]


def test_a_failed_analysis_is_reported_and_the_server_goes_on(start):
    editor = start(["-c", STALLING]).initialize()
    (notice,) = editor.published(editor.open("a.py", "crash"))
    assert notice["code"] == "GP002"
    assert "ZeroDivisionError" in notice["message"]
    assert editor.codes(editor.open("b.py", DISCARDED)) == ["GP101"]
