"""Hover, hints at cuts and the picture of why, none of which runs anything."""

import json
from pathlib import Path
from urllib.parse import unquote

from support.lens_client import EXTENSION, execute, hover, labels, messages, position
from support.lsp_client import span
from support.programs import CALLER, HELPER, HELPER_FIXED, LEGACY, UNWRAPPED, write

BUSY_CHECKS = """
import threading

def register(server):
    @server.command("test.occupy")
    async def occupy(path: str):
        await server.checks.in_project(path, lambda project: threading.Event().wait())
"""
NET = """\
import torch
class Body(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 2)
    def forward(self, x):
        hidden = self.layer(x)
        return hidden.tanh()
"""
TRAINS_NET = """\
import torch
from net import Body
body, head, x = Body(), torch.nn.Linear(2, 1), torch.ones(2)
optimizer = torch.optim.SGD([*body.parameters(), *head.parameters()], lr=0.1)
head(body(x)).sum().backward()
optimizer.step()
"""


def test_hover_follows_edits_and_counts_columns_in_the_clients_units(editor):
    uri = editor.open("model.py", UNWRAPPED.replace("w = ", 'mood = "🙂🙂"; w = '))
    params = {"textDocument": {"uri": uri}, "position": position(editor, uri, "w = ")}
    found = editor.request("textDocument/hover", params)
    assert (found["range"], found["contents"]["kind"]) == (span(1, 15, 1, 16), "plaintext")
    assert "No gradient from the loss reaches it: `(w * 2).data` on line 3" in found["contents"]["value"]
    assert hover(editor, uri, "mood") is None

    editor.change(uri, "", span(2, 14, 2, 19))
    assert "Gradient from the loss can reach it" in hover(editor, uri, "w = ")
    assert editor.request("textDocument/hover", params | {"position": {"line": 99, "character": 9}}) is None


def test_hover_uses_a_caller_in_a_file_that_is_not_open(editor):
    write(editor.root, {"net.py": NET, "train.py": TRAINS_NET})
    uri = editor.open("net.py", NET)
    editor.settled(uri)
    assert "Gradient from the loss can reach it" in hover(editor, uri, "hidden = ")

    write(editor.root, {"train.py": TRAINS_NET.replace("body(x)", "body(x).detach()")})
    editor.notify("workspace/didChangeWatchedFiles", {"changes": [{"uri": editor.uri("train.py"), "type": 2}]})
    said = hover(editor, uri, "hidden = ")
    assert "No gradient from the loss reaches it" in said
    assert "train.py" in said


def test_the_users_text_in_a_hover_stays_inside_code_spans(start):
    editor = start().initialize(EXTENSION)
    uri = editor.open("model.py", UNWRAPPED.replace("(w * 2)", '(w * len("`[a](command:b)"))'))
    assert '`` (w * len("`[a](command:b)")).data `` on [line 3](' in hover(editor, uri, "w = ")


def test_a_line_in_a_hover_is_a_link_that_the_client_can_follow(start):
    def link(capabilities):
        editor = start().initialize(capabilities)
        uri = editor.open("my (1) %41.py", UNWRAPPED)
        return uri, hover(editor, uri, "w = ").partition("[line 3](")[2].partition(")")[0]

    uri, address = link({"textDocument": EXTENSION["textDocument"]})
    assert unquote(address) == f"{unquote(uri)}#L3"
    uri, address = link(EXTENSION)
    command, _, query = address.partition("?")
    assert (command, json.loads(unquote(unquote(query)))) == ("command:gradpath.reveal", [uri, 2, 7])


def test_hover_and_lenses_do_not_wait_for_a_check(start, tmp_path):
    write(tmp_path, {"features/occupy.py": BUSY_CHECKS})
    script = (
        f"from gradpath.lsp import features, serve; features.__path__.append({str(tmp_path / 'features')!r}); serve()"
    )
    editor = start(["-c", script]).initialize()
    editor.send(id="busy", method="workspace/executeCommand", params={"command": "test.occupy", "arguments": ["/a.py"]})
    assert hover(editor, editor.open("first.py", "a = 1"), "a") is None
    uri = editor.open("model.py", UNWRAPPED)
    assert "`w` is a leaf" in hover(editor, uri, "w = ")
    assert editor.request("textDocument/codeLens", {"textDocument": {"uri": uri}})
    assert uri not in editor.diagnostics


