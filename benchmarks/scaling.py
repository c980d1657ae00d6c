"""What ten times the input costs, along each dimension."""

import gc
import json
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks import projects
from benchmarks.table import Table
from gradpath.check import FileResult
from gradpath.check.batch import check_files
from gradpath.check.deep_stack import DeepStack
from gradpath.project import Project

_ROUNDS = 3
_START = "import torch\nw = torch.ones(3, requires_grad=True)\nx = w * 2\n"
# A fault at the far end, so that the rules walk the whole graph, and so that giving up early shows.
_END = "loss = x.data.sum()\nloss.backward()\n"
_FUNCTION = """
def train{0}(batches):
    model = torch.nn.Linear(3, 3)
    optimizer = torch.optim.SGD(model.parameters())
    for batch in batches:
        optimizer.zero_grad()
        model(batch).sum().backward()
        optimizer.step()
"""


def _repeated(template: str, count: int) -> str:
    return "".join(template.format(number, number + 1) for number in range(count))


def _lines(count: int) -> str:
    return _START + _repeated("x = torch.tanh(x) + w * {0}\n", count) + _END


def _functions(count: int) -> str:
    return _START + _repeated(_FUNCTION, count) + _END


def _call_depth(count: int) -> str:
    chain = _repeated("def f{0}(x):\n    return f{1}(x.tanh()) * 2\n", count)
    return f"{_START}{chain}def f{count}(x):\n    return x\nx = f0(x)\n{_END}"


def _branches(count: int) -> str:
    branch = "if settings.flag{0}:\n    x = x * w\nelse:\n    x = x.tanh()\n"
    return f"import settings\n{_START}{_repeated(branch, count)}{_END}"


def _elif_arms(count: int) -> str:
    arms = _repeated("elif settings.kind == {1}:\n    x = x * w + {0}\n", count)
    return f"import settings\n{_START}if settings.kind == 0:\n    x = x.tanh()\n{arms}{_END}"


def _cells(count: int) -> str:
    texts = [_START, *(f"x{n} = x.tanh()\nx = x{n} + w\nx.shape" for n in range(count)), _END]
    cells = [{"cell_type": "code", "metadata": {}, "outputs": [], "source": text} for text in texts]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})


class _Dimension(NamedTuple):
    name: str
    files: Callable[[int], projects.Files]
    size: int


def _in_one_file(text: Callable[[int], str], name: str = "main.py") -> Callable[[int], projects.Files]:
    return lambda count: {name: text(count)}


_DIMENSIONS = (
    _Dimension("Lines", _in_one_file(_lines), 200),
    _Dimension("Functions", _in_one_file(_functions), 100),
    _Dimension("Call depth", _in_one_file(_call_depth), 20),
    _Dimension("Branches in a row", _in_one_file(_branches), 100),
    _Dimension("Arms of one `if`", _in_one_file(_elif_arms), 40),
    _Dimension("Cells", _in_one_file(_cells, "main.ipynb"), 100),
    _Dimension("Files", projects.files, 50),
    _Dimension("Subclasses", projects.subclasses, 30),
    _Dimension("Registry entries", projects.registry_entries, 30),
    _Dimension("Callers", projects.callers, 20),
    _Dimension("Worlds", projects.worlds, 10),
)


def tenfold(folder: Path) -> Table:
    stack = DeepStack()
    return Table(
        f"Ten times the input: CPU time (best of {_ROUNDS}) and peak allocation of one check, without start-up",
        ["Dimension", "Sizes", "Time", "Ratio", "Memory", "Ratio", "Larger one"],
        stack.submit(lambda: [_row(dimension, folder) for dimension in _DIMENSIONS]).result(),
    )


def _row(dimension: _Dimension, folder: Path) -> list[str]:
    small, large = (_written(dimension, size, folder) for size in (dimension.size, 10 * dimension.size))
    times = [(_seconds(small), _seconds(large)) for _ in range(_ROUNDS)]
    short, long = min(each for each, _ in times), min(each for _, each in times)
    little, much, results = _megabytes(small), _megabytes(large), _check(large)
    verdict = (
        "fault found" if any(each.code == "GP201" for result in results for each in result.reports) else "fault missed"
    )
    return [
        dimension.name,
        f"{dimension.size:,} to {10 * dimension.size:,}",
        f"{short * 1e3:.1f} to {long * 1e3:.1f} ms",
        f"{long / short:.1f}x",
        f"{little:.2f} to {much:.2f} MB",
        f"{much / little:.1f}x",
        f"{verdict}, budget spent" if any(result.truncated for result in results) else verdict,
    ]


def _written(dimension: _Dimension, size: int, folder: Path) -> Path:
    project = Path(tempfile.mkdtemp(dir=folder))
    for name, text in dimension.files(size).items():
        (project / name).write_text(text)
    return project


def _check(path: Path) -> list[FileResult]:
    return check_files(sorted(map(str, path.iterdir())), Project([path]), jobs=1, use_cache=False)


def _seconds(path: Path) -> float:
    gc.collect()
    began = time.process_time()
    _check(path)
    return time.process_time() - began


def _megabytes(path: Path) -> float:
    gc.collect()
    tracemalloc.start()
    _check(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 2**20
