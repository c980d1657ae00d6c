"""The process that waits with torch loaded."""

import os
import tempfile
import time

import psutil
import pytest

from gradpath.runtime import Listener, RunRequest, Spare, run
from support.running import PYTHON, snapshot, write

PROGRAM = """
    import os, torch, helper
    print(os.getpid(), helper.WORD, hasattr(torch, "left_behind"))
    torch.left_behind = True
    torch.save(torch.ones(1), "best.pt")
    os.remove("notes.txt")
    torch.ones(1, requires_grad=True).sum().backward()
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    files = {"main.py": PROGRAM, "helper.py": "WORD = 'first'", "best.pt": "weights", "notes.txt": "notes"}
    for name, text in files.items():
        write(tmp_path / "project", name, text)
    return tmp_path / "project"


def click(project, spare):
    """Returns the words that the program printed."""
    printed = []
    request = RunRequest(str(project / "main.py"), device="cpu", python=PYTHON, directory=str(project))
    assert run(request, Listener(output=printed.append), spare).status.value == "finished"
    return "".join(printed).split()


def waiting(project):
    """The ids of the processes that work in the project, once the keeper has started its child."""
    found = []
    for _ in range(3000):
        found = [each for each in psutil.Process().children(recursive=True) if each.cwd() == str(project)]
        if len(found) == 2:
            break
        time.sleep(0.01)
    return {str(each.pid): each for each in found}


def test_it_serves_one_run_with_fresh_code_under_the_guard_and_a_dead_one_is_replaced(project):
    spare = Spare()
    try:
        click(project, spare)
        ready = waiting(project)
        write(project, "helper.py", "WORD = 'second'")
        before = snapshot(project)
        process, *seen = click(project, spare)
        assert (process in ready, seen, snapshot(project)) == (True, ["second", "False"], before)

        _, python = waiting(project).values()
        python.kill()
        assert click(project, spare)[1:] == ["second", "False"]
    finally:
        spare.close()
    assert os.listdir(project.parent) == ["project"]


def test_one_that_has_loaded_a_module_which_then_changed_is_not_used(project, monkeypatch):
    """`sitecustomize` loads the helper as Python starts, and marks when the spare has begun to wait."""
    hook = """
        import os, time, helper
        sleep = time.sleep
        def mark(seconds):
            os.system(f"touch {os.environ['MARK']}") if seconds < 0.1 else None
            sleep(seconds)
        time.sleep = mark
    """
    write(project, "sitecustomize.py", hook)
    monkeypatch.setenv("PYTHONPATH", str(project))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("MARK", str(mark := project.parent / "mark"))
    spare = Spare()
    try:
        click(project, spare)
        mark.unlink(missing_ok=True)
        for _ in range(6000):
            if mark.exists():
                break
            time.sleep(0.02)
        write(project, "helper.py", "WORD = 'second'")
        assert click(project, spare)[1] == "second"
    finally:
        spare.close()


def test_it_is_let_go_when_idle(project):
    click(project, Spare(idle_seconds=0.5))
    for _ in range(3000):
        if os.listdir(project.parent) == ["project"]:
            break
        time.sleep(0.02)
    assert os.listdir(project.parent) == ["project"]
