"""Finding the stub that stands for a framework's class or function."""

from __future__ import annotations

from functools import cache
from importlib.resources import files

from gradpath.analysis.python.names.top_level import top_level_name
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.stack import STUB_MARK
from gradpath.analysis.state.values import Value
from gradpath.semantics.frameworks import stub_of
from gradpath.source import SourceFile


def stub_for(m: Machine, dotted: str) -> Value | None:
    found = stub_of(dotted) if m.world else None
    return top_level_name(m, _source(found[0]), found[1]) if found else None


@cache
def _source(name: str) -> SourceFile:
    text = (files("gradpath.semantics") / "stubs" / f"{name}.py").read_text(encoding="utf-8")
    return SourceFile(f"{STUB_MARK}{name}", text)
