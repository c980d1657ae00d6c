"""The run lens, on real torch. Each run imports it afresh, so a test asks all that it can of one."""

import os
import re
import time
from pathlib import Path

import pytest

from support.lens_client import EXTENSION, click, execute, hints, hover, labels, lenses, messages, position, titles
from support.lsp_client import PATIENCE, span
from support.programs import CELLS, UNWRAPPED, write

ON_CPU = {"settings": {"run": {"device": "cpu"}}}

# Only a run can see this cut.
MODEL = """\
import torch
from torch import nn
from config import WIDTH
from steps import STEPS

@torch.enable_grad()
def train():
    stem = nn.Linear(WIDTH, 2)
    head = nn.Linear(2, 1)
    optimizer = torch.optim.SGD([*stem.parameters(), *head.parameters()], lr=0.1)
    x = torch.ones(3, WIDTH)
    hidden = stem(x)
    loss = head(STEPS[hidden.dim() - 2](hidden)).sum()
    loss.backward()
    optimizer.step()
    print("trained")

def plain():
    return 1
"""
STEPS = "STEPS = {}\nfor name in 'a':\n    eval('STEPS')[ord(name) - 97] = lambda h: h.data\n"

ENDLESS = """\
import os, time, torch
with open("run.pid", "w") as file:
    file.write(str(os.getpid()))
w = torch.ones(1, requires_grad=True)
print("waiting")
time.sleep(600)
"""


@pytest.fixture
def extension(start):
    return start().initialize(EXTENSION, initializationOptions=ON_CPU)


def test_a_click_in_any_client_gives_hints_a_summary_and_diagnostics_that_never_go_stale(start, tmp_path):
    editor = start().initialize(initializationOptions=ON_CPU)
    write(tmp_path, {"config.py": "WIDTH = 4\n", "steps.py": "raise SystemExit('the buffer was not used')"})
    steps, uri = editor.open("steps.py", STEPS), editor.open("model.py", MODEL)
    assert titles(editor, uri) == [(6, "Trace gradients")]
    assert (editor.codes(uri), labels(editor, uri)) == ([], {})
    assert "GP201" not in editor.settled(steps)

    summary = click(editor, uri, "Trace gradients")
    assert re.fullmatch(r"2 of 4 parameters got gradients · cpu · [\d.]+ s", summary)
    assert titles(editor, uri) == [(6, summary), (6, "Run again"), (6, "Clear")]
    seen = labels(editor, uri)
    assert seen.pop("head = nn.Linear(2, 1)").startswith("gradient ")
    assert seen.pop("loss = head(STEPS[hidden.dim() - 2](hidden)).sum()") == "gradient 1"
    assert seen == {"stem = nn.Linear(WIDTH, 2)": "⚠ no gradient", "hidden = stem(x)": "no gradient"}
    assert list(labels(editor, steps).values()) == ["✖ stem gets no gradient"]
    details = "`h.data` on line 3 in `steps.py`.\n\nshape `[3, 2]` · `float32` on `cpu` · `grad_fn` `AddmmBackward0`"
    assert details in hints(editor, uri)["hidden = stem(x)"]["tooltip"]["value"]
    assert details in hover(editor, uri, "hidden = ")
    assert "`Linear` · 10 weights" in hover(editor, uri, "nn.Linear(WIDTH")
    assert "trained" in editor.expect("window/logMessage")["message"]

    # Comments move the results, fixes included.
    editor.change(steps, "# Moved.\n\n", span(0, 0))
    editor.change(uri, "\n", span(2, 0))
    (found,) = editor.published(steps, ["GP201"])
    assert found["range"]["start"]["line"] == 4
    fixed = editor.result_of(editor.actions(steps, found["range"])["Remove `.data`"])
    assert fixed == {steps: editor.texts[steps].replace(".data", "")}
    assert "on line 5 in `steps.py`" in hints(editor, uri)["hidden = stem(x)"]["tooltip"]["value"]
    assert titles(editor, uri)[0] == (7, summary)

    editor.change(steps, STEPS.replace("h.data", "h.data  # noqa: GP201"))
    assert (editor.codes(steps), labels(editor, uri)["stem = nn.Linear(WIDTH, 2)"]) == ([], "no gradient")

    # Code clears them until the edit is undone, even in a closed file that makes no tensor.
    outdated = [(7, "Trace gradients (the code has changed since the last run)")]
    editor.change(steps, STEPS.replace("'a'", "'ab'"))
    assert "GP201" not in editor.codes(steps)
    assert (labels(editor, uri), titles(editor, uri)) == ({}, outdated)
    editor.change(steps, STEPS)
    assert editor.codes(steps) == ["GP201"]
    write(tmp_path, {"config.py": "WIDTH = 16\n"})
    assert titles(editor, uri) == outdated
    editor.published(steps, [])
    write(tmp_path, {"config.py": "WIDTH = 4\n"})

    click(editor, uri, "2 of 4")
    assert "The picture is in" in messages(editor)
    click(editor, uri, "Clear")
    assert (labels(editor, uri), titles(editor, uri)) == ({}, [(7, "Trace gradients")])


