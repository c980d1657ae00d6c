"""Measure gradpath, and print each result as a Markdown table. Needs Linux or macOS.

The first run fetches real code and the two other linters into `.benchmark_cache/`.
"""

import argparse
import os
import platform
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import accuracy, changes, latency, memory, scaling, throughput, workspace
from benchmarks.table import Table

BENCHMARKS: dict[str, Callable[[Path], Table]] = {
    "peers": throughput.against_peers,
    "training": throughput.training_code,
    "edit": latency.keystrokes,
    "change": changes.after_one_change,
    "workspace": workspace.during_a_sweep,
    "scaling": scaling.tenfold,
    "memory": memory.long_editing,
    "accuracy": accuracy.on_the_corpus,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; by default, all")
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"no benchmark is called {unknown[0]}: choose from {', '.join(BENCHMARKS)}")
    # Users do not compile the tools afresh at every start.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    system = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"Python {platform.python_version()}, {system}, load {os.getloadavg()[0]:.1f}", flush=True)
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["GRADPATH_CACHE_DIR"] = os.path.join(folder, "cache")
            print(f"\n{BENCHMARKS[name](Path(folder).resolve())}", flush=True)


if __name__ == "__main__":
    main()
