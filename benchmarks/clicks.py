"""How many `forward` methods and losses of real libraries run at a click, with nothing typed.

Each is run in a copy of its file, alone in a temporary folder, with its relative imports made absolute.
"""

import argparse
import ast
import importlib.util
import os
import random
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.supplies import keep_bytecode
from benchmarks.table import Table
from gradpath.runtime import RunRequest, Status, run
from gradpath_rules.diagnostic import Severity

_FILES = {
    "timm": ("layers/*.py", "models/*.py", "loss/*.py"),
    "torchvision": ("models/**/*.py", "ops/*.py"),
    "transformers": ("models/*/modeling_*.py", "loss/*.py"),
}
_LOSS = re.compile(r"loss|cross_?entropy", re.IGNORECASE)
_RELATIVE = re.compile(r"^(\s*from )(\.[.\w]*)(?= import)", re.MULTILINE)
_EVERY_NTH_IS_A_LOSS = 5


class Case(NamedTuple):
    module: str
    path: Path
    qualname: str

    def copy_to(self, folder: Path) -> Path:
        package = self.module.rpartition(".")[0]
        text = _RELATIVE.sub(lambda m: m[1] + importlib.util.resolve_name(m[2], package), self.path.read_text())
        (copy := folder / f"copied_{self.path.name}").write_text(text)
        return copy


def sample(packages: Path, seed: int, size: int) -> list[Case]:
    """The libraries take turns. A file is drawn, and then one of its functions."""
    chance = random.Random(seed)
    files = {name: sorted(p for glob in globs for p in (packages / name).glob(glob)) for name, globs in _FILES.items()}
    cases: list[Case] = []
    while len(cases) < size:
        wants_loss = len(cases) % _EVERY_NTH_IS_A_LOSS == _EVERY_NTH_IS_A_LOSS - 1
        path = chance.choice(files[list(_FILES)[len(cases) % len(_FILES)]])
        text = path.read_text()
        if wants_loss and not re.search(rf"^(def|class) \w*({_LOSS.pattern})", text, re.IGNORECASE | re.MULTILINE):
            continue
        if names := [name for name in _functions(ast.parse(text)) if bool(_LOSS.search(name)) == wants_loss]:
            case = Case(".".join(path.relative_to(packages).with_suffix("").parts), path, chance.choice(names))
            cases += [] if case in cases else [case]
    return cases


def _functions(tree: ast.Module) -> Iterator[str]:
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and _LOSS.search(node.name):
            yield node.name
        elif isinstance(node, ast.ClassDef):
            methods = (each for each in node.body if isinstance(each, ast.FunctionDef) and each.name == "forward")
            yield from (f"{node.name}.forward" for each in methods if [a.arg for a in each.args.args[:1]] == ["self"])


def _click(case: Case, python: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GRADPATH_CACHE_DIR"] = os.path.join(folder, "cache")
        path = str(case.copy_to(Path(folder)))
        result = run(RunRequest(path, case.qualname, device="cpu", python=python, directory=folder, timeout=120))
    has_run = result.status in (Status.FINISHED, Status.STOPPED)
    findings = " ".join(each.code for each in result.diagnostics if each.severity is not Severity.HINT)
    outcome = result.summary if has_run else f"{result.status.value}: {''.join(result.notes[-1:])[:150]}"
    return [f"{case.module}::{case.qualname}", "yes" if has_run else "no", findings, " ".join(outcome.split())]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.clicks", description=__doc__)
    parser.add_argument("python", help="an interpreter that has timm, torchvision and transformers")
    parser.add_argument("--seed", type=int, default=3)
    parser.add_argument("--size", type=int, default=40)
    args = parser.parse_args()
    keep_bytecode()
    os.environ["HF_HUB_OFFLINE"] = "1"
    question = [args.python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
    packages = Path(subprocess.run(question, capture_output=True, text=True, check=True).stdout.strip())
    print(Table(f"Sample {args.seed}", ["Function", "Ran", "Findings", "Outcome"], []), flush=True)
    rows = []
    for case in sample(packages, args.seed, args.size):
        rows.append(_click(case, os.path.abspath(args.python)))
        print(f"| {' | '.join(rows[-1])} |", flush=True)
    ran, found = sum(row[1] == "yes" for row in rows), sum(bool(row[2]) for row in rows)
    print(f"\n{ran} of {len(rows)} ran, and {found} had a finding.")


if __name__ == "__main__":
    main()
