"""What a change to one file of a project costs, against a cold check of all of it."""

import random
import statistics
import time
from pathlib import Path

from benchmarks.editing import editor_in, places_to_type
from benchmarks.linters import gradpath
from benchmarks.supplies import lines_in, workspace_with
from benchmarks.table import Table

_FILES = 11
_LEAST_LINES = 100


def after_one_change(folder: Path) -> Table:
    workspace = workspace_with("lightning", folder)
    everything = sorted(workspace.rglob("*.py"))
    worth_editing = [path for path in everything if lines_in([path]) >= _LEAST_LINES and places_to_type(path)]
    paths = random.Random(0).sample(worth_editing, _FILES)
    gradpath(["lightning/__about__.py"], workspace)  # So that the cold check is not charged for compiling gradpath.
    cold = gradpath(["."], workspace, cached=True).cpu_seconds
    times = {
        "A second check, with no change": [gradpath(["."], workspace, cached=True).cpu_seconds for _ in range(3)],
        "A second check, after one file changed": [_check_after_changing(path, workspace) for path in paths],
        "From an edit to the whole program's findings": _settling_times(paths, workspace),
    }
    return Table(
        f"Lightning ({lines_in(everything):,} lines, {cold:.1f} s of CPU time cold), changing {_FILES} random files",
        ["Work", "Median", "Faster than cold by", "Slowest", "Faster than cold by"],
        [[work, *_cells(statistics.median(each), cold), *_cells(max(each), cold)] for work, each in times.items()],
    )


def _cells(seconds: float, cold: float) -> list[str]:
    return [f"{seconds:.2f} s", f"{cold / seconds:.1f}x"]


def _check_after_changing(path: Path, workspace: Path) -> float:
    lines = path.read_text(encoding="utf-8").split("\n")
    line, column = random.Random(0).choice(places_to_type(path))
    lines.insert(line, f"{' ' * column}changed = 1")
    path.write_text("\n".join(lines), encoding="utf-8")
    return gradpath(["."], workspace, cached=True).cpu_seconds


def _settling_times(paths: list[Path], workspace: Path) -> list[float]:
    """Elapsed time, with the pause in typing that the whole tier waits for."""
    times = []
    with editor_in(workspace) as editor:
        for path in paths:
            editor.client.loops(uri := editor.open(path))
            began = time.perf_counter()
            next(editor.typing(uri, *random.Random(0).choice(places_to_type(path))))
            editor.client.loops(uri)
            times.append(time.perf_counter() - began)
            editor.client.close(uri)
    return times
