"""After any edits, renames and deletions, the cached and the settled findings are those of a cold check."""

import queue
import random
import shutil
from contextlib import suppress
from functools import partial

import pytest

from properties.history import History
from properties.seeds import seeds
from support.command_line import gradpath as gradpath
from support.lsp_client import Client, span
from support.programs import write

SEVERITIES = {1: "error", 2: "warning", 4: "hint"}
WITH_HINTS = ("--select", "ALL")


@pytest.mark.parametrize("seed", seeds(4))
def test_the_cache_changes_no_result(seed, gradpath):
    chance = random.Random(seed)
    history = History(gradpath.folder, chance)
    for step in range(12):
        history.change() if step % 6 else history.start_over()
        scripts = [name for name in history.saved if name.endswith(".py")]
        target = chance.choice(scripts) if scripts and chance.random() < 0.4 else "."
        command = ("check", target, "--verbose", *WITH_HINTS)
        cached, cold = gradpath(*command), gradpath(*command, "--no-cache")
        assert cached == cold, f"{history}\ncheck {target}\n{cached.out}\n{cold.out}"


class Session:
    """Someone at work in an editor, while other tools change the files."""

    def __init__(self, editor, chance):
        self.editor, self.chance = editor, chance
        self.history = History(editor.root, chance)
        self.buffers = {}

    def start_over(self):
        for name in list(self.buffers):
            self._close(name)
        self._tell(self.history.start_over())
        self._open(self.chance.choice(self.history.case.due)[0])

    def act(self):
        closed = sorted(name for name in self.history.saved.keys() - self.buffers.keys() if name.endswith(".py"))
        name = self.chance.choice(sorted(self.buffers)) if self.buffers else None
        match self.chance.choice(["open", "open", "type", "type", "type", "save", "close", "disk", "disk", "disk"]):
            case "open" if closed:
                self._open(self.chance.choice(closed))
            case "type" if name:
                self.buffers[name] = text = self.history.next_text(name, self.buffers[name])
                self.history.steps.append(f"type in {name}: {text!r}")
                self.editor.change(self.editor.uri(name), text)
            case "save" if name:
                self._tell(self.history.save(name, self.buffers[name]))
            case "close" if name:
                self._close(name)
            case _:
                self._tell(self.history.change())

    def settle(self):
        self.history.steps.append("settle")
        for name in self.buffers:
            self.editor.loops(self.editor.uri(name))
        self.editor.actions(self.editor.uri("closed.py"), span(0, 0))  # All that precedes its answer is then read.

    def shown(self):
        prefix = f"{self.editor.root.as_uri()}/"
        return sorted(
            (uri.removeprefix(prefix), at, each["code"], SEVERITIES[each["severity"]], each["message"])
            for uri, published in self.editor.diagnostics.items()
            for each in published["diagnostics"]
            for at in [tuple(each["range"]["start"][key] + 1 for key in ("line", "character"))]
        )

    def _open(self, name):
        self.history.steps.append(f"open {name}")
        self.buffers[name] = self.history.saved[name]
        self.editor.open(name, self.buffers[name])

    def _close(self, name):
        self.history.steps.append(f"close {name}")
        del self.buffers[name]
        self.editor.close(self.editor.uri(name))

    def _tell(self, events):
        changes = [{"uri": self.editor.uri(name), "type": kind} for name, kind in events]
        self.editor.notify("workspace/didChangeWatchedFiles", {"changes": changes})
        for name in sorted(self.buffers.keys() - self.history.saved.keys()):  # A file's tab goes with it.
            self._close(name)


def cold_findings(session, gradpath):
    """What the command line finds once all buffers are saved. A closed file shows no hints."""
    for child in gradpath.folder.iterdir():
        shutil.rmtree(child) if child.is_dir() else child.unlink()
    write(gradpath.folder, session.history.saved | session.buffers)
    return sorted(
        (
            each["path"],
            (each["start"]["line"], each["start"]["column"]),
            each["code"],
            each["severity"],
            each["message"],
        )
        for each in gradpath.found("--no-cache", *WITH_HINTS)
        if each["path"] in session.buffers or each["severity"] != "hint"
    )


def differences(session, cold, with_closed):
    """What is shown wrongly, and what is missing. An editor adds advice to the message of a finding with no fix."""

    def same(shown, due):
        is_worded_by_caller = not with_closed and shown[0] not in session.buffers
        return shown[:4] == due[:4] and (is_worded_by_caller or shown[4].startswith(due[4]))

    shown = session.shown()
    due = [each for each in cold if with_closed or each[0] in session.buffers]
    wrong = [each for each in shown if shown.count(each) > 1 or not any(same(each, other) for other in cold)]
    missing = [each for each in due if not any(same(other, each) for other in shown)]
    return [*(f"wrong: {each}" for each in wrong), *(f"missing: {each}" for each in missing)]


@pytest.fixture
def editor(tmp_path_factory):
    client = Client(tmp_path_factory.mktemp("workspace"))
    yield client
    client.stop()
    assert "Traceback" not in client.log


@pytest.mark.parametrize("seed", seeds(2))
def test_the_editor_settles_on_the_findings_of_a_cold_check(seed, editor, gradpath):
    chance, with_closed = random.Random(seed), seed % 2 == 1
    mode = "workspace" if with_closed else "openFilesOnly"
    session = Session(editor.initialize(initializationOptions={"settings": {"diagnosticMode": mode}}), chance)
    for step in range(18):
        if step % 6 == 0:
            session.start_over()
        for _ in range(chance.choice([1, 1, 2, 4])):  # A burst meets checks that are still in progress.
            session.act()
        differ = partial(differences, session, cold_findings(session, gradpath), with_closed)
        session.settle()
        if with_closed and differ():  # No request waits for the closed files.
            with suppress(queue.Empty):
                editor.until(lambda _, differ=differ: not differ())
        assert not differ(), "\n".join([str(session.history), *differ()])
