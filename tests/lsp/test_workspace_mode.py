"""`diagnosticMode`: the Problems panel for the whole workspace."""

from projects.reading import cases
from support.lens_client import messages
from support.lsp_client import PULLS, span
from support.programs import CALLER, CELLS, DISCARDED, DISCARDED_FIXED, HELPER, LEGACY, notebook, write

WORKSPACE = {"diagnosticMode": "workspace"}


def set_settings(editor, **settings):
    editor.notify("workspace/didChangeConfiguration", {"settings": {"gradpath": settings}})


def progress(editor, kind):
    return editor.until(lambda m: m.get("method") == "$/progress" and m["params"]["value"]["kind"] == kind)["params"]


def test_the_setting_widens_the_panel_and_narrows_it_again(editor):
    files = {"helper.py": HELPER, "train.py": CALLER, "z/model.py": DISCARDED, "legacy.py": LEGACY}
    write(editor.root, files | {".gitignore": "build/\n", "build/model.py": DISCARDED})
    uri = editor.open("other.py", "pass\n")
    assert editor.settled(uri) == []
    assert editor.diagnostics.keys() == {uri}

    set_settings(editor, **WORKSPACE)
    assert editor.on_closed("z/model.py", ["GP101"])
    assert editor.on_closed("helper.py", ["GP201"])
    assert editor.diagnostics.keys() == {uri, editor.uri("helper.py"), editor.uri("z/model.py")}
    set_settings(editor, ignore=["GP201"], **WORKSPACE)
    assert editor.on_closed("helper.py", []) == []
    set_settings(editor, diagnosticMode="openFilesOnly")
    assert editor.on_closed("z/model.py", []) == []


def test_changes_on_disk_are_followed_and_nothing_else_is_checked_again(stage, tmp_path):
    write(tmp_path, {"a.py": DISCARDED, "b.py": DISCARDED})
    editor = stage.editor(PULLS, **WORKSPACE)
    assert editor.on_closed("b.py", ["GP101"])
    assert stage.checked() == {"a.py", "b.py"}

    (tmp_path / "b.py").rename(tmp_path / "c.py")
    editor.disk_changed(deleted="b.py", created="c.py")
    assert editor.on_closed("c.py", ["GP101"])
    assert editor.on_closed("b.py", []) == []
    write(tmp_path, {"c.py": DISCARDED_FIXED})
    editor.disk_changed(changed="c.py")
    assert editor.on_closed("c.py", []) == []
    assert stage.checked() == {"c.py"}


def test_an_unsaved_edit_reaches_closed_files_and_closing_undoes_it(stage, tmp_path):
    write(tmp_path, {"helper.py": HELPER, "middle.py": "pass\n", "train.py": CALLER.replace("helper", "middle")})
    editor = stage.editor(**WORKSPACE)
    uri = editor.open("middle.py", "from helper import squash\n")
    assert "train.py" in str(editor.on_closed("helper.py", ["GP201"]))
    editor.close(uri)
    editor.until(lambda _: "train.py" not in str(editor.diagnostics[editor.uri("helper.py")]))


def test_a_presumed_finding_of_a_closed_file_waits_for_its_callers(stage, tmp_path):
    presumed = f"{DISCARDED}# presumed\n"
    write(tmp_path, {"model.py": presumed, "user.py": "from model import gram\n# clears\n", "z.py": presumed})
    editor = stage.editor(**WORKSPACE)
    assert editor.on_closed("z.py", ["GP101"])
    assert editor.uri("model.py") not in editor.diagnostics


def test_a_model_without_a_caller_marks_the_closed_helper_that_starves_it(start, tmp_path):
    files = next(case.faulty for case in cases() if "one of two scripts" in case.name)
    write(tmp_path, {name: files[name] for name in ("net.py", "ops.py")})
    editor = start().initialize(initializationOptions={"settings": WORKSPACE})
    assert editor.on_closed("ops.py", ["GP207"])
    write(tmp_path, {name: files[name] for name in ("loop.py", "finetune.py")})  # It loads the starved layer.
    editor.disk_changed(created="finetune.py")
    assert editor.on_closed("ops.py", []) == []


def test_progress_shows_and_the_open_file_goes_first(stage, tmp_path):
    write(tmp_path, {"slow/a.py": DISCARDED, "slow/b.py": "pass\n"})
    with stage.held("slow"):
        editor = stage.editor({"window": {"workDoneProgress": True}}, **WORKSPACE)
        assert progress(editor, "report")["value"]["message"] == "checked 0 of 2 files"
        uri = editor.open("model.py", f"{DISCARDED}# whole\n")
        assert editor.settled(uri) == ["GP101"]
    progress(editor, "end")
    assert editor.diagnostics[editor.uri("slow/a.py")]["diagnostics"]


def test_a_mended_fault_does_not_come_back_while_the_workspace_lags(stage, tmp_path):
    source = "def squash(x):\n    y = x.data\n    return y\n"
    write(tmp_path, {"helper.py": source, "train.py": CALLER, "a/slow.py": DISCARDED})
    editor = stage.editor(**WORKSPACE)
    assert editor.on_closed("helper.py", ["GP201"])
    with stage.held("a"):
        editor.open("a/unsaved.py", "pass\n")
        uri = editor.open("helper.py", source.replace("return y", "return x"))
        assert "GP201" not in editor.settled(uri)
        editor.change(uri, "\n", span(0, 0))
        assert "GP201" not in editor.codes(uri)


def test_a_closed_notebook_names_the_cell(start, tmp_path):
    write(tmp_path, {"work.ipynb": notebook(*CELLS)})
    editor = start().initialize(initializationOptions={"settings": WORKSPACE})
    (found,) = editor.on_closed("work.ipynb", ["GP201"])
    assert (found["range"], found["message"][:16]) == (span(0, 0), "Cell 2, line 2: ")


def test_a_wrong_mode_is_named(start):
    editor = start().initialize(initializationOptions={"settings": {"diagnosticMode": "all"}})
    assert editor.codes(editor.open("model.py", DISCARDED)) == ["GP101"]
    assert "`diagnosticMode` is `openFilesOnly` or `workspace`, not `all`" in messages(editor)
