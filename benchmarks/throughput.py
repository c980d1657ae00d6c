"""How long `gradpath check` takes on real code."""

import statistics
from pathlib import Path

from benchmarks.linters import LINTERS, PEERS, gradpath
from benchmarks.supplies import REPOSITORIES, lines_in, model_files, workspace_with
from benchmarks.table import Table

_LEAST_LINES = 20_000


def against_peers(folder: Path) -> Table:
    workspace = workspace_with("timm", folder)
    paths, lines = _first_models(workspace)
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


def training_code(folder: Path) -> Table:
    workspace = workspace_with("timm", folder)
    paths, lines = _first_models(workspace)
    gradpath([str(workspace / "timm" / "__init__.py")], workspace)
    measured, models = {}, []
    for name in REPOSITORIES:
        repository = workspace_with(name, folder)
        measured[name] = lines_in(repository.rglob("*.py")), gradpath(["."], repository).cpu_seconds
        if len(measured) % 3 == 1:
            models.append(gradpath(paths, workspace).cpu_seconds)
    measured["All"] = sum(each for each, _ in measured.values()), sum(each for _, each in measured.values())
    a_line = statistics.median(models) / lines
    return Table(
        f"A cold check of training repositories, against {a_line * 1e6:.0f} µs a line for timm's models",
        ["Repository", "Lines", "CPU time", "By the line, against model code"],
        [[name, f"{size:,}", f"{s:.1f} s", f"{s / size / a_line:.1f}x"] for name, (size, s) in measured.items()],
    )


def _first_models(workspace: Path) -> tuple[list[str], int]:
    paths: list[Path] = []
    for path in model_files(workspace):
        if lines_in(paths) < _LEAST_LINES:
            paths.append(path)
    return list(map(str, paths)), lines_in(paths)
