"""The whole tier: a file is judged under its callers, and keystrokes do not wait for that."""

import json
import subprocess
import sys

import pytest

from support.lens_client import hover
from support.lsp_client import PULLS, span
from support.programs import CALLER, DISCARDED, DISCARDED_FIXED, HELPER, HELPER_FIXED, UNWRAPPED, write

REMOVE, FIX_ALL = "Remove `.data`", "Fix all gradpath problems"
RESOLVES = {"textDocument": {"codeAction": {"dataSupport": True, "resolveSupport": {"properties": ["edit"]}}}}
# A hint shows in the editor, and not on the command line.
WARNING = 2
WHOLE, PRESUMED = f"{DISCARDED}# whole\n", f"{DISCARDED}# presumed\n"
CLEARER = "from model import gram\n# clears\n"

SEARCHING_LOOKUP = """
import os

def register(server):
    @server.command("test.search")
    async def search(uri: str):
        file = server.files.holding(uri)
        found = await server.lookups.ask(file, lambda source, project, _: project.search(source.path, "gram"))
        return [os.path.basename(each) for each in found]
"""


def every_publication(editor, uri):
    sent = (each for each in editor.received("textDocument/publishDiagnostics") if each["uri"] == uri)
    return [[found["code"] for found in each["diagnostics"]] for each in sent]


def messages(editor, uri):
    editor.loops(uri)
    return [each["message"] for each in editor.published(uri) if each["severity"] <= WARNING]


@pytest.mark.parametrize("target", ["helper.py", "."])
def test_a_file_that_is_open_alone_gets_the_command_lines_findings(editor, target):
    text = f"{HELPER}\n{DISCARDED}"
    write(editor.root, {"helper.py": text, "train.py": f"{CALLER}from helper import gram\n"})
    command = [sys.executable, "-m", "gradpath", "check", "--no-cache", "--output-format", "json", target]
    output = json.loads(subprocess.run(command, cwd=editor.root, capture_output=True, check=False).stdout)
    expected = [each["message"] for each in output]
    assert len(expected) == 2
    assert messages(editor, editor.open("helper.py", text)) == expected
    assert editor.uri("train.py") not in editor.diagnostics


def test_quick_findings_come_first_and_whole_ones_follow_for_the_same_version(stage):
    editor = stage.editor()
    write(editor.root, {"helper.py": HELPER, "train.py": CALLER})
    with stage.held():
        uri = editor.open("helper.py", f"{HELPER}\n{DISCARDED}")
        assert "GP101" in editor.codes(uri)
        assert "GP201" not in editor.codes(uri)
    assert editor.settled(uri) == ["GP201", "GP101"]


def test_a_client_that_pulls_is_told_of_the_whole_tier(stage):
    editor = stage.editor(PULLS)
    with stage.held():
        uri = editor.open("model.py", WHOLE)
        assert editor.pull(uri) == []
    editor.expect("workspace/diagnostic/refresh")
    assert editor.pull(uri) == ["GP101"]

    editor.change(uri, "\n", span(0, 0))
    assert editor.pull(uri) == ["GP101"]
    editor.loops(uri)
    assert len(editor.received("workspace/diagnostic/refresh")) == 1


@pytest.mark.parametrize("text", [WHOLE, PRESUMED])
def test_a_whole_finding_moves_with_edits_until_its_own_text_changes(stage, text):
    editor = stage.editor()
    uri = editor.open("model.py", text)
    assert editor.settled(uri) == ["GP101"]
    editor.history.clear()
    with stage.held():
        editor.change(uri, "# Two\n# lines.\n", span(0, 0))
        assert [each["range"] for each in editor.published(uri)] == [span(6, 4, 6, 12)]
        editor.change(uri, "y = 1; ", span(6, 4))
        assert [each["range"] for each in editor.published(uri)] == [span(6, 11, 6, 19)]
    assert editor.settled(uri) == ["GP101"]
    assert every_publication(editor, uri) == [["GP101"]] * 2
    with stage.held():
        editor.change(uri, "_", span(6, 16))
        assert editor.codes(uri) == []


