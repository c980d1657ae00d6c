"""Faults that show only when a project's files are read together, and their healthy twins. See `reading.py`."""

import contextlib
import runpy
import sys

import pytest
import torch

from projects.reading import cases
from support.command_line import gradpath as gradpath

CASES = list(cases())


def for_each(chosen):
    return pytest.mark.parametrize("case", list(chosen), ids=lambda case: case.name)


def places(findings):
    return sorted((each["path"], each["start"]["line"], each["code"]) for each in findings)


@for_each(case for case in CASES if case.due)
def test_the_fault_is_found_at_its_line_whichever_files_are_checked(case, gradpath):
    gradpath.write(case.faulty)
    together = gradpath.found()
    assert places(together) == case.due
    for path in {path for path, _, _ in case.due}:
        alone = gradpath.found(path, "--no-cache")
        assert [each for each in alone if each["path"] == path] == [each for each in together if each["path"] == path]


@for_each(CASES)
def test_the_healthy_version_is_followed_and_silent(case, gradpath):
    gradpath.write(case.healthy)
    run = gradpath("check", "--verbose", "--output-format", "concise")
    assert run.status == 0, run.out
    assert "no problems" in run.out
    if "no loop" not in case.notes:
        assert "Followed " in run.out, run.out
        assert "gradpath run" not in run.out, run.out
    for path in {path for path, _, _ in case.due}:
        assert gradpath.found(path) == []


@for_each(case for case in CASES if len(case.due) > 1)
def test_suppressing_one_fault_leaves_the_others(case, gradpath):
    for path, number, code in case.due:
        lines = case.faulty[path].splitlines(keepends=True)
        lines[number - 1] = lines[number - 1].replace(f"# {code}", f"# noqa: {code}")
        gradpath.write({**case.faulty, path: "".join(lines)})
        assert places(gradpath.found("--no-cache")) == [each for each in case.due if each != (path, number, code)]


def layers_left_random(files, arguments, gradpath):
    """Runs `train.py`, and counts the linear layers that were called and still have the weights they were born with."""
    born, called = {}, set()
    reset, forward = torch.nn.Linear.reset_parameters, torch.nn.Linear.forward

    def noting_reset(layer):
        reset(layer)
        born[layer] = layer.weight.detach().clone()

    def noting_forward(layer, x):
        called.add(layer)
        return forward(layer, x)

    gradpath.write(files)
    torch.manual_seed(0)
    torch.save(torch.nn.Linear(4, 4).state_dict(), "layer.pt")
    known = set(sys.modules)
    with pytest.MonkeyPatch.context() as patch, torch.enable_grad():
        patch.setattr(torch.nn.Linear, "reset_parameters", noting_reset)
        patch.setattr(torch.nn.Linear, "forward", noting_forward)
        patch.setattr(sys, "argv", ["train.py", *arguments])
        patch.setattr(sys, "dont_write_bytecode", True)
        patch.syspath_prepend(gradpath.folder)
        try:
            runpy.run_path(str(gradpath.folder / "train.py"), run_name="__main__")
        finally:
            own = {piece for name in files for piece in name.removesuffix(".py").split("/")}
            for name in set(sys.modules) - known:  # The twin has modules of the same names.
                if name.partition(".")[0] in own:
                    del sys.modules[name]
    return sum(torch.equal(layer.weight, weight) for layer, weight in born.items() if layer in called)


@pytest.mark.filterwarnings("ignore")
@for_each(case for case in CASES if "unrun" not in case.notes)
def test_real_torch_agrees(case, gradpath):
    resting = layers_left_random(case.healthy, case.arguments, gradpath)
    assert bool(resting) == ("random on purpose" in case.notes)
    if case.due:
        harmed = True  # A program asserts a harm that is not a layer left random.
        with contextlib.suppress(AssertionError):
            harmed = layers_left_random(case.faulty, case.arguments, gradpath) > resting
        assert harmed
