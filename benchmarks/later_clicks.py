"""The time of a run that finds a spare process waiting, against a bare start of torch."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.supplies import keep_bytecode
from benchmarks.table import Table
from gradpath.runtime import RunRequest, Spare, Status, run

_ROUNDS = 3
_PROGRAM = """\
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Linear(8, 16), nn.Linear(16, 4)

    def forward(self, x):
        return self.head(self.body(x).relu())

def train():
    net = Net()
    optimizer = torch.optim.Adam(net.parameters())
    for _ in range(3):
        optimizer.zero_grad()
        net(torch.randn(5, 8)).square().mean().backward()
        optimizer.step()
"""


def _seconds(job: Callable[[], object]) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def _row(file: Path, qualname: str) -> list[str]:
    """The kinds of start take turns, so that a change in the machine's load touches them alike."""
    spare, request = Spare(), RunRequest(str(file), qualname, device="cpu", directory=str(file.parent))

    def click(spare: Spare | None) -> None:
        assert run(request, spare=spare).status in (Status.FINISHED, Status.STOPPED)

    bare, first, later = [], [], []
    for _ in range(_ROUNDS):
        bare.append(_seconds(lambda: subprocess.run([sys.executable, "-c", "import torch"], check=True)))
        first.append(_seconds(lambda: click(spare)))
        time.sleep(3 * bare[-1])  # The user reads the result.
        later.append(_seconds(lambda: click(spare)))
        spare.close()
    start = statistics.median(bare)
    return [f"`{qualname}`", f"{start:.2f} s", *(f"{statistics.median(each) / start:.2f}" for each in (first, later))]


def main() -> None:
    keep_bytecode()
    subprocess.run([sys.executable, "-c", "import torch._dynamo"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "net.py")).write_text(_PROGRAM)
        rows = [_row(file, qualname) for qualname in ("Net.forward", "train")]
    headings = ["Function", '`python -c "import torch"`', "First click", "Later click"]
    print(Table(f"A click, as a multiple of a bare start (medians of {_ROUNDS})", headings, rows))


if __name__ == "__main__":
    main()
