"""The findings that a project has accepted, so that only new ones are reported."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from gradpath.project.settings import SettingsError
from gradpath.source import rewriting, storage

BASELINE_FILE = "gradpath-baseline.json"
_VERSION = 1


class Entry(NamedTuple):
    """A finding by the text of its line, not the number, so that edits elsewhere leave it accepted."""

    path: str
    code: str
    line: str


@dataclass
class Baseline:
    path: str
    counts: Counter[Entry] = field(default_factory=Counter)

    @classmethod
    def load(cls, path: str) -> Baseline:
        try:
            document = json.loads(storage.load(path).text)
            if document["version"] != _VERSION:
                raise SettingsError(f"baseline version {document['version']!r} needs another gradpath").at(path)
            rows = document["findings"]
            counts = {Entry(str(row["path"]), str(row["code"]), str(row["line"])): int(row["count"]) for row in rows}
        except (storage.FileError, ValueError, LookupError, TypeError) as error:
            raise SettingsError(f"not a baseline ({error}); repair it, or delete it and write it again").at(
                path
            ) from None
        return cls(path, Counter(counts))

    def relative(self, path: str) -> str:
        return os.path.relpath(path, os.path.dirname(self.path)).replace(os.sep, "/")

    def entry(self, path: str, code: str, line: str) -> Entry:
        return Entry(self.relative(path), code, " ".join(line.split()))

    def replace(self, paths: Iterable[str], counts: Counter[Entry]) -> None:
        """Accept just `counts` in these files. Other files keep their entries, unless they are gone."""
        replaced, folder = set(map(self.relative, paths)), os.path.dirname(self.path)
        for entry in list(self.counts):
            if entry.path in replaced or not os.path.exists(os.path.join(folder, entry.path)):
                del self.counts[entry]
        self.counts.update(counts)

    def save(self) -> None:
        findings = [{**entry._asdict(), "count": count} for entry, count in sorted(self.counts.items())]
        text = json.dumps({"version": _VERSION, "findings": findings}, indent=2)
        if os.path.exists(self.path):
            rewriting.rewrite(self.path, f"{text}\n".encode(), storage.StoredFile.read(self.path).data)
        else:
            storage.write_atomically(self.path, f"{text}\n".encode())
