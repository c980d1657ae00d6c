"""However a text was arrived at, it gets the diagnostics of a fresh check, and never an internal error."""

import random

import pytest

from corpus.programs import cases
from gradpath.analysis import diagnose_file
from gradpath.project import Project
from properties.generator import program
from properties.seeds import seeds
from properties.slips import edited

CASES = cases()


class Editor:
    """One project throughout, so that the engine's caches see every edit."""

    def __init__(self, files):
        self.files = dict(files)
        self._project = Project(["/project"])

    def diagnostics(self):
        self._project.set_buffers({f"/project/{name}": text for name, text in self.files.items()})
        found = {}
        for name in self.files:
            outcome = diagnose_file(self._project.read(f"/project/{name}"), self._project)
            for failure in outcome.failures:
                raise AssertionError(f"Internal error on:\n{self}") from failure.error
            found[name] = outcome.diagnostics
        return found

    def agrees_with_a_fresh_one(self):
        return self.diagnostics() == Editor(self.files).diagnostics()

    def __str__(self):
        return "\n".join(f"# {name}\n{text}" for name, text in self.files.items())


@pytest.mark.parametrize("seed", seeds(2))
def test_typing_a_file_ends_like_a_fresh_check(seed):
    files = random.Random(seed).choice(CASES).faulty
    editor = Editor(files)
    for length in range(len(files["main.py"]) + 1):
        editor.files["main.py"] = typed = files["main.py"][:length]
        editor.diagnostics()
        if typed.endswith("\n"):
            assert editor.agrees_with_a_fresh_one(), str(editor)


@pytest.mark.parametrize("seed", seeds(40))
def test_each_random_edit_ends_like_a_fresh_check(seed):
    chance = random.Random(seed)
    original = chance.choice(CASES).faulty if seed % 4 else {"main.py": program(seed)}
    editor = Editor(original)
    editor.diagnostics()
    for _ in range(15):
        name = chance.choice(list(original))
        # Going back now and then keeps the program whole enough to have faults.
        editor.files[name] = edited(editor.files[name] if chance.random() < 0.7 else original[name], chance)
        assert editor.agrees_with_a_fresh_one(), str(editor)