def test_a_whole_finding_goes_at_once_when_it_is_suppressed(stage):
    editor = stage.editor()
    uri = editor.open("model.py", WHOLE)
    assert editor.settled(uri) == ["GP101"]
    with stage.held():
        editor.change(uri, "  # noqa: GP201", span(4, 12))
        assert editor.codes(uri) == ["GP101"]
        editor.change(uri, ", GP101", span(4, 27))
        assert editor.codes(uri) == []


def test_a_quick_finding_goes_at_once_when_another_line_mends_it(stage):
    editor = stage.editor()
    uri = editor.open("model.py", UNWRAPPED)
    assert editor.settled(uri) == ["GP201"]
    with stage.held():
        editor.change(uri, "", span(3, 0, 4, 0))
        assert "GP201" not in editor.codes(uri)


def test_what_one_caller_finds_shows_with_its_fix_while_others_are_pending(stage):
    editor = stage.editor()
    later = "from model import other\n" + CALLER.replace("from helper import squash", "squash = other")
    text = f"{HELPER}{HELPER.replace('squash', 'other')}{PRESUMED}"
    write(editor.root, {"model.py": text, "a.py": f"{CALLER.replace('helper', 'model')}# slow\n", "far/b.py": later})
    with stage.held("far"):
        uri = editor.open("model.py", text)
        assert editor.published(uri, ["GP201"])
        assert REMOVE in editor.actions(uri, span(1, 14))
    assert editor.settled(uri) == ["GP201", "GP201", "GP101"]

    editor.history.clear()
    with stage.held("far"):
        editor.change(uri, "\n", span(0, 0))
        assert REMOVE in editor.actions(uri, span(2, 14))
    editor.loops(uri)
    assert {tuple(codes) for codes in every_publication(editor, uri)} == {("GP201", "GP201", "GP101")}


def test_a_request_does_not_wait_for_the_whole_tier(stage):
    editor = stage.editor()
    with stage.held():
        uri = editor.open("model.py", UNWRAPPED)
        assert "`w` is a leaf" in hover(editor, uri, "w = ")
        assert REMOVE in editor.actions(uri, span(2, 16))


def test_a_file_that_a_request_waits_on_goes_before_a_slow_one(stage):
    editor = stage.editor()
    write(editor.root, {"slow/model.py": DISCARDED})
    uri = editor.open("model.py", WHOLE)
    with stage.held("slow"):
        assert editor.codes(editor.open("slow/model.py", DISCARDED)) == ["GP101"]
        assert editor.settled(uri) == ["GP101"]


def test_a_presumed_finding_is_never_shown_if_a_caller_clears_it(stage):
    editor = stage.editor()
    write(editor.root, {"model.py": PRESUMED, "user.py": CLEARER})
    uri = editor.open("model.py", PRESUMED)
    assert editor.settled(uri) == []
    assert every_publication(editor, uri) == [[]]
    (editor.root / "user.py").unlink()
    editor.disk_changed(deleted="user.py")
    assert editor.settled(uri) == ["GP101"]


def test_only_results_whose_inputs_changed_are_made_again(stage):
    editor = stage.editor()
    write(editor.root, {"helper.py": HELPER, "train.py": CALLER})
    helper, other = editor.open("helper.py", HELPER), editor.open("other.py", "a = 1\n")
    assert (editor.settled(helper), editor.settled(other)) == (["GP201"], [])
    assert stage.checked() == {"helper.py", "train.py", "other.py"}

    editor.change(other, "a = 2\n")
    assert (editor.settled(other), editor.settled(helper)) == ([], ["GP201"])
    assert stage.checked() == {"other.py"}
    editor.change(helper, HELPER_FIXED)
    assert (editor.settled(helper), editor.settled(other)) == ([], [])
    assert stage.checked() == {"helper.py", "train.py"}


