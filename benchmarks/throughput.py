"""How long `gradpath check` takes on real model code."""

import statistics
from pathlib import Path

from benchmarks.linters import LINTERS, PEERS, gradpath
from benchmarks.supplies import model_files, workspace_with
from benchmarks.table import Table

_LEAST_LINES = 20_000
_LATER_CHECKS = 3


def against_peers(folder: Path) -> Table:
    workspace = workspace_with("timm", folder)
    paths: list[str] = []
    lines = 0
    for path in model_files(workspace):
        if lines < _LEAST_LINES:
            paths.append(str(path))
            lines += path.read_bytes().count(b"\n")
    for lint in LINTERS.values():
        lint([str(workspace / "timm" / "__init__.py")], workspace)  # So that each starts with its bytecode compiled.
    # A peer's run is long enough to be taken once. Ours fall around theirs, in case the machine's load drifts.
    ours, theirs = [gradpath(paths, workspace).cpu_seconds], {}
    for name, lint in PEERS.items():
        theirs[name] = lint(paths, workspace).cpu_seconds
        ours.append(gradpath(paths, workspace).cpu_seconds)
    times = {"gradpath": statistics.median(ours), **theirs}
    return Table(
        f"A check of timm's first {len(paths)} models ({lines:,} lines), with no cache and one job",
        ["Tool", "CPU time", "Lines a second", "Against gradpath"],
        [[name, f"{s:.2f} s", f"{lines / s:,.0f}", f"{s / times['gradpath']:.1f}x"] for name, s in times.items()],
    )


def second_check(folder: Path) -> Table:
    workspace = workspace_with("timm", folder)
    gradpath(["timm/__init__.py"], workspace)  # So that the first check is not charged for compiling gradpath.
    first = gradpath(["."], workspace, cached=True)
    later = [gradpath(["."], workspace, cached=True) for _ in range(_LATER_CHECKS)]
    assert all(each.alarms == first.alarms for each in later)
    second = statistics.median(each.cpu_seconds for each in later)
    lines = sum(path.read_bytes().count(b"\n") for path in workspace.rglob("*.py"))
    return Table(
        f"Checking all of timm ({lines:,} lines) again, unchanged: CPU time with one job",
        ["First", "Second", "Faster by"],
        [[f"{first.cpu_seconds:.2f} s", f"{second:.2f} s", f"{first.cpu_seconds / second:.1f}x"]],
    )
