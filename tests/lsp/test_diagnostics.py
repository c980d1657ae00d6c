import random
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest

from support.lsp_client import PULLS, span
from support.programs import CALLER, DISCARDED, DISCARDED_FIXED, HELPER, HELPER_FIXED, LEGACY, UNWRAPPED, write


def test_diagnostics_follow_opening_editing_and_closing(editor):
    uri = editor.open("model.py", DISCARDED)
    (found,) = editor.published(uri)
    assert (found["code"], found["severity"], found["source"]) == ("GP101", 2, "gradpath")
    assert found["range"] == span(4, 4, 4, 12)

    editor.change(uri, "G = ", span(4, 4))
    assert editor.codes(uri) == []
    editor.change(uri, DISCARDED)
    assert editor.codes(uri) == ["GP101"]
    editor.close(uri)
    assert editor.until(lambda message: "method" in message)["params"] == {"uri": uri, "diagnostics": []}


def test_a_diagnostic_has_its_path_and_links_to_a_local_page(editor):
    uri = editor.open("model.py", UNWRAPPED)
    (found,) = editor.published(uri)
    assert {each["location"]["uri"] for each in found["relatedInformation"]} == {uri}
    page = urlparse(found["codeDescription"]["href"])
    assert page.scheme == "file"
    assert Path(url2pathname(page.path)).read_text().startswith("# GP201 data-unwrap")


def test_hints_and_syntax_errors_show_and_hide_nothing(editor):
    assert [(each["code"], each["severity"]) for each in editor.published(editor.open("a.py", LEGACY))] == [
        ("GP202", 4)
    ]
    assert editor.codes(editor.open("b.py", "def broken(:\n    pass\n" + DISCARDED)) == ["GP001", "GP101"]


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 22), ("utf-16", 19), ("utf-32", 18)])
def test_positions_are_in_the_clients_units(start, encoding, column):
    editor = start().initialize({"general": {"positionEncodings": [encoding]}})
    text = DISCARDED.replace("G.div", 'mood = "é🙂!"; G.div')
    uri = editor.open("model.py", text)
    (found,) = editor.published(uri)
    assert found["range"] == span(4, column, 4, column + 8)
    fix = editor.actions(uri, found["range"])["Assign the result to `G`"]
    assert editor.result_of(fix) == {uri: text.replace("G.div", "G = G.div")}
    editor.change(uri, "G = ", span(4, column))
    assert editor.codes(uri) == []


def test_only_line_feeds_and_returns_end_a_line(editor):
    uri = editor.open("model.py", "# a\u2028b\x85c\r\n\f\r" + DISCARDED)
    assert editor.published(uri)[0]["range"] == span(6, 4, 6, 12)
    editor.change(uri, "G = ", span(6, 4))
    assert editor.codes(uri) == []


def test_a_position_past_the_end_means_the_end(editor):
    uri = editor.open("model.py", DISCARDED.replace("\n", "\r\n").removesuffix("\r\n"))
    changes = [{"range": span(4, 99), "text": "  # noqa"}, {"range": span(5, 99), "text": " + 1"}]
    changes.append({"range": span(99, 0), "text": "\nx = ("})
    editor.versions[uri] = 2
    editor.notify("textDocument/didChange", {"textDocument": {"uri": uri, "version": 2}, "contentChanges": changes})
    assert [(each["code"], each["range"]["start"]["line"]) for each in editor.published(uri)] == [("GP001", 6)]


def test_untitled_buffers_and_odd_names_are_checked(editor):
    write(editor.root, {"helper.py": HELPER})
    editor.open("untitled:Untitled-1", CALLER)
    assert editor.on_closed("helper.py", ["GP201"])
    assert editor.codes(editor.open("my modèle #1/100% a;b.py", DISCARDED)) == ["GP101"]


def test_a_file_uri_may_name_localhost(editor):
    write(editor.root, {"sub/helper.py": HELPER})
    editor.open(editor.uri("sub/train.py").replace("://", "://localhost"), CALLER)
    assert editor.on_closed("sub/helper.py", ["GP201"])
    assert editor.codes(editor.open(editor.uri("sub/helper.py").replace("://", "://localhost"), HELPER)) == ["GP201"]
    assert editor.diagnostics[editor.uri("sub/helper.py")]["diagnostics"] == []


def test_a_uri_with_a_fragment_or_a_query_is_a_document_of_its_own(editor):
    uri = editor.open("model.py", DISCARDED)
    part, revision = editor.open(f"{uri}#cell", "pass"), editor.open(f"{uri}?revision=1", UNWRAPPED)
    assert [editor.codes(each) for each in (revision, part, uri)] == [["GP201"], [], ["GP101"]]


def test_a_window_with_no_folder_works(start):
    editor = start().initialize(rootUri=None)
    assert editor.codes(editor.open("model.py", DISCARDED)) == ["GP101"]


def test_installed_code_is_left_alone(editor):
    assert editor.codes(editor.open("venv/site-packages/model.py", DISCARDED)) == []


def test_a_cause_shows_in_its_own_file_whether_that_is_open_or_not(editor):
    write(editor.root, {"helper.py": HELPER})
    caller = editor.open("train.py", CALLER)
    (found,) = editor.on_closed("helper.py", ["GP201"])
    assert found["range"] == span(1, 11, 1, 17)
    assert editor.settled(caller) == []

    helper = editor.open("helper.py", HELPER)
    assert editor.published(helper) == [found]
    editor.change(helper, HELPER_FIXED)
    assert editor.codes(helper) == []
    editor.change(helper, HELPER)
    assert editor.codes(helper) == ["GP201"]

    editor.change(helper, HELPER_FIXED)
    editor.close(helper)  # Without saving.
    assert editor.on_closed("helper.py", ["GP201"]) == [found]
    editor.close(caller)
    assert editor.on_closed("helper.py", []) == []


