import multiprocessing
import os
from pathlib import Path

import pytest

from gradpath import analysis
from gradpath.check import check_file, select_reports
from gradpath.check.batch import check_files
from gradpath.project import Project
from gradpath.project.configuration import Configuration
from support.programs import CALLER, DISCARDED, HELPER, HELPER_FIXED, write


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADPATH_CACHE_DIR", str(tmp_path / "cache"))

    def check(*names, jobs=1, use_cache=True, on_progress=lambda _: None):
        return check_files([str(tmp_path / name) for name in names], Project([tmp_path]), jobs, use_cache, on_progress)

    return check


@pytest.fixture
def analysed(monkeypatch):
    """The names of the files that are really analysed."""
    names, real = [], analysis.diagnose_file

    def diagnose_file(source, *arguments, **tier):
        names.append(Path(source.path).name)
        return real(source, *arguments, **tier)

    monkeypatch.setattr(analysis, "diagnose_file", diagnose_file)
    return names


def shown(results):
    return [report.as_json() for report in select_reports(results, Configuration(), hints=False)]


def test_the_cache_holds_until_something_that_was_read_changes(tmp_path, check, analysed):
    write(tmp_path, {"train.py": CALLER, "model.py": DISCARDED})
    assert len(shown(check("train.py", "model.py"))) == 1
    for helper, count in [(HELPER, 2), (HELPER_FIXED, 1)]:
        write(tmp_path, {"helper.py": helper})
        analysed.clear()
        fresh = shown(check("train.py", "model.py"))
        assert len(fresh) == count
        assert shown(check("train.py", "model.py")) == fresh
        assert analysed == ["train.py"]


UNCALLED = "def describe(x):\n    return str(x)\n\n\n"


@pytest.mark.parametrize(
    ("helper", "old", "new", "is_made_again"),
    [
        (HELPER_FIXED, "return str(x)", "text = str(x)\n    return text", False),
        (HELPER_FIXED, "return str(x)", "return (str(x)", False),
        (HELPER_FIXED, "return x\n", "return x.data\n", True),
        (HELPER_FIXED, "def describe(x):", "def squash(x, y):", True),
        (HELPER_FIXED, "return str(x)", "return str(x)\nsquash = print", True),
        (HELPER, "return str(x)", "text = str(x)\n    return text", True),
    ],
    ids=["another body", "broken body", "called body", "signature", "top level", "a finding moves"],
)
def test_a_result_rests_only_on_the_parts_of_an_import_that_it_read(
    tmp_path, check, analysed, helper, old, new, is_made_again
):
    write(tmp_path, {"train.py": CALLER, "helper.py": UNCALLED + helper})
    check("train.py")
    write(tmp_path, {"helper.py": (UNCALLED + helper).replace(old, new)})
    analysed.clear()
    cached = shown(check("train.py"))
    assert analysed == ["train.py"] * is_made_again
    assert cached == shown(check("train.py", use_cache=False))


def test_a_name_that_an_import_lacked_is_looked_for_again(tmp_path, check):
    write(tmp_path, {"train.py": CALLER, "helper.py": UNCALLED})
    assert not shown(check("train.py"))
    write(tmp_path, {"helper.py": UNCALLED + HELPER})
    assert len(shown(check("train.py"))) == 1


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data.replace(b"GP101", b"GP999"), lambda _: b"\xff"]
)
def test_a_damaged_cache_is_rebuilt(tmp_path, check, analysed, damage):
    write(tmp_path, {"model.py": DISCARDED})
    expected = shown(check("model.py"))
    (file,) = (tmp_path / "cache" / "results").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert shown(check("model.py")) == shown(check("model.py")) == expected
    assert len(analysed) == 2


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path, check):
    write(tmp_path, {"model.py": DISCARDED, "cache": "a file in the way"})
    assert len(shown(check("model.py"))) == 1


