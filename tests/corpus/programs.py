"""Faulty programs with repaired twins (`cases/`), and correct ones that a naive rule would flag (`idioms/`).

`symptoms/` holds more cases, which fail to learn although no gradient is cut.
All were written for this project, most cases after the public bug report that `source` names. The labels are
model-labelled, and the rules were developed on these programs. A case has:

    causes           the lines of the faulty version, any one of which is the root cause
    mechanical_fix   whether the repair needs no choice, so that `--fix --unsafe-fixes` should make it
    needs_intent     set if the fault looks just like correct code, so that no warning is expected
    needs_run        set if only the values of a run can show the fault
    oracle           defines `healthy(namespace)`, which asks real autograd whether the program worked
    files            each as a diff: `-` lines belong to the faulty version, `+` lines to the repaired one
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gradpath_rules.rule import Example

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Files = dict[str, str]
"""A program's texts by relative path. It starts at `main.py`."""

_WIDEST_SQUIGGLE = 8


@dataclass(frozen=True)
class Case:
    name: str
    family: str
    faulty: Files
    repaired: Files
    causes: frozenset[str]
    oracle: str
    mechanical_fix: bool
    needs_intent: bool
    needs_run: bool

    def is_caused_at(self, file: str, first_line: int, last_line: int) -> bool:
        """A very long squiggle points at nothing, so only its first line counts."""
        last_line = last_line if last_line - first_line < _WIDEST_SQUIGGLE else first_line
        return any(f"{file}:{line}" in self.causes for line in range(first_line, last_line + 1))


def cases(kind: str = "cases") -> list[Case]:
    return [
        Case(
            name,
            data["family"],
            {file: Example(diff, None).bad for file, diff in data["files"].items()},
            {file: Example(diff, None).good for file, diff in data["files"].items()},
            frozenset(data["causes"]),
            data["oracle"],
            data["mechanical_fix"],
            data.get("needs_intent", False),
            data.get("needs_run", False),
        )
        for name, data in _documents(kind)
    ]


def idioms() -> dict[str, Files]:
    return {name: {"main.py": data["program"]} for name, data in _documents("idioms")}


def save(files: Files, folder: Path) -> list[str]:
    """The paths that were written."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return [str(folder / name) for name in files]


def _documents(kind: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for path in sorted(Path(__file__).with_name(kind).glob("*.toml")):
        yield path.stem, tomllib.loads(path.read_text(encoding="utf-8"))
