from support.lsp_client import span
from support.programs import DISCARDED, write

ASKS = {"workspace": {"configuration": True}}


def test_the_editors_settings_apply_from_the_start_and_when_pushed(start):
    options = {
        "python": None,
        "trusted": True,
        "settings": {"severity": {"GP101": "error"}, "select": None, "trace": {}},
    }
    editor = start().initialize(ASKS, initializationOptions=options)
    uri = editor.open("model.py", DISCARDED)
    assert editor.published(uri)[0]["severity"] == 1
    editor.notify("workspace/didChangeConfiguration", {"settings": {"gradpath": {"ignore": ["GP1"]}}})
    editor.published(uri, [])
    assert not editor.received("window/showMessage")


def test_each_folder_has_its_own_settings(start, tmp_path):
    editor = start()
    quiet, loud, late = ({"uri": (tmp_path / name).as_uri(), "name": name} for name in ("quiet", "loud", "late"))
    editor.answers["workspace/configuration"] = lambda params: [
        {"ignore": [] if item["scopeUri"] == loud["uri"] else ["GP101"]} for item in params["items"]
    ]
    editor.initialize(ASKS, workspaceFolders=[loud, quiet])
    editor.published(editor.open("quiet/model.py", DISCARDED), [])
    assert editor.codes(editor.open("loud/model.py", DISCARDED)) == ["GP101"]
    outside = editor.open("late/model.py", DISCARDED)
    assert editor.codes(outside) == ["GP101"]
    editor.notify("workspace/didChangeWorkspaceFolders", {"event": {"added": [late], "removed": []}})
    editor.published(outside, [])


def test_a_renamed_folder_stays_and_the_last_to_be_removed_does_not_come_back_as_the_root(start, tmp_path):
    folder = {"uri": tmp_path.as_uri(), "name": "old"}
    other = {"uri": (tmp_path / "other").as_uri(), "name": "other"}
    editor = start().initialize(ASKS, workspaceFolders=[folder, other])

    def scopes_after(**event):
        editor.notify("workspace/didChangeWorkspaceFolders", {"event": event})
        asked = editor.until(lambda message: message.get("method") == "workspace/configuration")
        return {item.get("scopeUri") for item in asked["params"]["items"]}

    editor.expect("workspace/configuration")
    assert scopes_after(added=[folder | {"name": "new"}], removed=[folder]) == {folder["uri"], other["uri"]}
    assert scopes_after(added=[], removed=[folder, other]) == {None}


def test_pyproject_wins_over_the_editor_and_is_read_again(start):
    editor = start().initialize(initializationOptions={"settings": {"ignore": ["GP101"]}})
    uri = editor.open("model.py", DISCARDED)
    assert editor.codes(uri) == []
    write(editor.root, {"pyproject.toml": "[tool.gradpath]\nignore = []\n"})
    editor.notify("workspace/didChangeWatchedFiles", {"changes": [{"uri": editor.uri("pyproject.toml"), "type": 1}]})
    editor.published(uri, ["GP101"])

    write(editor.root, {"pyproject.toml": '[tool.gradpath]\nexclude = ["model.py"]\n'})
    editor.notify("textDocument/didSave", {"textDocument": {"uri": uri}})
    editor.published(uri, [])


def test_wrong_settings_are_named_once_and_checking_goes_on(start, tmp_path):
    write(tmp_path, {"pyproject.toml": '[tool.gradpath]\n"[x](command:y)" = 1\n'})
    options = {"python": str(tmp_path / "missing"), "settings": {"ignore": ["GP1O1"], "severity": {"GP1": "error"}}}
    editor = start().initialize(initializationOptions=options)
    for name in ("a.py", "b.py"):
        assert [each["severity"] for each in editor.published(editor.open(name, DISCARDED))] == [1]
    code, python, key = (each["message"] for each in editor.received("window/showMessage"))
    assert "unknown rule `GP1O1`; did you mean `GP101`?" in code
    assert "no Python interpreter at" in python
    assert code.endswith("The setting `gradpath.ignore` is ignored.")
    assert key.startswith("gradpath: unknown key")
    assert "pyproject.toml). All of gradpath's settings there are ignored" in key
    assert "](command:" not in key


def test_a_mistake_is_told_again_only_after_it_was_repaired(editor):
    uri = editor.open("model.py", DISCARDED)
    wrong, right = 'severity.GP101 = "of"', 'severity.GP101 = "off"'
    changed = {"changes": [{"uri": editor.uri("pyproject.toml"), "type": 2}]}
    for table, codes, told in [(wrong, ["GP101"], 1), (wrong, ["GP101"], 1), (right, [], 1), (wrong, ["GP101"], 2)]:
        write(editor.root, {"pyproject.toml": f"[tool.gradpath]\n{table}\n"})
        for _ in range(2):  # One save often makes several events.
            editor.notify("workspace/didChangeWatchedFiles", changed)
        editor.actions(uri, span(0, 0), only=["source.fixAll"])  # Its answer waits for the checks.
        editor.published(uri, codes)
        assert len(editor.received("window/showMessage")) == told
    assert "unknown severity `of`; did you mean `off`?" in editor.received("window/showMessage")[-1]["message"]
