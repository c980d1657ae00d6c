import pytest

from gradpath.present.hovers import cut_hints, explain
from gradpath.present.hovers.phrases import inert, literal
from gradpath.project import Project
from support.programs import write

MODEL = """\
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Linear(2, 2)
        self.head = nn.Linear(2, 1)
        self.scale = nn.Parameter(torch.ones(1))
        self.scale.requires_grad = False

    def forward(self, x, count):
        h = self.stem(x)
        spare = h.relu()
        with torch.no_grad():
            far = h * 2
        h = h.data
        if count > 0:
            print(count)
        return self.head(h + far) * self.scale

def halve(z):
    return z / 2

def train():
    w = torch.ones(3, requires_grad=True)
    steps = torch.ones(3, requires_grad=True)
    fixed = halve(torch.ones(3))
    total = 0
    for part in [halve(w), steps.round()]:
        total = total + part * fixed
    alias = total.sum()
    alias.backward()
    shown = alias.item()
"""


FAULTS = """\
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate = nn.Parameter(torch.zeros(8))
        self.scale = nn.Parameter(torch.ones(1))
        self.head = nn.Linear(8, 1)
        self.body = nn.Linear(8, 8).requires_grad_(False)
        self.spare = nn.Linear(8, 8).requires_grad_(False)

    def forward(self, x):
        h = self.body(x) * (self.gate > 0)
        return self.head(h + self.gate.detach()) / self.scale.item()

net = Net()
net(torch.ones(8)).sum().backward()
print(net.gate.grad)
for name, param in net.named_parameters():
    print(name, param.grad)
for layer in (net.head, net.body):
    print(layer)
for _ in range(3):
    fresh = torch.ones(1, requires_grad=True)
    fresh.sum().backward()
"""


def load(tmp_path, files):
    write(tmp_path, files)
    project = Project([tmp_path])
    return project.load(str(tmp_path / "main.py")), project


def said(source, project, marked):
    """What is said at the `|` in a piece of the source."""
    before = source.text[: source.text.index(marked.replace("|", "")) + marked.index("|")]
    found = explain(source, before.count("\n") + 1, len(before.rpartition("\n")[2].encode()), project)
    return found and found.text


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        (
            "|w = torch",
            "`w` is a leaf: backward stores its gradient in `.grad`.\n\nGradient from the loss can reach it",
        ),
        ("|steps = ", "Only zero gradient from the loss reaches it: `steps.round()` on line 30 has a gradient of zero"),
        ("|fixed = ", "`fixed` is a constant"),
        ("|alias.backward", "is not a leaf, so backward leaves its `.grad` None.\n\nIts gradient reaches `w`."),
        ("|total = total", "Its gradient reaches `w`.\n\nIt is cut off from `steps`: `steps.round()`"),
        ("for |part", "`part` has a graph"),
        ("|shown", "`shown` has no graph.\n\nIt is cut off from `w` and `steps`: `alias.item()` on line 34"),
        ("halve(|z)", "When called from line 28:\n\n`z` is a constant"),
        ("return |z", "When called from line 30:\n\n`z` is a leaf"),
        ("self, |x", "`x` comes from code that is out of sight"),
        ("|h = self.stem", "reaches `self.stem.weight` and `self.stem.bias`, and may reach whatever lies behind `x`"),
        ("h = |h.data", "No gradient from the result of `Net.forward` reaches it"),
        ("head(|h + far", "`h` has no graph.\n\nIt is cut off from `self.stem.weight`, `self.stem.bias` and `x`: `h.d"),
        ("|spare", "No loss in sight depends on it"),
        ("|far = ", "`torch.no_grad()` on line 15 turns gradients off"),
        ("* self.|scale", "is a frozen leaf, and gets no gradient.\n\n`self.scale.requires_grad = False` on line 10"),
        ("self.|head = ", "can reach `self.head.weight` and `self.head.bias`"),
        ("self.|stem(x)", "`self.stem` is a `Linear` module.\n\nNo gradient from the result of `Net.forward` reaches"),
    ],
)
def test_a_name_is_explained_as_it_is_at_that_place(tmp_path, marked, expected):
    assert expected in said(*load(tmp_path, {"main.py": MODEL}), marked)