def test_an_edit_to_a_body_that_no_caller_read_checks_no_caller(stage):
    editor, text = stage.editor(), f"def describe(x):\n    return x\n\n{HELPER_FIXED}"
    write(editor.root, {"helper.py": text, "train.py": CALLER})
    helper = editor.open("helper.py", text)
    assert editor.settled(helper) == []
    assert stage.checked() == {"helper.py", "train.py"}

    editor.change(helper, text := text.replace("return x", "y = str(x)\n    return y", 1))
    assert (editor.settled(helper), stage.checked()) == ([], {"helper.py"})
    editor.change(helper, text.replace("return x", "return x.data"))
    assert editor.settled(helper) == ["GP201"]


def test_callers_are_followed_as_they_are_made_edited_renamed_and_deleted(editor):
    write(editor.root, {"helper.py": HELPER})
    uri = editor.open("helper.py", HELPER)
    alone = messages(editor, uri)
    write(editor.root, {"train.py": CALLER})
    editor.disk_changed(created="train.py")
    called = messages(editor, uri)
    assert called != alone

    (editor.root / "train.py").rename(editor.root / "fit.py")
    editor.disk_changed(deleted="train.py", created="fit.py")
    assert messages(editor, uri) == called
    assert "fit.py" in str(editor.published(uri))
    assert "train.py" not in str(editor.published(uri))

    caller = editor.open("fit.py", CALLER)
    editor.change(caller, "pass\n")
    assert messages(editor, uri) == alone
    editor.close(caller)  # Without saving.
    assert messages(editor, uri) == called
    (editor.root / "fit.py").unlink()
    editor.disk_changed(deleted="fit.py")
    assert messages(editor, uri) == alone


def test_a_caller_that_is_saved_and_closed_still_counts(editor):
    write(editor.root, {"helper.py": HELPER, "train.py": "pass\n"})
    uri = editor.open("helper.py", HELPER)
    alone = messages(editor, uri)
    caller = editor.open("train.py", CALLER)
    write(editor.root, {"train.py": CALLER})
    editor.disk_changed(changed="train.py")
    editor.close(caller)
    assert messages(editor, uri) != alone


def test_configs_are_followed(stage):
    editor = stage.editor({"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": True}}})
    assert "**/*.yaml" in str(editor.expect("client/registerCapability"))
    uri = editor.open("model.py", f"{DISCARDED}# if a config says so\n")
    assert editor.settled(uri) == []
    for kind, text, codes in [("created", "true", ["GP101"]), ("changed", "false", []), ("changed", "true", ["GP101"])]:
        write(editor.root, {"conf/a.yaml": f"faulty: {text}\n"})
        editor.disk_changed(**{kind: "conf/a.yaml"})
        assert editor.settled(uri) == codes


def test_a_lookup_sees_new_files(start, tmp_path):
    write(tmp_path, {".features/search.py": SEARCHING_LOOKUP})
    folder = str(tmp_path / ".features")
    editor = start(["-c", f"from gradpath.lsp import features, serve; features.__path__.append({folder!r}); serve()"])
    command = {"command": "test.search", "arguments": [editor.initialize().open("a.py", "pass")]}
    assert editor.request("workspace/executeCommand", command) == []
    write(tmp_path, {"model.py": DISCARDED})
    editor.disk_changed(created="model.py")
    assert editor.request("workspace/executeCommand", command) == ["model.py"]


def test_fixes_mend_what_only_a_caller_finds(start):
    editor = start().initialize(initializationOptions={"settings": {"unsafe-fixes": True}})
    write(editor.root, {"helper.py": HELPER, "train.py": CALLER})
    uri = editor.open("helper.py", HELPER)
    assert editor.result_of(editor.actions(uri, span(0, 0), only=["source.fixAll"])[FIX_ALL]) == {uri: HELPER_FIXED}
    assert editor.result_of(editor.actions(uri, span(1, 14))[REMOVE]) == {uri: HELPER_FIXED}


