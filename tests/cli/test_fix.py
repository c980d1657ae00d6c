import shutil
from pathlib import Path

import pytest

from gradpath.check import fixing
from gradpath.cli.repairs import save
from gradpath.source import rewriting
from gradpath.source.storage import FileError
from support.programs import (
    CALLER,
    CELLS,
    DISCARDED,
    DISCARDED_FIXED,
    HELPER,
    HELPER_FIXED,
    LEGACY,
    UNWRAPPED,
    notebook,
)

FIX = ("check", "--fix", "--unsafe-fixes")


def test_unsafe_fixes_need_asking_for(gradpath):
    gradpath.write({"model.py": DISCARDED})
    assert gradpath("check", "--fix").status == 1
    assert gradpath.read("model.py") == DISCARDED
    status, out, _ = gradpath(*FIX)
    assert (status, out.splitlines()[:2]) == (0, ["Fixed 1 problem.", "Checked 1 file: no problems left."])
    assert gradpath.read("model.py") == DISCARDED_FIXED


def test_hints_are_fixed_only_when_selected(gradpath):
    gradpath.write({"model.py": LEGACY})
    gradpath(*FIX)
    assert gradpath.read("model.py") == LEGACY
    gradpath(*FIX, "--select", "GP202")
    assert gradpath.read("model.py") == LEGACY.replace(".data", ".detach()")


def test_a_diff_changes_nothing(gradpath):
    gradpath.write({"model.py": DISCARDED})
    status, out, _ = gradpath("check", "--diff", "--unsafe-fixes")
    assert status == 1
    assert "-    G.div(4)\n+    G = G.div(4)\n" in out
    assert gradpath.read("model.py") == DISCARDED


def test_one_call_repairs_a_chain_across_files(gradpath):
    gradpath.write({"train.py": CALLER.replace(".sum()", ".data.sum().data"), "helper.py": HELPER})
    assert gradpath(*FIX).status == 0
    assert (gradpath.read("train.py"), gradpath.read("helper.py")) == (CALLER, HELPER_FIXED)


def test_a_notebook_changes_only_in_its_source(gradpath):
    text = notebook("# Title with .data", *CELLS).replace('"outputs": []', '"outputs":[ {"text": "é.data"} ]')
    gradpath.write({"work.ipynb": text})
    assert gradpath(*FIX).status == 0
    assert gradpath.read("work.ipynb") == text.replace(").data", ")")


def test_a_file_that_changes_meanwhile_is_left_alone(gradpath, monkeypatch):
    def fix_while_the_user_saves(*arguments, real=fixing.fix_all, **options):
        repair = real(*arguments, **options)
        gradpath.write({"a.py": "saved = 1\n"})
        return repair

    monkeypatch.setattr(fixing, "fix_all", fix_while_the_user_saves)
    gradpath.write({"a.py": DISCARDED, "b.py": DISCARDED})
    status, _, err = gradpath(*FIX)
    assert status == 2
    assert "a.py: not fixed: the file changed" in err
    assert (gradpath.read("a.py"), gradpath.read("b.py")) == ("saved = 1\n", DISCARDED_FIXED)


@pytest.mark.parametrize("wrong", ["G = =", "pass\n    "], ids=["would not parse", "cures nothing"])
def test_a_bad_fix_is_dropped_and_the_others_are_kept(gradpath, monkeypatch, wrong):
    def spoilt(*arguments, real=fixing.text_edits):
        return [edit._replace(text=edit.text.replace("G = ", wrong)) for edit in real(*arguments)]

    monkeypatch.setattr(fixing, "text_edits", spoilt)
    gradpath.write({"model.py": DISCARDED + UNWRAPPED})
    assert gradpath(*FIX).status == 1
    assert gradpath.read("model.py") == DISCARDED + UNWRAPPED.replace(".data", "")


@pytest.mark.parametrize("example", sorted((Path(__file__).parents[2] / "examples").glob("*.py")), ids=lambda p: p.stem)
def test_every_fix_parses_and_fixing_twice_changes_nothing(gradpath, example):
    shutil.copy(example, gradpath.folder)
    gradpath(*FIX, "--select", "ALL")
    once = gradpath.read(example.name)
    compile(once, example.name, "exec")
    gradpath(*FIX, "--select", "ALL")
    assert gradpath.read(example.name) == once


SHARED_HELPER = """\
import torch
actor = torch.nn.Linear(2, 1)
optimizer = torch.optim.SGD(actor.parameters(), lr=0.1)
@torch.no_grad()
def act(state):
    return actor(state)
old, offset = act(torch.ones(2)), torch.ones(1, requires_grad=True)
for _ in range(3):
    optimizer.zero_grad()
    (act(torch.ones(2)) - old.exp() + offset).sum().backward()
    optimizer.step()
"""


@pytest.mark.parametrize("selection", [(), ("--select", "GP101,GP208")])
def test_a_fix_that_brings_a_finding_is_withdrawn_and_the_others_are_kept(gradpath, selection):
    gradpath.write({"a.py": DISCARDED, "b.py": SHARED_HELPER + DISCARDED, "c.py": DISCARDED})
    status, out, err = gradpath(*FIX, *selection)
    assert status == 1
    assert "b.py:4: the fix for GP208 was withdrawn, since it would bring GP5" in err
    assert "can be fixed" not in out
    assert gradpath.read("b.py") == SHARED_HELPER + DISCARDED_FIXED
    assert gradpath.read("a.py") == gradpath.read("c.py") == DISCARDED_FIXED


def test_a_fix_of_two_files_is_undone_if_the_second_cannot_be_written(gradpath, monkeypatch):
    def rewrite(path, *contents, real=rewriting.rewrite):
        if path.endswith("b.py"):
            raise FileError("No space left on device")
        real(path, *contents)

    monkeypatch.setattr(rewriting, "rewrite", rewrite)
    gradpath.write(dict.fromkeys(["a.py", "b.py", "c.py"], "old\n"))
    a, b, c = paths = [str(gradpath.folder / name) for name in ("a.py", "b.py", "c.py")]
    repair = fixing.Repair(dict.fromkeys(paths, "old\n"), dict.fromkeys(paths, "new\n"), linked=[frozenset({a, b})])
    assert save(repair).keys() == {a, b}
    assert [gradpath.read(each) for each in (a, b, c)] == ["old\n", "old\n", "new\n"]
