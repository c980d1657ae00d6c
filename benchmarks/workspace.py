"""Working in one file while the server checks a workspace of a million lines."""

import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.editing import Editor, editor_in, places_to_type
from benchmarks.supplies import lines_in, workspace_with
from benchmarks.table import Table, p95
from tests.support.lsp_client import span

_FILE = "transformers/models/bert/modeling_bert.py"
_FAULT = "\n\ndef halved(x: torch.Tensor):\n    x.div(2)\n    return x\n"
_ROUNDS = 8


def during_a_sweep(folder: Path) -> Table:
    workspace = workspace_with("transformers", folder)
    path = workspace / _FILE
    path.write_text(path.read_text(encoding="utf-8") + _FAULT, encoding="utf-8")
    with editor_in(workspace) as editor:
        alone = _waits(editor, path)
    with editor_in(workspace, "workspace") as editor:
        began = time.perf_counter()
        beside = _waits(editor, path)
        peak = editor.await_sweep()
        took = time.perf_counter() - began
    return Table(
        f"Working in BERT's file while all of transformers ({lines_in(workspace.rglob('*.py')):,} lines) is checked,"
        f" which takes {took:.0f} s and at most {peak:.0f} MB",
        ["Wait, p95", "With open files only", "During the sweep", "Ratio"],
        [[w, f"{alone[w] * 1e3:.0f} ms", f"{beside[w] * 1e3:.0f} ms", f"{beside[w] / alone[w]:.1f}x"] for w in alone],
    )


def _waits(editor: Editor, path: Path) -> dict[str, float]:
    times: dict[str, list[float]] = {"A keystroke": [], "A hover": [], "A fix": []}
    began = time.perf_counter()
    uri, client = editor.open(path), editor.client
    first, last_line = time.perf_counter() - began, lines_in([path]) - 2
    for line, column in places_to_type(path)[:_ROUNDS]:
        editor.rest()
        hovered = {"textDocument": {"uri": uri}, "position": {"line": line, "character": column + len("return ")}}
        times["A hover"].append(_seconds(client.request, "textDocument/hover", hovered))
        editor.rest()
        times["A fix"].append(_seconds(_fix, editor, uri, last_line))
        editor.rest()
        began = time.perf_counter()
        for _ in editor.typing(uri, line, column):
            times["A keystroke"].append(time.perf_counter() - began)
            began = time.perf_counter()
    return {"The first squiggles": first, **{work: p95(each) for work, each in times.items()}}


def _fix(editor: Editor, uri: str, line: int) -> None:
    assert editor.client.actions(uri, span(line, 6)), "the planted fault has no fix"


def _seconds(action: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began
