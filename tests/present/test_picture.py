import base64
import hashlib
import re
from html.parser import HTMLParser

import pytest

from gradpath import analysis
from gradpath.present import picture
from gradpath.project import Project
from support.running import run_program, write

DEEP = """
    class Block(nn.Module):
        def __init__(self, broken):
            super().__init__()
            self.fc, self.broken = nn.Linear(4, 4), broken

        def forward(self, x):
            h = self.fc(x).tanh()
            return x + (h.data if self.broken else h)  # </pre><script>alert(1)</script>

    model = nn.ModuleDict({"<img src=x>": nn.Linear(4, 4)})
    model.blocks = nn.Sequential(*(Block(i == 61) for i in range(100)))
    for _ in range(2):
        loss = model.blocks(model["<img src=x>"](torch.ones(4))).sum()
        loss.backward()
"""


class Page(HTMLParser):
    """Each link with its classes and visible text, and each other element's text."""

    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.links, self.texts = html, [], [], {}
        self._link = self._id = None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        attributes = dict(attributes)
        self._id = attributes.get("id", self._id)
        if tag == "a":
            self._link = {**attributes, "text": []}
            self.links.append(self._link)

    def handle_endtag(self, tag):
        if tag == "a":
            self._link = None

    def handle_data(self, data):
        if self._link and self.tags[-1] == "text":
            self._link["text"].append(data)
        self.texts.setdefault((self._id, self.tags[-1] if self.tags else None), data)

    def named(self, kind):
        return {link["text"][0]: link for link in self.links if kind in link["class"].split() and link["text"]}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    return run_program(tmp_path_factory.mktemp("picture"), DEEP)


def test_a_deep_model_is_grouped_around_its_cut(ran):
    page = Page(picture.of_run(ran.result, "deep"))
    assert {name: link["class"] for name, link in page.named("box").items()} == {
        "model.<img src=x>": "box module gradient",
        "model.blocks[0…60]": "box module gradient",
        "model.blocks[61]": "box module cut",
        "h.data": "box severed",
        "model.blocks[62…99]": "box module gradient",
        "loss": "box loss gradient",
    }
    assert page.html.count('class="arrow broken"') == 1
    bars = [link["class"] for link in page.links if link["class"].startswith("bar")]
    assert (len(bars), bars.index("bar cut")) == (101, 62)


def test_a_box_leads_to_its_line(ran):
    page = Page(picture.of_run(ran.result, "deep"))
    assert "h.data if self.broken" in page.texts[page.named("box")["h.data"]["href"][1:], "mark"]
    link = Page(picture.of_run(ran.result, "deep", in_editor=True)).named("box")["h.data"]
    assert (link["data-path"], link["data-line"], link["data-column"]) == (ran.tensor("loss").span.path, "9", "21")


def test_the_users_text_stays_text_and_the_policy_is_strict(ran):
    page = Page(picture.of_run(ran.result, "</title><b>\udc80"))
    assert not {"img", "b"} & set(page.tags)
    assert page.tags.count("script") == 1
    assert page.html.isascii()
    policy = re.search(r'Policy" content="([^"]*)"', page.html)[1]
    assert policy.startswith("default-src 'none';")
    for tag in ("style", "script"):
        digest = hashlib.sha256(re.search(f"<{tag}>(.*)</{tag}>", page.html, re.DOTALL)[1].encode()).digest()
        assert f"{tag}-src 'sha256-{base64.b64encode(digest).decode()}';" in policy


def test_a_predicted_graph_can_be_narrowed_to_one_tensor(tmp_path):
    text = """
        a, b = torch.ones(1, requires_grad=True), torch.ones(1, requires_grad=True)
        hidden = a * 2
        loss = hidden.detach() + b
        loss.backward()
    """
    project = Project([tmp_path])
    graph = next(iter(analysis.graphs(project.load(write(tmp_path, "a.py", text, "import torch")), project)))
    whole = Page(picture.of_graph(graph, project.read, "a.py")).named("box")
    assert (whole["a"]["class"], whole["b"]["class"]) == ("box tensor cut", "box tensor gradient")
    focus = next(node for node in graph.nodes if node.name == "hidden")
    narrowed = Page(picture.of_graph(graph, project.read, "a.py", focus=focus)).named("box")
    assert list(narrowed) == ["a", "hidden", "hidden.detach()", "loss"]
