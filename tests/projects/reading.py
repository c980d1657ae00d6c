"""Small projects of several files, several to a text file in `cases`.

    ## title                 starts a project, which is run from `train.py`
    @ unrun                  needs a framework or a caller, so only the analysis sees it
    @ no loop                has no training loop of its own
    @ random on purpose      leaves a layer at its random start even when healthy
    @ arguments --a b        its command line on real torch
    === path                 starts a file
    === path < name          starts a file with that text of `parts.txt`
    - line                   belongs to the faulty version only
    + line                   belongs to the healthy version only
    # GP207                  marks what is due in the faulty version; nothing is due in the healthy one

A project without a mark has only a healthy version. Python files that name torch get its usual imports.
"""

import re
from pathlib import Path
from typing import NamedTuple

PRELUDE = "import copy, torch, torch.nn.functional as F; from torch import nn\n"
FOLDER = Path(__file__).parent


class Case(NamedTuple):
    name: str
    notes: list
    faulty: dict
    healthy: dict

    @property
    def due(self):
        return sorted(
            (path, number, code)
            for path, text in self.faulty.items()
            for number, line in enumerate(text.splitlines(), 1)
            for code in re.findall(r"# (GP\d{3})", line)
        )

    @property
    def arguments(self):
        return next((note.split()[1:] for note in self.notes if note.startswith("arguments ")), [])


def cases():
    parts = dict(_sections("##", (FOLDER / "parts.txt").read_text()))
    for path in sorted((FOLDER / "cases").glob("*.txt")):
        for title, body in _sections("##", path.read_text()):
            diffs = {}
            for header, text in _sections("===", body):
                name, _, part = header.partition(" < ")
                diffs[name] = (parts[part] if part else "") + text
            notes = re.findall(r"^@ (.*)", body, flags=re.MULTILINE)
            yield Case(f"{path.stem}: {title}", notes, _without("+ ", diffs), _without("- ", diffs))


def _sections(mark, text):
    pieces = re.split(rf"^{mark} (.*)\n", text, flags=re.MULTILINE)[1:]
    return zip(pieces[::2], pieces[1::2], strict=True)


def _without(mark, diffs):
    files = {}
    for name, diff in diffs.items():
        text = "".join(re.sub(r"^[-+] ", "", line) for line in diff.splitlines(True) if not line.startswith(mark))
        needs_imports = name.endswith(".py") and re.search(r"\b(torch|nn|F|copy)\.", text)
        files[name] = PRELUDE + text if needs_imports else text
    return files
