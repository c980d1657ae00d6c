"""How many training loops were followed, and where the others were lost."""

from support.lens_client import EXTENSION
from support.lsp_client import span
from support.programs import write

LOSSES = "import torch\n\ndef error(x):\n    return torch.square(x).mean()\n"
FOLLOWED = """\
import torch
from losses import error
model = torch.nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(3):
    optimizer.zero_grad()
    error(model(torch.ones(2))).backward()
    optimizer.step()
"""
LOST = FOLLOWED.replace("import torch", "import torch, not_installed").replace("torch.nn.Linear", "not_installed.Net")


def counts(editor, uri):
    editor.loops(uri)
    return [each.get("counts") for each in editor.received("gradpath/loopsCounted") if each["uri"] == uri]


def test_a_file_counts_the_loops_of_the_programs_that_use_it(start):
    editor = start().initialize(EXTENSION)
    unrelated = FOLLOWED.replace("from losses import error", "error = torch.sum")
    write(editor.root, {"losses.py": LOSSES, "good.py": FOLLOWED, "lost.py": LOST, "unrelated.py": unrelated})
    uri = editor.open("losses.py", LOSSES)
    followed, lost = editor.loops(uri)
    assert followed == {"location": {"uri": editor.uri("good.py"), "range": span(6, 4, 6, 42)}, "lost": None}
    assert lost["location"]["uri"] == lost["lost"]["location"]["uri"] == editor.uri("lost.py")
    assert "not known" in lost["lost"]["reason"]
    assert lost["lost"]["run"] == {"uri": editor.uri("lost.py")}
    assert counts(editor, uri) == [{"followed": 1, "total": 2}]

    editor.change(uri, "\n", span(0, 0))
    assert len(counts(editor, uri)) == 1
    editor.open("lost.py", FOLLOWED)
    assert counts(editor, uri)[1:] == [{"followed": 2, "total": 2}]


def test_a_loop_that_no_script_reaches_is_run_by_its_function(editor):
    text = "import torch\n\ndef fit(model):\n    optimizer = torch.optim.SGD(model.parameters())\n"
    uri = editor.open("fit.py", f"{text}    model(torch.ones(2)).sum().backward()\n    optimizer.step()\n")
    (loop,) = editor.loops(uri)
    assert loop["lost"]["run"] == {"uri": uri, "position": {"line": 4, "character": 4}}
    assert not editor.received("gradpath/loopsCounted")


def test_the_lack_of_a_loop_is_told_only_of_code_with_tensors(start):
    editor = start().initialize(EXTENSION)
    assert counts(editor, editor.open("losses.py", LOSSES)) == [{"followed": 0, "total": 0}]
    assert counts(editor, editor.open("plain.py", "print(1)\n")) == []
