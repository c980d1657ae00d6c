"""The rules read what a run observed, and so find cuts that no reading of the source could."""

import pytest

from gradpath.check import check_file
from gradpath.project import Project
from support.running import run_program, write

TRAIN = """
    encoder, head = nn.Linear(3, 3), nn.Linear(3, 1)
    optimizer = torch.optim.SGD([{"params": encoder.parameters()}, {"params": head.parameters()}], lr=0.1)
    for _ in range(100):
        optimizer.zero_grad()
        loss = head(between(encoder(torch.rand(4, 3)))).square().mean()
        loss.backward()
        optimizer.step()
"""


def statically(folder):
    return check_file(str(folder / "main.py"), Project([folder]))[0].reports


def test_a_cut_behind_dynamic_dispatch(tmp_path):
    program = """
    import sys

    def keep(x):
        return x

    def unwrap(x):
        return x.data

    between = globals()[sys.argv[1]]"""
    ran = run_program(tmp_path, program + TRAIN, arguments=("unwrap",))
    assert ran.faults == [("GP201", "x.data")]
    (diagnostic,) = (each for each in ran.result.diagnostics if each.code == "GP201")
    assert "`encoder` gets no gradient" in diagnostic.message
    assert diagnostic.fixes
    assert "GP201" not in [report.code for report in statically(tmp_path)]
    assert run_program(tmp_path, program + TRAIN, arguments=("keep",)).faults == []


def test_a_cut_inside_an_installed_library(tmp_path, monkeypatch):
    library = "import torch\ndef whiten(x):\n    return torch.from_numpy(x.detach().numpy()) * 2\n"
    path = write(tmp_path, "env/site-packages/filters.py", library)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "env/site-packages"))
    ran = run_program(tmp_path, "\n    from filters import whiten" + TRAIN.replace("between", "whiten"))
    (diagnostic,) = ran.result.diagnostics
    assert ran.text(diagnostic.span) == "whiten(encoder(torch.rand(4, 3)))"
    assert diagnostic.related[-1].span[:2] == (path, 3)
    assert (diagnostic.fixes, statically(tmp_path)) == ((), ())


@pytest.mark.parametrize(
    ("between", "escape"),
    [
        (
            "size = x.norm().item()\n        scaled = math.sqrt(size) / 2\n        return torch.ones(4, 3) * scaled",
            "x.norm().item()",
        ),
        (
            "array = np.tanh(x.detach().numpy()) + 1\n        out = torch.FloatTensor(array)\n        return out",
            "x.detach().numpy()",
        ),
        ("def use(y): return y + 1\n        return use(torch.Tensor(x.detach().numpy() * 2))", "x.detach().numpy()"),
    ],
)
def test_a_value_is_followed_through_python_and_numpy(tmp_path, between, escape):
    ran = run_program(tmp_path, f"\n    import math, numpy as np\n    def between(x):\n        {between}" + TRAIN)
    assert ran.faults == [("GP206", escape)]
    assert ran.state("encoder.weight") == "cut"


def test_deliberate_cuts_and_early_zeros_draw_no_warning(tmp_path):
    program = """
        student, teacher, adapter = nn.Linear(3, 3), nn.Linear(3, 3), nn.Linear(3, 3)
        nn.init.zeros_(student.weight)
        optimizer = torch.optim.SGD([*student.parameters(), *adapter.parameters()], lr=0.1)
        total = 0.0
        for _ in range(100):
            x = torch.rand(4, 3)
            with torch.no_grad():
                target = teacher(x)
            hidden = adapter(x)
            hidden.retain_grad()
            loss = F.mse_loss(student(hidden), target)
            loss.backward()
            total += loss.item() + hidden.grad.norm().item()
            optimizer.step()
            for parameter in [*student.parameters(), *adapter.parameters()]:
                parameter.grad.data.zero_()
    """
    ran = run_program(tmp_path, program)
    assert (ran.faults, ran.state("adapter.weight"), ran.state("teacher.weight")) == ([], "gradient", "cut")


def test_a_starved_layer_in_a_run_that_never_steps(tmp_path):
    program = """
    class Gated(nn.Module):
        def __init__(self):
            super().__init__()
            self.gate, self.body = nn.Linear(3, 1), nn.Linear(3, 1)

        def forward(self, x):
            return self.gate(x).data * self.body(x)

    model = Gated()
    model(torch.rand(4, 3)).sum().backward()"""
    assert run_program(tmp_path, program).faults == [("GP201", "self.gate(x).data")]


def test_a_function_that_only_the_run_uses_keeps_the_checkers_warning(tmp_path):
    write(tmp_path, "other.py", "from main import used\n")
    program = """
    def used(): ...

    def train():
        score = nn.Linear(3, 1)(torch.rand(4, 3))
        score.div(4)
        score.sum().backward()"""
    assert run_program(tmp_path, program, "train").faults == [("GP101", "score.div(4)")]
