"""The table of plants, and putting one into a file."""

import ast
import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.planted import BenchmarkError

TABLE = Path(__file__).with_name("plants.tsv")


class Edit(NamedTuple):
    """Columns count bytes from 0 and `end` is exclusive, so that the table need not quote the line."""

    start: int
    end: int
    text: str


class Line(NamedTuple):
    path: str
    number: int


@dataclass(frozen=True)
class Plant:
    repo: str
    commit: str
    kind: str
    line: Line
    edits: tuple[Edit, ...]
    accepted: frozenset[Line]

    def __str__(self) -> str:
        return f"{self.repo} {self.line.path}:{self.line.number} {self.kind}"

    def applied_to(self, root: Path) -> bytes:
        """The text of the plant's file with the fault in it."""
        file = root / self.line.path
        if not (file.is_file() and file.resolve().is_relative_to(root.resolve())):
            raise self._misfit("there is no such file")
        lines = file.read_bytes().splitlines(keepends=True)
        if not 1 <= self.line.number <= len(lines):
            raise self._misfit(f"the file has {len(lines)} lines")
        text = lines[self.line.number - 1]
        limit = len(text.rstrip(b"\r\n"))
        for start, end, inserted in sorted(self.edits, reverse=True):
            if not 0 <= start <= end <= limit:
                raise self._misfit(f"columns {start} to {end} are outside the line, or overlap another edit")
            text, limit = text[:start] + inserted.encode() + text[end:], start
        lines[self.line.number - 1] = text
        source = b"".join(lines)
        try:
            ast.parse(source)
        except SyntaxError as error:
            raise self._misfit(f"the edited file does not parse ({error.msg})") from error
        return source

    @contextmanager
    def planted_in(self, root: Path) -> Iterator[None]:
        file = root / self.line.path
        faulty, original = self.applied_to(root), file.read_bytes()
        file.write_bytes(faulty)
        try:
            yield
        finally:
            file.write_bytes(original)

    def _misfit(self, reason: str) -> BenchmarkError:
        return BenchmarkError(f"{self} does not match commit {self.commit[:10]}: {reason}")


def read(table: Path) -> list[Plant]:
    try:
        lines = table.read_text(encoding="utf-8").splitlines()
    except OSError as error:
        raise BenchmarkError(f"cannot read {table}: {error.strerror}") from error
    rows = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE, restval="")
    try:
        return [_plant(row) for row in rows]
    except (KeyError, TypeError, ValueError) as error:
        raise BenchmarkError(f"{table}:{rows.line_num} is not a plant: {error!r}") from error


def _plant(row: dict[str, str]) -> Plant:
    accepted = [place.rsplit(":", 1) for place in row["accepted"].split(" ")]
    return Plant(
        row["repo"],
        row["commit"],
        row["kind"],
        Line(row["path"], int(row["line"])),
        tuple(Edit(int(start), int(end), str(text)) for start, end, text in json.loads(row["edits"])),
        frozenset(Line(path, int(number)) for path, number in accepted),
    )