def test_fix_all_leaves_what_a_caller_has_cleared(stage):
    editor = stage.editor(**{"unsafe-fixes": True})
    write(editor.root, {"model.py": PRESUMED, "user.py": CLEARER, "train.py": CALLER.replace("helper", "model")})
    uri = editor.open("model.py", PRESUMED + HELPER)
    action = editor.actions(uri, span(0, 0), only=["source.fixAll"])[FIX_ALL]
    assert editor.result_of(action) == {uri: PRESUMED + HELPER_FIXED}


def test_fix_all_on_a_save_goes_on_without_a_slow_caller(stage):
    editor = stage.editor(**{"unsafe-fixes": True})
    write(editor.root, {"model.py": DISCARDED, "far/user.py": "from model import gram\n"})
    with stage.held("far"):
        uri = editor.open("model.py", DISCARDED)
        context = {"diagnostics": [], "only": ["source.fixAll"], "triggerKind": 2}
        params = {"textDocument": {"uri": uri}, "range": span(0, 0), "context": context}
        (action,) = editor.request("textDocument/codeAction", params)
    assert editor.result_of(action) == {uri: DISCARDED_FIXED}


def test_the_fix_of_a_moved_finding_waits_for_its_new_position(stage):
    editor = stage.editor()
    uri = editor.open("model.py", WHOLE)
    assert editor.settled(uri) == ["GP101"]
    with stage.held():
        editor.change(uri, "\n\n", span(0, 0))
        params = {"textDocument": {"uri": uri}, "range": span(6, 6), "context": {"diagnostics": []}}
        editor.send(id="early", method="textDocument/codeAction", params=params)
        assert editor.actions(uri, span(0, 0)) == {}
    action = editor.until(lambda message: message.get("id") == "early")["result"][0]
    assert editor.result_of(action) == {uri: f"\n\n{DISCARDED_FIXED}# whole\n"}


def test_an_offer_outlives_an_edit_of_another_file_unless_that_withdraws_the_finding(start):
    editor = start(provoked=True).initialize(RESOLVES)
    write(editor.root, {"helper.py": HELPER, "train.py": CALLER})
    uri = editor.open("helper.py", HELPER)
    assert editor.settled(uri) == ["GP201"]
    action = editor.actions(uri, span(1, 14))[REMOVE]
    editor.open("other.py", "pass\n")
    assert editor.result_of(editor.request("codeAction/resolve", action)) == {uri: HELPER_FIXED}
    editor.open("train.py", "pass\n")
    assert editor.response("codeAction/resolve", action)["error"]["code"] == -32801


def long_class(first="x = x.div(2)", last="x.div(2)"):
    bodies = [first, *["x = x.div(2)"] * 150, last]
    methods = (
        f"    def part{n}(self, x: torch.Tensor):\n        {body}\n        return x\n" for n, body in enumerate(bodies)
    )
    return "import torch\nclass Long:\n" + "".join(methods)


def test_typing_before_the_first_verdict_keeps_the_findings_of_a_long_class(stage):
    editor = stage.editor()
    with stage.held():
        uri = editor.open("long.py", long_class())
        assert editor.codes(uri) == ["GP101"]
        editor.change(uri, long_class(first="x = x + 1"))
        assert editor.codes(uri) == ["GP101"]


def test_a_keystroke_in_a_long_class_judges_its_method_and_keeps_the_other_findings(stage):
    editor = stage.editor()
    uri = editor.open("long.py", long_class())
    editor.loops(uri)

    def found():
        return [each["range"]["start"]["line"] for each in editor.published(uri)]

    (last,) = found()
    with stage.held():
        editor.change(uri, long_class(first="x = x + 1\n        x.div(2)"))
        assert found() == [4, last + 1]
    editor.loops(uri)
    assert found() == [4, last + 1]
    with stage.held():
        editor.change(uri, long_class(first="x = x + 1\n        x.div(2)", last="x = x.div(2)"))
        assert found() == [4]
