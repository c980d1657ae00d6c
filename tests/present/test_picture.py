"""What the page is given to draw. The editor's tests look at the drawing itself."""

import base64
import hashlib
import json
import re
from pathlib import Path

import pytest

from gradpath.present import picture
from gradpath.present.hovers import explain
from gradpath.present.picture import page as page_module
from gradpath.project import Project
from gradpath.project.configuration import Configuration
from gradpath.runtime.results.judgement import Judgement
from support.running import needs, run_file, run_program, write

PROGRAMS = Path(__file__).parents[1] / "editor/programs"

DEEP = """
    class Block(nn.Module):
        def __init__(self, broken):
            super().__init__()
            self.fc, self.broken = nn.Linear(4, 4), broken

        def forward(self, x):
            h = self.fc(x).tanh()
            return x + (h.data if self.broken else h)  # </pre></script><script>alert(1)</script>

    model = nn.ModuleDict({"<img src=x>": nn.Linear(4, 4)})
    model.blocks = nn.Sequential(*(Block(i == 61) for i in range(100)))
    for _ in range(2):
        loss = model.blocks(model["<img src=x>"](torch.ones(4))).sum()
        loss.backward()
"""

CUT_ON_ENTRY = """
    class Block(nn.Module):
        def __init__(self, broken):
            super().__init__()
            self.a, self.b, self.broken = nn.Linear(4, 4), nn.Linear(4, 4), broken

        def forward(self, x):
            x = x.detach() if self.broken else x  # noqa
            return self.b(self.a(x))

    tokens, blocks = nn.Embedding(4, 4), nn.Sequential(*(Block(i == 2) for i in range(6)))
    loss = F.linear(blocks(tokens(torch.tensor([1]))), tokens.weight).sum()
    loss.backward()
"""

SEVERAL_FATES = """
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.gate = nn.Parameter(torch.zeros(2))
            self.frozen, self.head, self.spare = nn.Linear(2, 2), nn.Linear(2, 1), nn.Linear(2, 1)
            self.frozen.requires_grad_(False)

        def forward(self, x):
            return self.head(self.frozen(x) * (self.gate > 0))

    net = Net()
    loss = net(torch.ones(2)).sum()
    loss.backward()
"""


class Page:
    def __init__(self, html):
        self.html = html
        self.data = json.loads(re.search(r'type="application/json">(.*?)</script>', html)[1])
        self.parts = self.data["parts"]

    def named(self, name):
        return next(part for part in self.parts if part["name"] == name)

    def names(self, numbers):
        return [self.parts[number]["name"] for number in numbers]

    def boxes(self, numbers=None):
        """Those that show at first. An open repeat shows one block for all."""
        found = []
        for part in (self.parts[number] for number in numbers or self.data["roots"]):
            inner = part["children"][: 1 if part["kind"] == "repeat" else None]
            found += self.boxes(inner) if part["open"] else [part["name"]]
        return found

    def line(self, thing):
        place = self.data["places"][thing["place"]]
        return dict(place["excerpt"])[place["line"]].strip()


def judged(ran):
    return Judgement.of(ran.result, ran.tensor("loss").span.path, Configuration())


def page_of(folder, name, **options):
    path = write(folder, name, (PROGRAMS / name).read_text())
    return Page(picture.of_run(judged(run_file(folder, path, **options)), name))


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    return judged(run_program(tmp_path_factory.mktemp("picture"), DEEP))


def test_only_the_block_that_differs_is_taken_out_of_its_repeat(deep):
    page = Page(picture.of_run(deep, "deep"))
    blocks = ["model.blocks[0…60]", "model.blocks[61].fc", "h.data", "model.blocks[62…99]"]
    assert page.boxes() == ["model.<img src=x>", *blocks, "loss"]
    assert page.names(page.named("model.blocks[62].fc")["sources"]) == ["model.blocks[60].fc", "h.data"]


def test_a_box_leads_to_its_line_and_only_a_browser_gets_the_text(deep):
    page = Page(picture.of_run(deep, "deep"))
    assert "h.data if self.broken" in page.line(page.named("h.data"))
    page = Page(picture.of_run(deep, "deep", in_editor=True))
    place = page.data["places"][page.named("h.data")["place"]]
    assert (Path(place["path"]).is_file(), place["line"], place["column"], place["excerpt"]) == (True, 9, 21, [])