def test_a_notebook_runs_and_an_observed_fault_is_shown_once(extension):
    editor = extension
    notebook, cells = editor.uri("work.ipynb"), [f"cell:/work.ipynb#{index}" for index in range(len(CELLS))]
    document = {"uri": notebook, "notebookType": "jupyter-notebook", "version": 0}
    document["cells"] = [{"kind": 2, "document": uri} for uri in cells]
    items = list(map(editor.item, cells, CELLS))
    editor.notify("notebookDocument/didOpen", {"notebookDocument": document, "cellTextDocuments": items})
    assert "on [line 2 of cell 2](command:gradpath.reveal?" in hover(editor, cells[0], "w = ")
    assert [title for _, title in titles(editor, cells[0])] == ["Trace gradients in this notebook"]
    assert lenses(editor, cells[1]) == []

    assert click(editor, cells[0], "Trace").startswith("raised · 0 of ")
    (victim,), (cause,) = (labels(editor, cell).values() for cell in cells[:2])
    assert (victim, cause) == ("⚠ no gradient", "✖ w gets no gradient, and backward raises")
    editor.published(cells[2], ["GP003"])
    assert editor.codes(cells[1]) == ["GP201"]
    assert editor.received("workspace/codeLens/refresh")
    assert editor.received("workspace/inlayHint/refresh")
    assert "Magics and shell commands were not run" in messages(editor)

    click(editor, cells[0], "raised")
    assert '"cell":2,"line":2,"column":8' in editor.expect("gradpath/showPicture")["html"]
    link = {"path": str(editor.root / "work.ipynb"), "cell": 2, "line": 2, "column": 8}
    assert execute(editor, "gradpath.locate", link) == {"uri": cells[1], "range": span(1, 7)}


def test_the_function_at_the_cursor_is_asked_for_its_arguments_once(extension):
    editor = extension
    uri = editor.open("untitled:Untitled-1", "import torch\n\ndef pick(batch):\n    chosen = batch['key'].go() * 2\n")
    at_cursor = {"uri": uri, "position": position(editor, uri, "chosen")}
    assert lenses(editor, uri) == []
    call = "pick({'key': type('T', (), {'go': lambda _: torch.ones(2, requires_grad=True)})()})"
    editor.answers["gradpath/ask"] = lambda _: call
    summary = execute(editor, "gradpath.run", at_cursor)
    (question,) = editor.received("gradpath/ask")
    assert (question["title"], question["value"][:5]) == ("Run pick", "pick(")
    assert (titles(editor, uri)[0], [text.split()[0] for text in labels(editor, uri)]) == ((2, summary), ["chosen"])

    editor.answers["gradpath/ask"] = lambda _: "pick("
    assert execute(editor, "gradpath.run", at_cursor | {"ask": True}) is None
    assert editor.received("gradpath/ask")[-1]["value"] == call
    assert "Cannot run pick: `pick(` is not a Python expression" in messages(editor)


