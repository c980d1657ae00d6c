"""From an edit to its published diagnostics, over LSP, against `ast.parse` of the same file."""

import ast
import gc
import random
import statistics
import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks.editing import editor_in, places_to_type
from benchmarks.supplies import model_files, workspace_with
from benchmarks.table import Table

_LARGE_FILE_LINES = 10_000
_PLACES = 10
_PARSES_PER_PLACE = 3


def in_a_real_file(folder: Path) -> Table:
    workspace = workspace_with("timm", folder)
    return _measured(workspace, workspace / "timm" / "models" / "swin_transformer.py", "timm's swin_transformer.py")


def in_one_long_class(folder: Path) -> Table:
    workspace = workspace_with("diffusers", folder)
    path = workspace / "diffusers" / "models" / "unets" / "unet_2d_condition.py"
    return _measured(workspace, path, "diffusers' unet_2d_condition.py")


def in_a_large_file(folder: Path) -> Table:
    workspace, text = workspace_with("timm", folder), ""
    for model in model_files(workspace):
        if text.count("\n") < _LARGE_FILE_LINES:
            text += model.read_text(encoding="utf-8").replace("from __future__ import annotations", "")
    (path := workspace / "timm" / "models" / "joined.py").write_text(text, encoding="utf-8")
    return _measured(workspace, path, "timm's first models, joined into one file")


def _measured(workspace: Path, path: Path, title: str) -> Table:
    text, places = path.read_text(encoding="utf-8"), places_to_type(path)
    elapsed, busy, parses = [], [], []
    with editor_in(workspace) as editor:
        uri = editor.open(path)
        for line, column in islice(cycle(random.Random(0).sample(places, len(places))), _PLACES):
            editor.rest()
            parses += [_parse_seconds(text) for _ in range(_PARSES_PER_PLACE)]
            cpu_before, began = editor.cpu_seconds(), time.perf_counter()
            for _ in editor.typing(uri, line, column):
                elapsed.append(time.perf_counter() - began)
                if (cpu_now := editor.cpu_seconds()) and cpu_before:
                    busy.append(cpu_now - cpu_before)
                cpu_before, began = cpu_now, time.perf_counter()
    parse, lines = statistics.median(parses), text.count("\n")
    clocks = {"Elapsed": elapsed, "Server's CPU": busy}
    return Table(
        f"{len(elapsed)} keystrokes in {title} ({lines:,} lines), which `ast.parse` reads in {parse * 1e3:.1f} ms",
        ["Time", "Median", "p95", "p95 against `ast.parse`"],
        [_row(name, times, parse) for name, times in clocks.items() if times],
    )


def _row(name: str, times: list[float], parse: float) -> list[str]:
    p95 = statistics.quantiles(times, n=20)[-1]
    return [name, f"{statistics.median(times) * 1e3:.1f} ms", f"{p95 * 1e3:.1f} ms", f"{p95 / parse:.2f}x"]


def _parse_seconds(text: str) -> float:
    """CPU time, and without the collector, which would make the yardstick longer."""
    gc.disable()
    began = time.process_time()
    tree = ast.parse(text)
    seconds = time.process_time() - began
    del tree
    gc.enable()
    return seconds