def test_the_users_text_stays_text_and_the_policy_is_strict(deep):
    html = picture.of_run(deep, "</title><b>\udc80")
    assert "<img" not in html and "<b>" not in html
    assert html.count("</script>") == 3
    assert html.isascii()
    policy = re.search(r'Policy" content="([^"]*)"', html)[1]
    assert policy.startswith("default-src 'none';")
    inline = re.findall(r'<(style|script)(?: type="module")?>(.*?)</\1>', html, re.DOTALL)
    digests = [base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for _, text in inline]
    assert re.findall("'sha256-(.*?)'", policy) == digests
    assert "Permission is hereby granted" in inline[1][1]


def test_a_build_without_the_layout_library_still_gives_a_page(deep, monkeypatch, tmp_path):
    monkeypatch.setattr(page_module, "_LIBRARY", tmp_path / "absent.js")
    page = Page(picture.of_run(deep, "deep"))
    assert "<script></script>" in page.html
    assert "h.data" in page.boxes()


def test_in_a_gpt_only_the_starved_projection_lacks_gradient_and_each_block_has_its_cut(tmp_path):
    page = page_of(tmp_path, "gpt.py")
    block = [f"model.blocks[0].{name}" for name in ("ln1", "qk", "v", "ln2", "mlp")]
    block.insert(2, "weights.detach()")
    assert page.boxes() == ["model.tokens", "model.positions", *block, "model.head", "loss"]
    starved = [f"model.blocks[{index}].qk" for index in range(6)]
    assert [part["name"] for part in page.parts if "cut" in part["states"]] == starved
    assert [page.names(part["sources"]) for part in page.parts if part["blamed"]] == [[name] for name in starved]
    assert set(page.named(starved[0])["series"]["gradients"]) == {None}
    (cause,) = page.data["causes"]
    assert (page.line(cause), f"`{starved[0]}` and 5 more" in cause["message"]) == (
        "self.attention = weights.detach()",
        True,
    )


def test_the_first_nan_has_its_operation_and_its_step(tmp_path):
    page = page_of(tmp_path, "nan.py", steps="all")
    assert [part["name"] for part in page.parts if part["blamed"]] == ["torch.sqrt(error)"]
    series = dict(zip(page.data["steps"], page.named("model[0]")["series"]["gradients"], strict=True))
    assert page.data["firstNonfinite"] == min(step for step, norm in series.items() if norm == "nan") == 40
    assert page.named("error")["states"] == {}, "its gradient was last read long before the NaN went through it"
    assert page.data["summary"].startswith("0 of 4 parameters got gradients, 4 got NaN or infinity")
    assert series[1] > 0 and page.named("model[0]")["series"]["updates"][0] > 0


def test_a_cut_at_the_start_of_a_block_lies_in_it_and_noqa_clears_it_of_blame(tmp_path):
    page = Page(picture.of_run(judged(run_program(tmp_path, CUT_ON_ENTRY)), "main.py"))
    assert page.names(page.named("blocks[2]")["children"]) == ["x.detach()", "blocks[2].a", "blocks[2].b"]
    assert (page.data["causes"], page.named("x.detach()")["blamed"]) == ([], False)
    assert "a cut keeps the gradient from `blocks[0].a" in page.data["headline"]
    assert page.named("tokens")["sources"] == [], "tied weights make no loop"
    assert page.named("tokens")["detail"] == "Embedding, used again"


@needs("transformers")
def test_the_frozen_parts_of_a_bert_start_folded_around_its_starved_adapter(tmp_path):
    text = (PROGRAMS / "bert.py").read_text()
    real = """
from transformers import BertConfig, BertModel
bert = BertModel(BertConfig(hidden_size=16, num_hidden_layers=4, num_attention_heads=2, intermediate_size=16))
pretrain(bert)
for layer in bert.encoder.layer:
    layer.output.dense = Adapted(layer.output.dense)
head = nn.Linear(16, 2)
loss = head(bert(torch.tensor([[1, 2]])).pooler_output).sum()
loss.backward()
torch.optim.SGD([p for p in [*bert.parameters(), *head.parameters()] if p.requires_grad], lr=0.1).step()
"""
    path = write(tmp_path, "main.py", text.partition("\nmodel = ")[0] + real)
    page = Page(picture.of_run(judged(run_file(tmp_path, path)), "main.py"))
    layer = "bert.encoder.layer[0]"
    assert {"bert.embeddings", f"{layer}.attention", f"{layer}.output.dense.down"} < set(page.boxes())
    assert len(page.named("bert.encoder.layer[0…3]")["children"]) == 4
    assert [part["name"] for part in page.parts if part["blamed"]] == ["torch.no_grad()"] * 4