def start_endless_run(editor):
    """Returns the id of the program's process."""
    uri = editor.open("endless.py", ENDLESS)
    editor.history.clear()
    editor.send(
        id="run", method="workspace/executeCommand", params={"command": "gradpath.run", "arguments": [{"uri": uri}]}
    )
    editor.expect("window/logMessage")
    return uri, int((editor.root / "run.pid").read_text())


def wait_for_end(process):
    deadline = time.monotonic() + PATIENCE
    with pytest.raises(ProcessLookupError):
        while time.monotonic() < deadline:
            os.kill(process, 0)
            time.sleep(0.05)


@pytest.mark.skipif(os.name != "posix", reason="looks for a process by signalling it")
@pytest.mark.parametrize("way", ["progress", "lens", "request", "exit"])
def test_a_run_shows_progress_leaves_the_server_free_and_can_be_ended(extension, way):
    editor = extension
    uri, process = start_endless_run(editor)
    progress = editor.expect("$/progress")
    assert progress["value"] == {"kind": "begin", "title": "Running endless.py", "cancellable": True}
    assert "`w` is a leaf" in hover(editor, uri, "w = ")
    assert editor.codes(editor.open("other.py", UNWRAPPED)) == ["GP201"]

    if way == "exit":
        editor.process.stdin.close()
    elif way == "request":
        editor.notify("$/cancelRequest", {"id": "run"})
        assert editor.until(lambda message: message.get("id") == "run")["error"]["code"] == -32800
        assert editor.until(lambda message: message.get("method") == "$/progress")["params"]["value"] == {"kind": "end"}
        assert titles(editor, uri) == [(0, "Trace gradients in this script")]
    else:
        if way == "lens":
            click(editor, uri, "Running… (cancel)")
        else:
            editor.notify("window/workDoneProgress/cancel", {"token": progress["token"]})
        assert editor.until(lambda message: message.get("id") == "run")["result"] is None
        assert editor.received("$/progress")[-1]["value"] == {"kind": "end"}
        assert titles(editor, uri) == [(0, "Trace gradients in this script")]
    wait_for_end(process)


def test_a_run_that_is_cancelled_as_it_is_asked_for_does_not_go_on(editor):
    uri = editor.open("endless.py", ENDLESS)
    editor.send(
        id="run", method="workspace/executeCommand", params={"command": "gradpath.run", "arguments": [{"uri": uri}]}
    )
    editor.notify("$/cancelRequest", {"id": "run"})
    assert editor.until(lambda message: message.get("id") == "run")["error"]["code"] == -32800
    assert titles(editor, uri) == [(0, "Trace gradients in this script")]


def test_an_untrusted_workspace_runs_nothing(start):
    editor = start().initialize(initializationOptions={"trusted": False})
    uri = editor.open("endless.py", ENDLESS)
    assert lenses(editor, uri) == []
    assert execute(editor, "gradpath.run", {"uri": uri}) is None
    assert "not trusted" in messages(editor)
    assert not (editor.root / "run.pid").exists()


def test_a_setting_turns_lenses_off_and_the_command_still_runs_with_script_arguments(extension):
    editor = extension
    uri = editor.open("script.py", f"import sys; print(sys.argv[1:])\n{UNWRAPPED.replace('.data', '')}")
    assert lenses(editor, uri)
    editor.notify(
        "workspace/didChangeConfiguration", {"settings": {"gradpath": ON_CPU["settings"] | {"codeLens": False}}}
    )
    editor.expect("workspace/codeLens/refresh")
    assert lenses(editor, uri) == []

    editor.answers["gradpath/ask"] = lambda _: "--name 'two words'"
    summary = execute(editor, "gradpath.run", {"uri": uri, "position": position(editor, uri, "loss"), "ask": True})
    assert summary in messages(editor)
    assert editor.expect("window/logMessage")["message"] == "['--name', 'two words']"
    editor.close(uri)  # It was never saved, so nothing is left of it.
    assert labels(editor, editor.open("script.py", editor.texts[uri])) == {}


