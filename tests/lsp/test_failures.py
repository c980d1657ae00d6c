"""Whatever fails in the server, the user is told, and the next edit is checked."""

import pytest

from support.lens_client import messages
from support.programs import DISCARDED, DISCARDED_FIXED, write

BREAKING = """
import os, pkgutil, sys
from gradpath.lsp import serve

def break_while_asked(place):
    owner, name = pkgutil.resolve_name(place.rpartition(".")[0]), place.rpartition(".")[2]
    real, flag = getattr(owner, name), os.path.join(sys.argv[1], place)
    setattr(owner, name, lambda *args, **kwargs: 1 / 0 if os.path.exists(flag) else real(*args, **kwargs))

for place in sys.argv[2:]:
    break_while_asked(place)
serve()
"""
PLACES = {
    "gradpath.lsp.workspace.open_files.OpenFiles.put": "A change in the editor was not followed",
    "gradpath.lsp.workspace.checks.quick.check_file": "model.py is not checked",
    "gradpath.lsp.workspace.checks.whole.verdict_on": "Checking the programs of",
    "gradpath.lsp.workspace.checks.verdicts.Verdicts.put": "Checking stopped",
    "gradpath.lsp.workspace.folders.Folders.shows": "Gathering the findings failed",
    "gradpath.lsp.features.diagnostics.Diagnostics._publish": "Showing the findings failed",
}


def test_a_failure_at_any_stage_is_told(start, tmp_path):
    editor = start(["-c", BREAKING, str(tmp_path), *PLACES], provoked=True).initialize()
    uri = editor.open("model.py", DISCARDED)
    for place, told in PLACES.items():
        assert editor.settled(uri) == ["GP101"]
        (tmp_path / place).touch()
        editor.change(uri, DISCARDED_FIXED)
        editor.until(lambda message, told=told: message.get("method") == "window/showMessage" and told in str(message))
        (tmp_path / place).unlink()
        editor.change(uri, DISCARDED)
    assert editor.settled(uri) == ["GP101"]


@pytest.mark.parametrize("setting", ['exclude = ["*[old-copy]*"]', 'per-file-ignores = {"*[old-copy]*" = ["GP2"]}'])
def test_a_bad_pattern_is_named_and_checking_goes_on(editor, setting):
    write(editor.root, {"pyproject.toml": f"[tool.gradpath]\n{setting}\n", ".gitignore": "*[old-copy]*\n"})
    assert editor.settled(editor.open("model.py", DISCARDED)) == ["GP101"]
    assert "`*[old-copy]*` is not a pattern: bad character range d-c" in messages(editor)