def why(folder, text, asked):
    """The page for the last name in the first occurrence of `asked`."""
    project = Project([folder])
    source = project.load(write(folder, "a.py", text, "import torch; from torch import nn"))
    number, line = next((n, line) for n, line in enumerate(source.lines, 1) if asked in line)
    found = explain(source, number, line.index(asked) + len(asked) - 1, project)
    return Page(picture.of_explanation(found, project.read, "a.py"))


def test_why_shows_only_the_paths_through_a_tensor_and_each_cut_on_them(tmp_path):
    text = """
        a, b = torch.ones(1, requires_grad=True), torch.ones(1, requires_grad=True)
        hidden = a * 2
        loss = (hidden.detach() * 2).data + b
        loss.backward()
    """
    page = why(tmp_path, text, "hidden")
    assert page.boxes() == ["a", "hidden", "hidden.detach()", "(hidden.detach() * 2).data", "loss"]
    assert [cause["message"] for cause in page.data["causes"]] == [
        "No gradient reaches `hidden`: `hidden.detach()` detaches it from the graph.",
        "No gradient reaches `hidden`: `(hidden.detach() * 2).data` unwraps the graph.",
    ]


def test_why_answers_for_the_thing_that_was_asked_about(tmp_path):
    gate = why(tmp_path, SEVERAL_FATES, "self.gate")
    assert [part["name"] for part in gate.parts if part["kind"] == "module"] == ["net.gate", "net.head"]
    assert (gate.named("net.gate")["states"], gate.named("net")["detail"]) == ({"cut": 1}, "part of Net")

    (freeze,) = (frozen := why(tmp_path, SEVERAL_FATES, "self.frozen")).data["causes"]
    assert (frozen.line(freeze), freeze["freezes"]) == ("self.frozen.requires_grad_(False)", True)
    assert frozen.named("net.frozen")["states"] == {"frozen": 2}

    assert why(tmp_path, SEVERAL_FATES, "self.spare").data["headline"] == "No loss in sight depends on `self.spare`."

    whole = why(tmp_path, SEVERAL_FATES, "net")
    assert [cause["message"].split("`")[1] for cause in whole.data["causes"]] == ["net.gate", "net.frozen.weight"]
    assert whole.data["notes"][-1] == "Gradient can reach `net.head.weight` and `net.head.bias`."


def test_why_does_not_starve_a_whole_layer_for_one_of_its_parameters(tmp_path):
    text = """
        class Gated(nn.Module):
            def __init__(self):
                super().__init__()
                self.gate, self.scale = nn.Parameter(torch.ones(2)), nn.Parameter(torch.ones(2))
            def forward(self, x):
                return (x * self.scale).exp() * (self.gate > 0)
        layer = Gated()
        layer(torch.ones(2)).sum().backward()
    """
    page = why(tmp_path, text, "self.gate")
    assert [part["name"] for part in page.parts if part["kind"] == "module"] == ["layer.gate"]


@pytest.mark.parametrize(
    "first_call", ["h = shared(stem(x)).detach()", "h = stem(x)\n        with torch.no_grad(): h = shared(h)"]
)
def test_a_network_that_is_called_twice_gives_no_clear_path_to_what_is_starved(tmp_path, first_call):
    text = f"""
        stem, head, x = nn.Linear(2, 2), nn.Linear(2, 1), torch.ones(2)
        shared = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
        {first_call}
        loss = head(shared(h)).sum()
        loss.backward()
    """
    page = why(tmp_path, text, "loss")
    pending, reached = [page.named("loss")], []
    for part in pending:
        reached.append(part["name"])
        pending += [] if part["kind"] == "severed" else [page.parts[number] for number in part["sources"]]
    assert {"head", "shared[0]", "shared[1]"} < set(reached) and "stem" not in reached
    (call,) = (part for part in page.parts if part["detail"] == "this call")
    assert (call["name"], call["states"], page.names(call["sources"])) == ("shared", {"cut": 1}, ["stem"])
