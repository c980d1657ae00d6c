"""How a function gets called."""

import hashlib
import json
import os

import pytest

from gradpath.runtime import Arguments, RunError, remembered_call
from gradpath.runtime.remembered import remember_call, remembered_failure
from support.running import run_file, run_program, write

MODEL = """
    class Net(nn.Module):
        def __init__(self, hidden_size: int, classes=3):
            super().__init__()
            self.conv = nn.Conv2d(3, hidden_size, 3)
            self.head = nn.Linear(hidden_size, classes)

        def forward(self, images):
            pooled = self.conv(images).mean((2, 3))
            return {"probabilities": self.head(pooled).softmax(-1)}

    def penalty(table, x):
        scaled = x * table.pop("scale")
        return scaled.sum()
"""


def test_arguments_are_synthesised_and_a_softmax_gets_no_false_zero(tmp_path):
    ran = run_program(tmp_path, MODEL, "Net.forward")
    assert (ran.result.arguments, ran.result.call) == (Arguments.SYNTHESISED, "Net(8)(torch.randn(2, 3, 32, 32))")
    assert "synthesised" in ran.notes
    assert "random projection" in ran.notes
    assert ran.result.summary.startswith("4 of 4 parameters")
    assert ran.tensor("pooled").grad_norm > 1e-3


def test_a_class_that_its_package_has_registered_already_is_defined_all_the_same(tmp_path):
    package = """
        NAMES = {}
        def register(kind):
            assert NAMES.setdefault(kind.__name__, kind) is kind
            return kind
        from . import nets
    """
    write(tmp_path, "zoo/__init__.py", package)
    program = """
        from . import register

        @register
        class Tiny(nn.Linear):
            def forward(self, x):
                return super().forward(x)
    """
    ran = run_program(tmp_path, program, "Tiny.forward", name="zoo/nets.py")
    assert (ran.status, ran.result.summary[:17]) == ("finished", "2 of 2 parameters")


def test_other_shapes_and_class_labels_are_tried(tmp_path):
    program = """
        def pooled_loss(features: torch.Tensor, labels):
            return F.nll_loss(features.mean((2, 3)), labels)
    """
    ran = run_program(tmp_path, program, "pooled_loss")
    assert ran.result.call == "pooled_loss(torch.randn(2, 8, 8, 8, requires_grad=True), torch.randint(2, (2,)))"
    assert (ran.status, ran.state("features"), ran.tensor("features").shape) == ("finished", "gradient", (2, 8, 8, 8))


def test_a_call_is_taken_from_the_projects_tests_and_failed_tries_leave_no_trace(tmp_path):
    program = """
        class Mixer(nn.Module):
            def __init__(self, plan):
                super().__init__()
                self.mix = nn.Linear({"wide": 11}[plan], 3)

            def forward(self, x, extra):
                print("mixing")
                return self.mix(x) + extra.view(7, 3)
    """
    test = "def test_it():\n    rows = 7\n    m = Mixer('wide')\n    m(torch.rand(rows, 11), load())\n"
    write(tmp_path, "tests/test_mixer.py", f"from main import Mixer\n{test.replace('load()', 'torch.ones(21)')}")
    ran = run_program(tmp_path, program, "Mixer.forward")
    assert ran.result.call == "Mixer('wide')(torch.rand(7, 11), torch.ones(21))"
    assert (ran.result.summary[:17], ran.faults, ran.output) == ("2 of 2 parameters", [], "mixing\n")


def test_a_call_that_failed_is_marked_until_another_is_given(tmp_path):
    path = str(tmp_path / "main.py")
    asked = run_program(tmp_path, MODEL, "penalty", call="penalty(missing)", can_ask=True)
    assert (asked.status, asked.result.call) == ("needs-arguments", "penalty(missing)")
    assert run_program(tmp_path, MODEL, "penalty", call="penalty({}, 1)", can_ask=True).status == "raised"
    assert (remembered_call(path, "penalty"), remembered_failure(path, "penalty")) == (
        "penalty({}, 1)",
        "KeyError: 'scale'",
    )
    remember_call(path, "penalty", "penalty({'scale': 1}, 1)")
    assert remembered_failure(path, "penalty") is None


def test_it_asks_with_a_prefilled_call_and_remembers_the_answer(tmp_path):
    asked = run_program(tmp_path, MODEL, "penalty")
    assert asked.status == "needs-arguments"
    assert asked.result.call == "penalty(table=..., x=torch.randn(2, 8, requires_grad=True))"
    answer = asked.result.call.replace("...", "{'scale': 2}")
    given = run_program(tmp_path, MODEL, "penalty", call=answer)
    again = run_program(tmp_path, MODEL, "penalty")
    assert given.tensor("x").grad_norm == again.tensor("x").grad_norm == pytest.approx(8)
    assert (again.result.arguments, again.result.call) == (Arguments.GIVEN, answer)


def test_arguments_are_captured_from_a_caller_that_only_predicts(tmp_path):
    program = (
        MODEL
        + """
    if __name__ == "__main__":
        unrelated = nn.Linear(1, 1)
        with torch.no_grad():
            Net(5)(torch.rand(7, 3, 4, 4))
    """
    )
    ran = run_program(tmp_path, program, "Net.forward")
    assert ran.result.arguments is Arguments.CAPTURED
    assert (ran.tensor("pooled").shape, ran.state("pooled")) == ((7, 5), "gradient")
    assert ran.result.summary.startswith("4 of 4 parameters")