def test_a_cause_in_an_excluded_file_shows_at_the_call(editor):
    write(editor.root, {"helper.py": HELPER, "pyproject.toml": '[tool.gradpath]\nexclude = ["helper.py"]\n'})
    caller = editor.open("train.py", CALLER)
    assert editor.settled(caller) == ["GP201"]
    assert editor.published(caller)[0]["relatedInformation"][0]["location"]["uri"] == editor.uri("helper.py")
    assert editor.uri("helper.py") not in editor.diagnostics


def test_a_module_that_changes_on_disk_updates_its_importers(start):
    editor = start().initialize({"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": True}}})
    assert "**/*.py" in str(editor.expect("client/registerCapability"))
    caller = editor.open("train.py", CALLER)
    assert editor.codes(caller) == []
    for text, kind, codes in [(HELPER, 1, ["GP201"]), (HELPER_FIXED, 2, []), (HELPER, 2, ["GP201"])]:
        write(editor.root, {"helper.py": text})
        editor.notify("workspace/didChangeWatchedFiles", {"changes": [{"uri": editor.uri("helper.py"), "type": kind}]})
        assert len(editor.on_closed("helper.py", codes)) == len(codes)


def test_a_folder_that_is_renamed_updates_the_importers_of_its_modules(start):
    editor = start().initialize({"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": True}}})
    (registration,) = editor.expect("client/registerCapability")["registrations"]
    assert {"globPattern": "**/*", "kind": 4} in registration["registerOptions"]["watchers"]
    write(editor.root, {"tools/helper.py": HELPER})
    editor.open("train.py", CALLER.replace("from helper", "from tools.helper"))
    assert editor.on_closed("tools/helper.py", ["GP201"])
    (editor.root / "tools").rename(editor.root / "attic")
    editor.disk_changed(deleted="tools", created="attic")
    assert editor.on_closed("tools/helper.py", []) == []
    (editor.root / "attic").rename(editor.root / "tools")
    editor.disk_changed(created="tools")
    assert editor.on_closed("tools/helper.py", ["GP201"])


def test_a_client_that_pulls_is_not_pushed_to_but_is_told_of_other_files(start):
    editor = start().initialize(PULLS)
    assert editor.capabilities["diagnosticProvider"]["interFileDependencies"]
    uri = editor.open("model.py", DISCARDED)
    assert editor.pull(uri) == ["GP101"]
    editor.change(uri, DISCARDED_FIXED)
    assert editor.pull(uri) == []
    assert editor.pull(editor.uri("never_opened.py")) == []
    assert not editor.received("workspace/diagnostic/refresh")

    write(editor.root, {"helper.py": HELPER})
    helper = editor.open("helper.py", HELPER)
    assert "GP002" not in editor.pull(helper)
    editor.open("train.py", CALLER)
    editor.expect("workspace/diagnostic/refresh")
    assert editor.pull(helper) == ["GP201"]
    assert not editor.received("textDocument/publishDiagnostics")


def test_what_was_pushed_for_a_closed_file_gives_way_to_what_is_pulled(start):
    editor = start().initialize(PULLS)
    write(editor.root, {"helper.py": HELPER})
    editor.open("train.py", CALLER)
    pushed = editor.on_closed("helper.py", ["GP201"])
    helper = editor.uri("helper.py")
    editor.notify(
        "textDocument/didOpen", {"textDocument": {"uri": helper, "languageId": "python", "version": 1, "text": HELPER}}
    )
    editor.loops(helper)
    assert editor.diagnostics[helper]["diagnostics"] == pushed
    assert editor.pull(helper) == ["GP201"]
    assert editor.diagnostics[helper]["diagnostics"] == []
    editor.close(helper)
    assert editor.on_closed("helper.py", ["GP201"]) == pushed


def test_a_buffer_past_the_size_limit_is_refused_by_name(editor):
    assert editor.codes(editor.open("huge.py", "x = 1\n" * 1_000_000)) == []
    assert "huge.py is not checked: too large" in editor.expect("window/showMessage")["message"]


def test_typing_and_random_edits_end_like_a_fresh_check(editor):
    text = (Path(__file__).parents[2] / "examples" / "style_transfer.py").read_text()
    uri, chance = editor.open("typed.py", ""), random.Random(1)
    for line, characters in enumerate(text.splitlines(keepends=True)):
        for column, character in enumerate(characters):
            editor.change(uri, character, span(line, column))
            if chance.random() < 0.3:  # The other edits arrive while a check is running.
                assert "GP002" not in editor.codes(uri), editor.texts[uri]
    assert editor.codes(uri) == ["GP101", "GP201"]

    for round_ in range(40):
        lines = editor.texts[uri].split("\n")
        line = chance.randrange(len(lines))
        start, end = sorted(chance.randint(0, len(lines[line])) for _ in range(2))
        editor.change(uri, chance.choice(["", "\n", "(", '"', "    ", ":", ".data"]), span(line, start, line, end))
        fresh = editor.open(f"fresh{round_}.py", editor.texts[uri])
        assert editor.settled(uri) == editor.settled(fresh)
        assert str(editor.published(uri)).replace(uri, fresh) == str(editor.published(fresh)), editor.texts[uri]
        editor.close(fresh)
