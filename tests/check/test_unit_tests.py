"""What a unit test does on purpose is a hint."""

import pytest

from support.command_line import gradpath as gradpath

BODY = """
import torch
def test_{}():
    x = torch.ones(2, requires_grad=True)
    x.detach().sum().backward()
    assert x.grad is None
"""
TEST = BODY.format("detaching")


def severities(gradpath, files):
    gradpath.write(files)
    return [each["severity"] for each in gradpath.found("--select", "GP2")]


@pytest.mark.parametrize("name", ["test_graphs.py", "graphs_test.py"])
def test_a_fault_in_a_test_is_a_hint(gradpath, name):
    assert severities(gradpath, {name: TEST}) == ["hint"]


@pytest.mark.parametrize(
    "files",
    [
        {"graphs.py": TEST},
        {"test_net.py": TEST + "test_detaching()\n"},
        {"test_net.py": TEST + "if __name__ == '__main__':\n    globals()[input()]()\n"},
        {"test_net.py": TEST.replace("assert x.grad is None", "print(x.grad)")},
        {"train_test.py": "def test_model():\n    assert input()\n" + BODY.replace("test_{}", "fit") + "fit()\n"},
        {"test_net.py": BODY.format("step")},
    ],
)
def test_a_script_that_evaluates_is_no_test(gradpath, files):
    assert severities(gradpath, files) == ["error"]


def test_a_fault_in_the_tested_code_stays(gradpath):
    test = "from losses import total" + TEST.replace("x.detach().sum()", "total(x)")
    files = {"losses.py": "def total(x):\n    return x.data.sum()\n", "test_losses.py": test}
    assert severities(gradpath, files) == ["error"]