def test_a_caller_that_trains_supplies_the_real_loss(tmp_path):
    program = (
        MODEL
        + """
    net = Net(5)
    for epoch in range(100_000):
        (0 * net(torch.rand(7, 3, 4, 4))["probabilities"].sum()).backward()
    """
    )
    ran = run_program(tmp_path, program, "Net.forward", steps=1)
    assert (ran.status, ran.result.arguments, ran.state("pooled")) == ("stopped", Arguments.CAPTURED, "zero")
    assert "projection" not in ran.notes


def test_a_function_without_arguments_in_a_package_that_trains_as_it_loads(tmp_path):
    write(tmp_path, "project/__init__.py", "")
    helper = write(tmp_path, "project/helper.py", "def scale(x): return x")
    program = """
        from .helper import scale

        while True:
            torch.rand(1, requires_grad=True).backward()

        def demo():
            weight = torch.ones(4, requires_grad=True)
            return scale(weight).sum()
    """
    unsaved = {helper: "def scale(x):\n    tripled = x * 3\n    return tripled\n"}
    ran = run_program(tmp_path, program, "demo", name="project/demo.py", buffers=unsaved)
    assert ran.result.arguments is Arguments.NONE_NEEDED
    assert ran.tensor("weight").grad_norm == pytest.approx(6)
    assert ran.line(ran.tensor("tripled").span) == "tripled = x * 3"
    assert not list(tmp_path.rglob("__pycache__"))


@pytest.mark.parametrize(("create_graph", "projected"), [(True, True), (False, False)])
def test_only_a_graph_that_autograd_grad_left_whole_is_projected(tmp_path, create_graph, projected):
    program = f"""
        def penalty():
            x, critic = torch.rand(3, requires_grad=True), nn.Linear(3, 1)
            score = critic(x).tanh().sum()
            (slope,) = torch.autograd.grad(score, x, create_graph={create_graph})
            return score + slope.norm()
    """
    ran = run_program(tmp_path, program, "penalty")
    assert (ran.status, ran.state("x")) == ("finished", "gradient")
    assert ("projection" in ran.notes) == (ran.state("critic.weight") == "gradient") == projected


def test_a_notebook_runs_without_its_magics(tmp_path):
    cells = [
        "%matplotlib inline\nimport torch\nif True:\n    !touch made",
        "%%bash\ntouch made",
        "%%time\nw = torch.ones(2, requires_grad=True)\nn = (5\n% 2)",
        "%time y = w.detach() * n\n(y + w).sum().backward()",
    ]
    path = write(tmp_path, "n.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": c} for c in cells]}))
    ran = run_file(tmp_path, path)
    assert (ran.status, ran.state("w"), ran.state("y")) == ("finished", "gradient", "cut")
    assert ran.text(ran.tensor("y").cause) == "w.detach()"
    assert "were not run" in ran.notes


def test_a_wrong_name_or_expression_is_refused(tmp_path):
    with pytest.raises(RunError, match=r"no function or class `Net\.backward`"):
        run_program(tmp_path, MODEL, "Net.backward")
    with pytest.raises(RunError, match="not a Python expression"):
        run_program(tmp_path, MODEL, "penalty", call="penalty(")
    assert remembered_call(str(tmp_path / "main.py"), "penalty") is None


def test_a_memory_of_the_first_release_still_opens(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADPATH_CACHE_DIR", str(tmp_path))
    key = hashlib.sha256(os.fsencode(f"{os.path.realpath('a.py')}::f")).hexdigest()[:32]
    write(tmp_path, f"calls/{key}.json", '{"format": 1, "file": "a.py", "qualname": "f", "call": "f(1)"}')
    assert (remembered_call("a.py", "f"), remembered_failure("a.py", "f")) == ("f(1)", None)


@pytest.mark.parametrize("content", ["", "[]", '{"format": 2, "call": "f(2)"}', '{"format": 1, "call": 3}'])
def test_a_damaged_or_foreign_memory_counts_as_none(tmp_path, monkeypatch, content):
    monkeypatch.setenv("GRADPATH_CACHE_DIR", str(tmp_path))
    remember_call("a.py", "f", "f(1)")
    assert (remembered_call("a.py", "f"), remembered_call("a.py", "g")) == ("f(1)", None)
    (entry,) = tmp_path.rglob("*.json")
    entry.write_text(content)
    assert remembered_call("a.py", "f") is None
    remember_call("a.py", "f", "")
    assert not entry.exists()


@pytest.mark.parametrize(
    ("keyword", "ending"),
    [("def", "while True: yield doubled"), ("async def", "return doubled")],
    ids=["yield", "async"],
)
def test_the_body_of_a_generator_or_a_coroutine_is_run(tmp_path, keyword, ending):
    program = f"""
        {keyword} double(x: torch.Tensor):
            doubled = x * 2
            {ending}
    """
    ran = run_program(tmp_path, program, "double")
    assert (ran.status, ran.state("x"), ran.state("doubled")) == ("finished", "gradient", "gradient")
