"""What the page is given to draw. The editor's tests look at the drawing itself."""

import base64
import hashlib
import json
import re
from pathlib import Path

import pytest

from gradpath import analysis
from gradpath.present import picture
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
    page = page_of(tmp_path, "nan.py", steps=45)
    assert [part["name"] for part in page.parts if part["blamed"]] == ["torch.sqrt(error)"]
    series = dict(zip(page.data["steps"], page.named("model[0]")["series"]["gradients"], strict=True))
    assert page.data["firstNonfinite"] == min(step for step, norm in series.items() if norm == "nan") == 40
    assert series[1] > 0 and page.named("model[0]")["series"]["updates"][0] > 0


def test_a_cut_at_the_start_of_a_block_lies_in_it_and_noqa_clears_it_of_blame(tmp_path):
    page = Page(picture.of_run(judged(run_program(tmp_path, CUT_ON_ENTRY)), "main.py"))
    assert page.names(page.named("blocks[2]")["children"]) == ["x.detach()", "blocks[2].a", "blocks[2].b"]
    assert (page.data["causes"], page.named("x.detach()")["blamed"]) == ([], False)
    assert "a cut keeps the gradient from `blocks[0].a" in page.data["headline"]
    assert page.named("tokens")["sources"] == [], "tied weights make no loop"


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


def test_a_predicted_graph_can_be_narrowed_to_one_tensor(tmp_path):
    text = """
        a, b = torch.ones(1, requires_grad=True), torch.ones(1, requires_grad=True)
        hidden = a * 2
        loss = hidden.detach() + b
        loss.backward()
    """
    project = Project([tmp_path])
    graph = next(iter(analysis.graphs(project.load(write(tmp_path, "a.py", text, "import torch")), project)))
    whole = Page(picture.of_graph(graph, project.read, "a.py"))
    assert (whole.named("a")["states"], whole.named("b")["states"]) == ({"cut": 1}, {"gradient": 1})
    focus = next(node for node in graph.nodes if node.name == "hidden")
    narrowed = Page(picture.of_graph(graph, project.read, "a.py", focus=focus))
    assert narrowed.boxes() == ["a", "hidden", "hidden.detach()", "loss"]
    assert narrowed.data["causes"][0]["message"] == "The gradient stops at `hidden.detach()`: detached."
