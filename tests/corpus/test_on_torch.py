"""Real torch confirms each label of the corpus, and judges each fix."""

import runpy
import sys
import warnings

import pytest
import torch

from corpus.programs import cases, idioms, save
from gradpath.check.fixing import fix_all
from gradpath.project import Project

CASES = cases()
IDIOMS = idioms()


def for_each(chosen):
    return pytest.mark.parametrize("case", list(chosen), ids=lambda case: case.name)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "argv", ["main.py"])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return tmp_path


def run(files, folder):
    save(files, folder)
    torch.manual_seed(0)
    try:
        return runpy.run_path(str(folder / "main.py"), run_name="__main__")
    finally:
        for name in files:  # The twin has modules of the same names.
            sys.modules.pop(name.removesuffix(".py").removesuffix("/__init__").replace("/", "."), None)


def is_healthy(case, files, folder):
    oracle = {}
    exec(case.oracle, oracle)
    # Leaving `enable_grad` restores the grad mode, which some programs switch off for good.
    with torch.enable_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return bool(oracle["healthy"](run(files, folder)))


@for_each([*CASES, *cases("symptoms")])
def test_the_fault_is_real(case, folder):
    assert is_healthy(case, case.repaired, folder)
    try:
        works = is_healthy(case, case.faulty, folder)
    except (RuntimeError, ValueError, TypeError, AttributeError, AssertionError):
        works = False
    assert not works


@for_each(case for case in CASES if case.mechanical_fix and not case.needs_intent)
def test_the_bulk_fix_satisfies_the_oracle(case, folder):
    project, paths = Project([folder]), save(case.faulty, folder)
    contents = fix_all(project, project.configuration, paths, paths, unsafe=True).contents
    fixed = {name: contents.get(str(folder / name), text) for name, text in case.faulty.items()}
    assert is_healthy(case, fixed, folder), "\n".join(contents.values())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", IDIOMS)
def test_an_idiom_runs_to_its_end(name, folder):
    with torch.enable_grad():
        assert run(IDIOMS[name], folder)["__name__"] == "__main__"
