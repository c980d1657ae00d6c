"""From an edit to its published diagnostics, over LSP, against `ast.parse` of the same file."""

import ast
import gc
import random
import statistics
import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks.editing import editor_in, places_to_type
from benchmarks.supplies import lines_in, model_files, workspace_with
from benchmarks.table import Table, p95

_LARGE_FILE_LINES = 10_000
_PLACES = 6
_PARSES_PER_PLACE = 3
_FILES = (
    ("lightning", "lightning/pytorch/trainer/trainer.py"),
    ("transformers", "transformers/trainer.py"),
    ("jingyaogong/minimind", "trainer/train_ppo.py"),
    ("timm", "timm/models/swin_transformer.py"),
    ("timm", "timm/models/resnet.py"),
    ("timm", "timm/models/vgg.py"),
    ("diffusers", "diffusers/models/unets/unet_2d_condition.py"),
    ("transformers", "transformers/models/bert/modeling_bert.py"),
    ("transformers", "transformers/models/llama/modeling_llama.py"),
)


def keystrokes(folder: Path) -> Table:
    files = [(workspace_with(source, folder), name) for source, name in _FILES]
    files.append(_joined_models(workspace_with("timm", folder)))
    return Table(
        f"From a keystroke to its diagnostics, at {_PLACES} places in each file",
        [
            "File",
            "Lines",
            "`ast.parse`",
            "Median",
            "p95",
            "p95 against `ast.parse`",
            "The same in the server's CPU time",
        ],
        [_row(workspace, name) for workspace, name in files],
    )


def _joined_models(workspace: Path) -> tuple[Path, str]:
    text, name = "", "timm/models/joined.py"
    for model in model_files(workspace):
        if text.count("\n") < _LARGE_FILE_LINES:
            text += model.read_text(encoding="utf-8").replace("from __future__ import annotations", "")
    (workspace / name).write_text(text, encoding="utf-8")
    return workspace, name


def _row(workspace: Path, name: str) -> list[str]:
    path = workspace / name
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
    parse = statistics.median(parses)
    times = (f"{seconds * 1e3:.0f} ms" for seconds in (parse, statistics.median(elapsed), p95(elapsed)))
    ratios = (f"{p95(each) / parse:.1f}x" if each else "" for each in (elapsed, busy))
    return [name, f"{lines_in([path]):,}", *times, *ratios]


def _parse_seconds(text: str) -> float:
    """CPU time, and without the collector, which would make the yardstick longer."""
    gc.disable()
    began = time.process_time()
    tree = ast.parse(text)
    seconds = time.process_time() - began
    del tree
    gc.enable()
    return seconds