@pytest.mark.parametrize(
    "marked", ["print(|count", "|torch.no_grad", "|total = 0", "h.|relu", "|class", "|self.stem(x"]
)
def test_nothing_is_said_of_what_is_not_known_to_be_a_tensor_or_layer(tmp_path, marked):
    assert said(*load(tmp_path, {"main.py": MODEL}), marked) is None


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("self.|gate = ", ["`self.gate > 0` on line 14", "`self.gate.detach()` on line 15"]),
        ("net.gate.|grad", ["`net.gate` is a leaf", "`self.gate > 0` on line 14"]),
        ("self.|spare", ["on line 11 freezes it"]),
        ("|net = ", ["line 14", "`self.scale.item()`", "line 10 freezes", "line 11 freezes", "can reach `net.head"]),
        ("name, |param in", ["several parameters", "can reach `net.head.weight`", "`net.body.bias`: `nn.Linear"]),
        ("name, param.|grad", ["several parameters", "can reach `net.head.weight`"]),
        ("print(|layer", ["several modules", "can reach `net.head.weight`", "line 10 freezes"]),
        ("|fresh = ", ["`fresh` is a leaf"]),
    ],
)
def test_the_answer_is_for_all_that_was_asked_about(tmp_path, marked, expected):
    text = said(*load(tmp_path, {"main.py": FAULTS}), marked)
    assert [each for each in expected if each not in text] == []


@pytest.mark.parametrize(
    ("marked", "ending"),
    [("|loss = ", "… and 3 more cuts."), ("|w = ", "and 3 more cuts."), ("(|z)", "… and 7 more callers.")],
)
def test_a_shortened_list_counts_the_rest(tmp_path, marked, ending):
    lines = ["import torch", "w = torch.ones(1, requires_grad=True)", "def same(z):", "    return z"]
    for n in range(10):
        lines += [f"v{n} = torch.ones(1, requires_grad=True)", f"h{n} = same(v{n} * w).detach()"]
    lines += [f"loss = {' + '.join(f'h{n}' for n in range(10))}", "loss.backward()"]
    assert said(*load(tmp_path, {"main.py": "\n".join(lines)}), marked).endswith(ending)


def test_backward_is_no_cut_though_grad_is_read(tmp_path):
    assert {mark.place.line for mark in cut_hints(*load(tmp_path, {"main.py": FAULTS}))} == {10, 11, 14, 15}


def test_a_message_cannot_make_a_link():
    assert inert("`a[0]` [b](c) <i>") == r"`a[0]` \[b](c) \<i>"


def test_a_choice_of_tensors_reaches_the_loss_if_the_choices_do(tmp_path):
    main = """\
import sys, torch
w = torch.ones(1, requires_grad=True)
h = w * 2 if sys.argv[1:] else w * 3
h.mul_(2).sum().backward()
"""
    assert "Gradient from the loss can reach it" in said(*load(tmp_path, {"main.py": main}), "|h = w")


def test_a_cut_in_another_file_is_named_with_its_file(tmp_path):
    main = "import torch\nfrom lib import squash\né = torch.ones(1, requires_grad=True); w = é\nsquash(w).backward()\n"
    loaded = load(tmp_path, {"main.py": main, "lib.py": "def squash(x):\n    return x.data\n"})
    assert "`x.data` on line 2 in `lib.py` unwraps the graph" in said(*loaded, "; |w")


def test_every_cut_is_marked_and_a_comparison_of_numbers_is_not(tmp_path):
    marks = cut_hints(*load(tmp_path, {"main.py": MODEL}))
    assert [(mark.place.line, mark.label) for mark in marks] == [
        (10, "freezes"),
        (15, "cuts graph"),
        (17, "cuts graph"),
        (30, "zeroes gradient"),
        (34, "cuts graph"),
    ]


@pytest.mark.parametrize(
    ("text", "span"),
    [("<b>", "`<b>`"), ("a`[x](y)``", "``` a`[x](y)`` ```"), ("a\n\n# b\u202e", "`a  # b`"), ("", "`?`")],
)
def test_no_text_can_end_its_code_span(text, span):
    assert literal(text) == span