def test_a_fault_that_only_a_run_finds_shows_once_and_outlives_its_tab(extension, tmp_path):
    editor = extension
    text = (Path(__file__).parents[2] / "examples/runs/dying_relu.py").read_text()
    write(tmp_path, {"dying_relu.py": text, "train.py": "import torch\nimport dying_relu\n"})
    uri = editor.open("dying_relu.py", text)
    assert editor.codes(uri) == []
    summary = click(editor, uri, "Trace gradients in this script")
    editor.published(uri, ["GP602"])
    assert [each["title"] for each in editor.received("gradpath/showPicture")] == ["Run of dying_relu.py"]

    editor.close(uri)
    uri = editor.open("dying_relu.py", text)
    assert titles(editor, uri)[1] == (0, summary)
    (found,) = editor.published(uri, ["GP602"])
    fault = lenses(editor, uri)[0][1]
    assert fault["arguments"] == [uri, *found["range"]["start"].values()]
    assert fault["title"].startswith(f"✖ line {found['range']['start']['line'] + 1}: ")
    click(editor, uri, "Clear")
    editor.published(uri, [])

    # A run that starts in another file shows here too, after that one has been closed.
    script = editor.open("train.py", "import torch\nimport dying_relu\n")
    summary = execute(editor, "gradpath.run", {"uri": script})
    assert titles(editor, script)[0][1].startswith("✖ dying_relu.py, line ")
    editor.close(script)
    assert editor.codes(uri) == ["GP602"]
    assert any(label.startswith("✖") for label in labels(editor, uri).values())
    assert titles(editor, uri)[:3] == [(0, fault["title"]), (0, f"Run of train.py: {summary}"), (0, "Clear")]
    editor.history.clear()
    click(editor, uri, "Run of train.py")
    assert "train.py" in editor.expect("gradpath/showPicture")["title"]


def test_the_editors_settings_silence_a_fault_in_the_picture_and_the_lens(start):
    editor = start().initialize(EXTENSION, initializationOptions={"settings": ON_CPU["settings"] | {"ignore": ["GP"]}})
    text = "import torch\nw, v = torch.ones(1, requires_grad=True), torch.ones(1, requires_grad=True)\n"
    uri = editor.open("train.py", f"{text}o = torch.optim.SGD([w, v])\n(w.data * v).backward()\no.step()\n")
    summary = click(editor, uri, "Trace gradients")
    assert not editor.received("gradpath/showPicture")
    click(editor, uri, summary)
    html = editor.expect("gradpath/showPicture")["html"]
    assert '"causes":[]' in html and "a cut keeps the gradient from `w`" in html
    assert titles(editor, uri)[0] == (0, summary)


def test_a_script_that_ends_without_training_is_offered_arguments(extension):
    editor = extension
    uri = editor.open(
        "train.py", "import sys, torch\nfor _ in sys.argv[1:]: torch.ones(1, requires_grad=True).backward()\n"
    )
    assert "no training was seen" in click(editor, uri, "Trace gradients")
    editor.answers["gradpath/ask"] = lambda _: None
    click(editor, uri, "Run with arguments…")
    assert "command-line arguments" in editor.received("gradpath/ask")[0]["prompt"]


def test_a_script_asks_for_the_arguments_that_it_lacks_and_offers_those_that_failed(start, tmp_path):
    text = (
        "import argparse, torch\nparser = argparse.ArgumentParser()\n"
        "parser.add_argument('--width', type=int, required=True)\n"
        "torch.ones(parser.parse_args().width, requires_grad=True).sum().backward()\n"
    )
    write(tmp_path, {"train.py": text})

    def run(*answers):
        """Each run has a new server. Returns the summary and the questions."""
        editor, pending = start().initialize(EXTENSION, initializationOptions=ON_CPU), list(answers)
        editor.answers["gradpath/ask"] = lambda _: pending.pop(0)
        return click(editor, editor.open("train.py", text), "Trace"), editor.received("gradpath/ask")

    summary, (question,) = run("--width -1")
    assert "required: --width" in question["prompt"]
    assert (question["value"], question["script"][-9:], summary[:6]) == ("--width WIDTH", "/train.py", "raised")
    summary, (question,) = run("--width 3")
    assert (question["value"], "negative dimension" in question["prompt"]) == ("--width -1", True)
    assert "raised" not in summary
    summary, questions = run()
    assert ("raised" in summary, questions) == (False, [])
