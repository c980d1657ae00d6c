"""A project that changes at random, on disk and in an editor's buffers."""

import shutil
from pathlib import PurePosixPath

from projects.reading import cases
from properties.slips import edited
from support.programs import write

CASES = [case for case in cases() if case.due and len(case.faulty) > 1]
CREATED, CHANGED, DELETED = 1, 2, 3


class History:
    """The files on disk. Each change returns its events, as an editor's file watcher gives them."""

    def __init__(self, root, chance):
        self.root, self.chance = root, chance
        self.saved, self.steps = {}, []
        self.case = None

    def __str__(self):
        return "\n".join(self.steps)

    def start_over(self):
        """Replace all the files by another project's, as a change of branch does."""
        self.case = self.chance.choice(CASES)
        self.steps.append(f"switch to {self.case.name!r}")
        return self._become(self.case.faulty)

    def save(self, name, text):
        self.steps.append(f"save {name}: {text!r}")
        return self._become(self.saved | {name: text})

    def change(self):
        name = self.chance.choice(sorted(self.case.faulty))
        match self.chance.choice(["edit", "edit", "edit", "delete", "rename", "rename", "copy", "restore", "restore"]):
            case "delete" if name in self.saved:
                self.steps.append(f"delete {name}")
                return self._become({each: text for each, text in self.saved.items() if each != name})
            case "rename" if name in self.saved:
                return self._rename(name)
            case "copy" if name in self.saved:
                return self.save(f"copy_of_{PurePosixPath(name).name}", self.saved[name])
            case "restore":
                self.steps.append("restore the missing files")
                return self._become(self.case.faulty | self.saved)
        return self.save(name, self.next_text(name, self.saved.get(name)))

    def next_text(self, name, text):
        """The text after a slip, or as the case has it with or without its fault."""
        twins = [files[name] for files in (self.case.faulty, self.case.healthy) if name in files]
        if text and (not twins or self.chance.random() < 0.4):
            return edited(text, self.chance)
        return self.chance.choice([each for each in twins if each != text] or twins or [""])

    def _rename(self, name):
        """Rename a file or its folder, move it into a folder, or make a package of it. Imports may follow."""
        path = PurePosixPath(name)
        targets = [(name, f"{path.with_stem(f'{path.stem}2')}"), (name, f"old/{name}")]
        if path.suffix == ".py" and path.stem != "__init__":
            targets.append((name, f"{path.with_suffix('')}/__init__.py"))
        if path.parent.name:
            targets.append((f"{path.parent}/", f"{path.parent}2/"))
        old, new = self.chance.choice(targets)
        files = {new + each[len(old) :] if each.startswith(old) else each: text for each, text in self.saved.items()}
        if follows := new.endswith("2.py") and self.chance.random() < 0.5:
            files = {each: text.replace(f"from {path.stem} ", f"from {path.stem}2 ") for each, text in files.items()}
        self.steps.append(f"rename {old} to {new}" + (", with its imports" if follows else ""))
        return self._become(files)

    def _become(self, files):
        events = []
        for name in sorted(self.saved.keys() - files.keys()):
            folders = [f"{each}/" for each in PurePosixPath(name).parents[:-1]]
            # A folder that goes is reported without its files.
            if gone := [each for each in folders if not any(other.startswith(each) for other in files)]:
                shutil.rmtree(self.root / gone[-1], ignore_errors=True)
                events.append((gone[-1].rstrip("/"), DELETED))
            else:
                (self.root / name).unlink()
                events.append((name, DELETED))
        written = {name: text for name, text in files.items() if self.saved.get(name) != text}
        write(self.root, written)
        events += [(name, CHANGED if name in self.saved else CREATED) for name in written]
        self.saved = dict(files)
        return events
