"""Watching many small programs for the price of one import of torch."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from corpus.programs import save
from support.running import HEADER, PYTHON, has

_WATCH_EACH = Path(__file__).parents[1] / "run" / "programs" / "watch_each.py"

in_process = pytest.mark.skipif(sys.platform == "win32" or not has("gradpath"), reason="needs gradpath, and forks")


def watch_each(folder, programs):
    """Returns the JSON of each program's run, by name. A program is its files, or a text that gets the header."""
    folders = {name: folder / str(number) for number, name in enumerate(programs)}
    for name, program in programs.items():
        save({"main.py": HEADER + textwrap.dedent(program)} if isinstance(program, str) else program, folders[name])
    done = subprocess.run([PYTHON, _WATCH_EACH, *folders.values()], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {name: json.loads((path / "run.json").read_text()) for name, path in folders.items()}


def faults(run):
    return [f"{cause['code']} line {cause['line']}: {cause['message']}" for cause in run["causes"]]


def run_script(folder, text):
    """Runs a program that uses gradpath itself, and asserts as it goes. Returns what it printed."""
    (path,) = save({"main.py": f"import gradpath; {HEADER}{textwrap.dedent(text)}"}, folder)
    done = subprocess.run([PYTHON, path], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