def test_hints_at_cuts_are_optional_and_follow_other_files(start):
    editor = start().initialize(EXTENSION)
    uri = editor.open("legacy.py", LEGACY)
    assert labels(editor, uri) == {}
    editor.notify("workspace/didChangeConfiguration", {"settings": {"gradpath": {"cutHints": True}}})
    editor.expect("workspace/inlayHint/refresh")
    assert labels(editor, uri) == {"print(loss.data": "cuts graph"}
    editor.change(uri, LEGACY.replace("loss.data", "loss"))
    assert labels(editor, uri) == {}

    write(editor.root, {"helper.py": HELPER})
    helper, caller = editor.open("helper.py", HELPER), editor.open("caller.py", f"{CALLER}print(loss.item())\n")
    assert labels(editor, caller) == {}
    editor.history.clear()
    editor.change(helper, HELPER_FIXED)
    editor.expect("workspace/inlayHint/refresh")
    assert labels(editor, caller) == {"print(loss.item()": "cuts graph"}


def test_why_shows_the_path_whose_links_follow_the_text(start):
    editor = start().initialize(EXTENSION)
    uri = editor.open("model.py", UNWRAPPED)
    assert "unwraps the graph" in execute(
        editor, "gradpath.why", {"uri": uri, "position": position(editor, uri, "w =")}
    )
    shown = editor.expect("gradpath/showPicture")
    assert shown["title"] == "The gradient of w"
    assert '"line":3,"column":8' in shown["html"]

    link = {"path": str(editor.root / "model.py"), "cell": None, "line": 3, "column": 8}
    editor.change(uri, "# A comment.\n\n", span(0, 0))
    assert execute(editor, "gradpath.locate", link) == {"uri": uri, "range": span(4, 7)}
    assert execute(editor, "gradpath.locate", link | {"path": str(editor.root / "other.py")}) is None
    assert not editor.received("gradpath/pictureOutdated")
    editor.change(uri, "", span(4, 14, 4, 19))
    assert editor.expect("gradpath/pictureOutdated") == {"outdated": True}


def test_any_other_client_gets_the_picture_as_a_file(start):
    editor = start().initialize({"window": {"showDocument": {"support": True}}})
    uri = editor.open("model.py", UNWRAPPED)
    assert execute(editor, "gradpath.why", {"uri": uri, "position": position(editor, uri, "import")}) is None
    assert "No tensor or layer is known here" in messages(editor)
    execute(editor, "gradpath.why", {"uri": uri, "position": position(editor, uri, "loss")})
    page = Path(f"{editor.root}.cache", "picture.html")
    assert editor.expect("window/showDocument") == {"uri": page.as_uri(), "external": True}
    assert "(w * 2).data" in page.read_text()


def test_a_wrong_argument_is_named(start):
    editor = start(provoked=True).initialize()
    uri = editor.open("model.py", UNWRAPPED)
    for command, argument, problem in [
        ("gradpath.why", {"uri": uri}, "needs `position`"),
        ("gradpath.why", {"uri": uri, "position": {"line": -1, "character": 0}}, "cannot take -1 as `line`"),
        ("gradpath.run", {"uri": uri, "qualname": 3}, "cannot take 3 as `qualname`"),
        ("gradpath.run", {"uri": editor.uri("closed.py")}, "needs an open Python file"),
        ("gradpath.run", uri, "takes one object"),
    ]:
        error = editor.response("workspace/executeCommand", {"command": command, "arguments": [argument]})["error"]
        assert (error["code"], problem in error["message"]) == (-32602, True)


def test_hints_lie_on_the_lines_that_were_asked_for(start):
    editor = start().initialize(initializationOptions={"settings": {"cutHints": True}})
    uri = editor.open("model.py", UNWRAPPED)

    def count(*where):
        return len(editor.request("textDocument/inlayHint", {"textDocument": {"uri": uri}, "range": span(*where)}))

    assert [count(0, 0, 1, 9), count(2, 0, 2, 0), count(3, 0, 9, 0)] == [0, 1, 0]
