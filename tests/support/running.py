"""Running small programs under the real probe. Each run imports torch afresh, so tests share runs where they can."""

import os
import subprocess
import sys
import textwrap
from functools import cache

import pytest

from gradpath.runtime import Listener, RunRequest, run

PYTHON = os.environ.get("GRADPATH_TEST_PYTHON", sys.executable)
"""Set the variable to try the probe on another Python or torch."""

HEADER = "import torch; from torch import nn; import torch.nn.functional as F; torch.manual_seed(0)"


def write(folder, name, text, header=""):
    """The header shares the first line, which is blank in a triple-quoted program."""
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(header + textwrap.dedent(text), encoding="utf-8")
    return str(path)


def run_program(folder, text, qualname=None, *, name="main.py", listener=None, **options):
    return run_file(folder, write(folder, name, text, HEADER), qualname, listener=listener, **options)


def run_file(folder, path, qualname=None, *, listener=None, **options):
    printed = []
    options = {"device": "cpu", "python": PYTHON, "directory": str(folder), "steps": 3, **options}
    return Ran(run(RunRequest(path, qualname, **options), listener or Listener(output=printed.append)), printed)


class Ran:
    """A result, and ways to look into it."""

    def __init__(self, result, printed):
        self.result = result
        self.output = "".join(printed)
        self.status = result.status.value
        self.notes = " ".join(result.notes)

    def tensor(self, name):
        """The last one of that name in the source."""
        found = [tensor for tensor in self.result.tensors if tensor.name == name]
        assert found, f"no tensor {name}; the run {self.status}: {self.notes}\n{self.output}"
        return found[-1]

    def state(self, name):
        return self.tensor(name).state.value

    def line(self, span):
        return self.result.sources[span.path].line(span.line).strip()

    def text(self, span):
        return self.result.sources[span.path].line(span.line).encode()[span.column : span.end_column].decode()

    @property
    def faults(self):
        """The code and squiggled text of each error and warning."""
        return [(d.code, self.text(d.span)) for d in self.result.diagnostics if d.severity.value != "hint"]


def snapshot(folder):
    """Every path beneath the folder, with its bytes or the target of its link."""
    return {
        path.relative_to(folder).as_posix(): os.readlink(path)
        if path.is_symlink()
        else path.is_dir() or path.read_bytes()
        for path in folder.rglob("*")
    }


@cache
def has(*packages):
    """Whether the interpreter under test has them all."""
    question = f"import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, {packages})))"
    return subprocess.run([PYTHON, "-c", question]).returncode == 0


def needs(*packages):
    return pytest.mark.skipif(not has(*packages), reason=f"needs {', '.join(packages)}")


@cache
def has_torch(version):
    question = "import importlib.metadata as m; print(m.version('torch'))"
    found = subprocess.run([PYTHON, "-c", question], capture_output=True, text=True, check=True).stdout
    return [int(part) for part in found.split(".")[:2]] >= [int(part) for part in version.split(".")]
