"""What the server makes of the client's capabilities."""

import pytest

from support.lens_client import execute, hints, messages, position
from support.lsp_client import Refusal, span
from support.programs import DISCARDED, UNWRAPPED, write

ASSIGN = "Assign the result to `G`"


def hover_contents(editor):
    uri = editor.open("model.py", UNWRAPPED)
    params = {"textDocument": {"uri": uri}, "position": position(editor, uri, "w = ")}
    return editor.request("textDocument/hover", params)["contents"]


def refuse(_):
    raise Refusal


def test_a_client_with_no_capability_gets_everything_and_is_asked_nothing(start):
    editor = start().initialize(initializationOptions={"settings": {"cutHints": True}})
    assert not {"diagnosticProvider", "notebookDocumentSync"} & editor.capabilities.keys()
    assert editor.capabilities["positionEncoding"] == "utf-16"
    assert "`w` is a leaf" in hover_contents(editor)["value"]
    uri = editor.uri("model.py")
    (found,) = editor.published(uri)
    assert {"relatedInformation", "codeDescription"} <= found.keys()
    assert [hint["tooltip"]["kind"] for hint in hints(editor, uri).values()] == ["plaintext"]
    assert editor.actions(uri, found["range"])["Remove `.data`"]["edit"]

    editor.notify("workspace/didChangeConfiguration", {"settings": {"gradpath": {"codeLens": False}}})
    execute(editor, "gradpath.why", {"uri": uri, "position": position(editor, uri, "loss")})
    execute(editor, "gradpath.clear")
    sent = {message["method"] for message in editor.history if "method" in message}
    assert sent == {"textDocument/publishDiagnostics", "window/showMessage"}


@pytest.mark.parametrize("way", ["publishDiagnostics", "diagnostic"])
@pytest.mark.parametrize(
    ("capability", "field"),
    [("relatedInformation", "relatedInformation"), ("codeDescriptionSupport", "codeDescription")],
)
def test_each_extra_of_a_diagnostic_can_be_declined(start, way, capability, field):
    editor = start().initialize({"textDocument": {way: {capability: False}}})
    (found,) = editor.published(editor.open("model.py", UNWRAPPED))
    assert {"relatedInformation", "codeDescription"} - found.keys() == {field}


@pytest.mark.parametrize(
    ("formats", "kind"),
    [
        (["plaintext", "markdown"], "plaintext"),
        (["markdown", "plaintext"], "markdown"),
        (["new", "markdown"], "markdown"),
    ],
)
def test_a_hover_is_in_the_first_of_the_clients_formats_that_we_know(start, formats, kind):
    editor = start().initialize({"textDocument": {"hover": {"contentFormat": formats}}})
    assert hover_contents(editor)["kind"] == kind


def test_no_action_is_preferred_if_the_client_declines_that(start):
    editor = start().initialize({"textDocument": {"codeAction": {"isPreferredSupport": False}}})
    assert "isPreferred" not in editor.actions(editor.open("model.py", DISCARDED), span(4, 6))[ASSIGN]


@pytest.mark.parametrize(("is_asked", "options"), [(True, None), (False, {"section": "gradpath"})])
def test_the_server_subscribes_to_changes_of_settings_where_it_may(start, is_asked, options):
    workspace = {"configuration": is_asked, "didChangeConfiguration": {"dynamicRegistration": True}}
    (registration,) = start().initialize({"workspace": workspace}).expect("client/registerCapability")["registrations"]
    assert registration["method"] == "workspace/didChangeConfiguration"
    assert registration.get("registerOptions") == options


def test_a_save_reads_the_disk_again_if_the_client_refuses_to_watch(start):
    editor = start()
    editor.answers["client/registerCapability"] = refuse
    editor.initialize({"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": True}}})
    uri = editor.open("model.py", DISCARDED)
    assert editor.codes(uri) == ["GP101"]
    write(editor.root, {"pyproject.toml": '[tool.gradpath]\nignore = ["GP101"]\n'})
    editor.notify("textDocument/didSave", {"textDocument": {"uri": uri}})
    assert editor.published(uri, []) == []


@pytest.mark.parametrize(
    ("answer", "is_told"),
    [(lambda _: {"success": True}, False), (lambda _: {"success": False}, True), (refuse, True)],
)
def test_a_picture_that_the_client_fails_to_show_is_named(start, answer, is_told):
    editor = start().initialize({"window": {"showDocument": {"support": True}}})
    editor.answers["window/showDocument"] = answer
    uri = editor.open("model.py", UNWRAPPED)
    execute(editor, "gradpath.why", {"uri": uri, "position": position(editor, uri, "loss")})
    editor.expect("window/showDocument")
    execute(editor, "gradpath.cancel")  # Its answer follows whatever ours caused.
    assert ("The picture is in" in messages(editor)) == is_told
