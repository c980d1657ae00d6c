"""The files that release 0.1.0 wrote, as it wrote them, still count."""

import hashlib
import json

from gradpath.runtime.remembered import remembered_call
from support.command_line import gradpath as gradpath
from support.programs import DISCARDED, UNWRAPPED, write


def test_a_baseline(gradpath):
    baseline = '{"version": 1, "findings": [{"path": "a/b.py", "code": "GP101", "line": "G.div(4)", "count": 1}]}'
    gradpath.write({"a/b.py": DISCARDED + UNWRAPPED, "gradpath-baseline.json": baseline})
    assert gradpath.codes() == ["GP201"]


def test_a_remembered_call(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADPATH_CACHE_DIR", str(tmp_path))
    file = str(tmp_path.resolve() / "model.py")
    name = hashlib.sha256(f"{file}::f".encode()).hexdigest()[:32]
    write(tmp_path, {f"calls/{name}.json": json.dumps({"format": 1, "file": file, "qualname": "f", "call": "f(7)"})})
    assert remembered_call(file, "f") == "f(7)"
