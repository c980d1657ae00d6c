import pytest

from support.lsp_client import span
from support.programs import CALLER, DISCARDED, DISCARDED_FIXED, HELPER, HELPER_FIXED, UNWRAPPED, UNWRAPPED_FIXED, write

ASSIGN, REMOVE, FIX_ALL = "Assign the result to `G`", "Remove `.data`", "Fix all gradpath problems"
RESOLVES = {
    "textDocument": {"codeAction": {"dataSupport": True, "resolveSupport": {"properties": ["edit"]}}},
    "workspace": {"workspaceEdit": {"documentChanges": True}},
}
PREVIEWS = {"workspace": {"workspaceEdit": {"documentChanges": True, "changeAnnotationSupport": {}}}}
INVOKED, AUTOMATIC = 1, 2
UNFIXABLE = """
from gradpath.lsp import serve
from gradpath.lsp.workspace import actions

def text_edits(*_):
    raise actions.Unfixable("too tangled")

actions.text_edits = text_edits
serve()
"""


def test_a_quick_fix_comes_with_its_edit_and_its_diagnostic(editor):
    uri = editor.open("model.py", DISCARDED)
    actions = editor.actions(uri, span(4, 6))
    assert next(iter(actions)) == ASSIGN
    assert actions[ASSIGN]["isPreferred"]
    assert actions[ASSIGN]["diagnostics"] == editor.published(uri)
    assert editor.result_of(actions[ASSIGN]) == {uri: DISCARDED_FIXED}
    (edit,) = actions[ASSIGN]["edit"]["changes"][uri]
    assert edit["range"]["start"] == edit["range"]["end"]
    assert ASSIGN in editor.actions(uri, span(4, 0))
    assert editor.actions(uri, span(0, 0)) == {}
    assert editor.actions(uri, span(4, 6), only=["refactor"]) == {}
    assert {ASSIGN, FIX_ALL} <= editor.actions(uri, span(4, 6), only=[""]).keys()
    assert editor.actions(editor.uri("never_opened.py"), span(0, 0)) == {}


def test_fixes_keep_comments_and_line_ends(editor):
    text = UNWRAPPED.replace("sum()", "sum()  # the total").replace("\n", "\r\n")
    uri = editor.open("model.py", text)
    assert editor.result_of(editor.actions(uri, span(2, 16))[REMOVE]) == {uri: text.replace(".data", "")}


def test_suppressing_silences_the_line(editor):
    uri = editor.open("model.py", DISCARDED)
    text = editor.result_of(editor.actions(uri, span(4, 6))["Suppress GP101 on this line"])[uri]
    assert text == DISCARDED.replace("(4)", "(4)  # noqa: GP101")
    editor.change(uri, text)
    assert editor.codes(uri) == []


def test_a_client_that_resolves_gets_a_versioned_edit_later(start):
    editor = start().initialize(RESOLVES)
    uri = editor.open("model.py", DISCARDED)
    action = editor.actions(uri, span(4, 6))[ASSIGN]
    assert "edit" not in action
    resolved = editor.request("codeAction/resolve", action)
    assert resolved["edit"]["documentChanges"][0]["textDocument"] == {"uri": uri, "version": 1}
    assert editor.result_of(resolved) == {uri: DISCARDED_FIXED}


def test_an_offer_for_older_text_is_refused(start):
    editor = start(provoked=True).initialize(RESOLVES)
    uri = editor.open("model.py", DISCARDED)
    action = editor.actions(uri, span(4, 6))[ASSIGN]
    editor.change(uri, "\n", span(0, 0))
    assert editor.response("codeAction/resolve", action)["error"]["code"] == -32801
    assert editor.response("codeAction/resolve", {"title": "never offered"})["error"]["code"] == -32801


def test_an_action_whose_fix_cannot_be_made_resolves_to_an_empty_edit(start):
    editor = start(["-c", UNFIXABLE]).initialize(RESOLVES)
    action = editor.actions(editor.open("model.py", DISCARDED), span(4, 6))[ASSIGN]
    assert editor.request("codeAction/resolve", action)["edit"] == {"documentChanges": []}
    assert "cannot be made here: too tangled" in editor.expect("window/showMessage")["message"]


def test_a_fix_reaches_a_closed_file_unless_that_has_changed(editor):
    write(editor.root, {"helper.py": HELPER, "pyproject.toml": '[tool.gradpath]\nexclude = ["helper.py"]\n'})
    editor.texts[editor.uri("helper.py")] = HELPER
    uri = editor.open("train.py", CALLER)
    where = editor.published(uri)[0]["range"]
    assert editor.result_of(editor.actions(uri, where)[REMOVE]) == {editor.uri("helper.py"): HELPER_FIXED}

    write(editor.root, {"helper.py": HELPER.replace("x", "y")})
    assert REMOVE not in editor.actions(uri, where)


@pytest.mark.parametrize("unsafe", [False, True])
def test_fix_all_changes_behaviour_only_when_allowed(start, unsafe):
    editor = start().initialize(initializationOptions={"settings": {"unsafe-fixes": unsafe}})
    uri = editor.open("model.py", DISCARDED + UNWRAPPED)
    action = editor.actions(uri, span(0, 0), only=["source.fixAll"])[FIX_ALL]
    assert action["kind"] == "source.fixAll.gradpath"
    if unsafe:
        assert editor.result_of(action) == {uri: DISCARDED_FIXED + UNWRAPPED_FIXED}
    else:
        assert action["edit"] == {"changes": {}}


def test_fix_all_offers_unsafe_fixes_behind_a_preview_but_never_on_a_save(start):
    editor = start().initialize(PREVIEWS)
    uri = editor.open("model.py", DISCARDED + UNWRAPPED)
    (action,) = editor.actions(uri, span(0, 0), only=["source.fixAll"], triggerKind=INVOKED).values()
    assert editor.result_of(action) == {uri: DISCARDED_FIXED + UNWRAPPED_FIXED}
    (document,), notes = action["edit"]["documentChanges"], action["edit"]["changeAnnotations"]
    assert all(notes[edit["annotationId"]]["needsConfirmation"] for edit in document["edits"])

    (on_save,) = editor.actions(uri, span(0, 0), only=["source.fixAll"], triggerKind=AUTOMATIC).values()
    assert (on_save["edit"], editor.received("window/showMessage")) == ({"documentChanges": []}, [])


@pytest.mark.parametrize(
    ("text", "reason"),
    [(DISCARDED, "change what the program computes"), (UNWRAPPED.replace("(w * 2).data", "(w > 0).float()"), "choice")],
)
def test_fix_all_says_why_it_changed_nothing(editor, text, reason):
    uri = editor.open("model.py", text)
    action = editor.actions(uri, span(0, 0), only=["source.fixAll"], triggerKind=INVOKED)[FIX_ALL]
    assert action["edit"] == {"changes": {}}
    assert reason in editor.expect("window/showMessage")["message"]