def test_a_file_deleted_during_the_check_is_named(tmp_path, check):
    write(tmp_path, dict.fromkeys(["a.py", "b.py", "c.py"], DISCARDED))
    results = check("a.py", "b.py", "c.py", on_progress=lambda _: (tmp_path / "b.py").unlink(missing_ok=True))
    assert [bool(result.error) for result in results] == [False, True, False]
    assert len(shown(results)) == 2


def test_workers_give_the_same_results_even_if_one_is_killed(tmp_path, check):
    files = {f"m{number}.py": DISCARDED * 20 for number in range(24)} | {"train.py": CALLER, "helper.py": HELPER}
    write(tmp_path, files)
    killed = []

    def kill_one(_):
        if not killed:
            killed.append(multiprocessing.active_children()[0])
            killed[0].kill()

    assert check(*files, jobs=2, use_cache=False, on_progress=kill_one) == check(*files, use_cache=False)
    assert not killed[0].is_alive()


def test_two_checks_that_write_the_cache_at_once_leave_it_whole(tmp_path, check, analysed):
    write(tmp_path, {"a.py": DISCARDED, "b.py": DISCARDED})
    expected = shown(check("a.py", "b.py", use_cache=False))
    check("a.py", on_progress=lambda _: check("b.py"))
    analysed.clear()
    assert shown(check("a.py", "b.py")) == expected
    assert analysed == ["b.py"]


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for a version manager is a shell script")
def test_workers_ask_the_interpreter_from_the_working_folder(tmp_path, monkeypatch):
    model = "from torch import nn\nfrom lib import Base\nclass M(Base):\n    def __init__(self):\n"
    model += "        self.layers = [nn.Linear(2, 2)]\n    def forward(self, x): ...\n"
    write(tmp_path, {"a.py": model, "b.py": model, "python": f"#!/bin/sh\npwd -P >> '{tmp_path}/asked'\necho []\n"})
    (tmp_path / "python").chmod(0o755)
    monkeypatch.chdir(tmp_path)
    project = Project([tmp_path], str(tmp_path / "python"))
    check_files([str(tmp_path / "a.py"), str(tmp_path / "b.py")], project, 2, use_cache=False)
    assert set((tmp_path / "asked").read_text().splitlines()) == {str(tmp_path.resolve())}


LONG_PROGRAM = """import torch
def scaled(x: torch.Tensor):
    return x * 2
w = torch.ones(3, requires_grad=True)
x = scaled(w)
{}x.data.sum().backward()
"""


@pytest.mark.parametrize(
    ("statements", "is_partial", "codes"), [(3, False, ["GP101", "GP201"]), (300, True, ["GP101"])]
)
def test_a_keystroke_defers_a_long_program_and_glances_at_the_edited_function(tmp_path, statements, is_partial, codes):
    path, project = str(tmp_path / "long.py"), Project([tmp_path])

    def checked(text, only_edits=True):
        project.set_buffers({path: text})
        result = check_file(path, project, whole=False, only_edits=only_edits)[0]
        return result.is_partial, sorted(each.code for each in result.reports)

    text = LONG_PROGRAM.format("x = x.tanh()\n" * statements)
    assert checked(text) == (False, ["GP201"])
    edited = text.replace("    return", "    x.div(2)\n    return")
    assert checked(edited) == (is_partial, codes)
    assert checked(edited, only_edits=False) == (False, ["GP101", "GP201"])


TWO_CLASSES = """\
from torch import nn

class Block(nn.Module):
    def forward(self, x):
        return x.tanh()

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = Block()

    def forward(self, x):
        return self.block(x)
"""


def test_a_keystroke_in_a_class_checks_it_and_defers_the_class_that_holds_it(tmp_path):
    path, project = str(tmp_path / "net.py"), Project([tmp_path])
    found = []
    for text in (TWO_CLASSES, TWO_CLASSES.replace("return x.tanh()", "x.tanh()\n        return x")):
        project.set_buffers({path: text})
        result = check_file(path, project, whole=False, only_edits=True)[0]
        found.append((result.is_partial, [each.code for each in result.reports]))
    assert found == [(False, []), (True, ["GP101"])]
