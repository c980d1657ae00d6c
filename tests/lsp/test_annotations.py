"""What one real run writes at the ends of lines, and how loudly."""

from support.lens_client import EXTENSION, click, execute, labels
from support.programs import write

DRAWS = EXTENSION | {"experimental": {"gradpath": True, "gradpathAnnotations": True}}

PROGRAM = """\
import torch
from torch import nn
def distance(gap):
    return gap.square().mean()
stem, head = nn.Linear(4, 4), nn.Linear(4, 1)
body = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))
forgotten = nn.Linear(4, 4)
optimizer = torch.optim.SGD([*stem.parameters(), *body.parameters(), *head.parameters()], lr=0.01)
for step in range(4):
    x, y = torch.randn(5, 4), torch.randn(5, 1)
    optimizer.zero_grad()
    hidden = stem(x).data
    out = head(forgotten(body(hidden)))
    loss = distance(out - y)
    loss.backward()
    optimizer.step()
    error = (out.detach() - y).abs().mean()
"""


def test_only_what_a_finding_blames_is_loud(start):
    editor = start().initialize(DRAWS, initializationOptions={"settings": {"run": {"device": "cpu"}}})
    uri = editor.open("train.py", PROGRAM)

    def by_line():
        return {each["line"] + 1: each for each in execute(editor, "gradpath.annotations", {"uri": uri})}

    def loud():
        return {line: each["tone"] for line, each in by_line().items() if each["tone"] != "quiet"}

    click(editor, uri, "Trace gradients")
    editor.expect("gradpath/annotationsChanged")
    seen = by_line()
    assert loud() == {5: "victim", 7: "victim", 8: "cause", 12: "cause"}
    assert [seen[line]["label"] for line in (5, 7, 12, 17)] == [
        *("stem: no gradient", "never updated", "stem gets no gradient", "no gradient")
    ]
    assert seen[3]["label"].startswith("gap: gradient")
    assert (seen[6]["label"].count("gradient"), 10 in seen, labels(editor, uri)) == (1, False, {})
    assert "`optimizer` updates them" in seen[6]["details"]
    assert "No optimizer holds them" in seen[7]["details"]
    assert "cut by `stem(x).data` on [line 12](command:gradpath.reveal?" in seen[5]["details"]

    # Another program's `stem` is frozen on purpose, and is no victim of this one's faults.
    text = "import torch\nstem = torch.nn.Linear(1, 1).requires_grad_(False)\n"
    other = editor.open("other.py", f"{text}stem(torch.ones(1, requires_grad=True)).backward()\n")
    execute(editor, "gradpath.run", {"uri": other})
    (frozen,) = (each for each in execute(editor, "gradpath.annotations", {"uri": other}) if each["line"] == 1)
    assert (frozen["label"], frozen["tone"]) == ("frozen", "quiet")

    editor.history.clear()
    write(editor.root, {"pyproject.toml": '[tool.gradpath]\nseverity.GP201 = "off"\n'})
    editor.notify("workspace/didChangeWatchedFiles", {"changes": [{"uri": editor.uri("pyproject.toml"), "type": 1}]})
    editor.expect("gradpath/annotationsChanged")
    assert loud() == {7: "victim", 8: "cause"}
    assert execute(editor, "gradpath.annotations", {"uri": editor.uri("closed.py")}) == []
