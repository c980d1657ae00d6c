"""The files that a result was made from, and where its lines are now.

Comments and blank lines only move a result. Any other edit may change what the program does, and so outdates it.
"""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

from gradpath.check import Place
from gradpath.lsp.workspace.open_files import OpenFiles
from gradpath.source import SourceFile, storage
from gradpath.source.file import Content
from gradpath.source.lines import byte_length, split_lines
from gradpath.source.logical_lines import line_ends
from gradpath_rules.span import Span

T = TypeVar("T")


class _Code(NamedTuple):
    """The lines that hold code."""

    numbers: list[int]
    texts: list[str]


class _Followed:
    def __init__(self, path: str, content: Content, source: SourceFile | None) -> None:
        self._path, self._source = path, source
        self._content: Content | None = content
        self.cell_starts_then = source.cell_starts if source else None
        self._stamp: tuple[int, ...] | None = None
        self._original = content
        self._now: _Code | None = None
        self.is_outdated = False

    @cached_property
    def _then(self) -> _Code:
        return _code_of(self._original)

    def follow(self, buffer: Content | None) -> bool:
        """Catch up with the buffer or the disk, and say whether the text has changed since the last call."""
        if buffer is not None:
            self._stamp = None
        content = self._on_disk() if buffer is None else buffer
        if content == self._content:
            return False
        self._content, self._now = content, _code_of(content or "")
        self.is_outdated = content is None or self._now.texts != self._then.texts
        return True

    def source(self) -> SourceFile | None:
        if self._content is not None and (self._source is None or self._source.content != self._content):
            self._source = SourceFile.parse(self._path, self._content, self._source)
        return self._source

    def line(self, then: int) -> int:
        if self._now is None or self.is_outdated or (index := bisect_right(self._then.numbers, then) - 1) < 0:
            return then
        return then + self._now.numbers[index] - self._then.numbers[index]

    def _on_disk(self) -> Content | None:
        try:
            status = os.stat(self._path)
            stamp, self._stamp = self._stamp, (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
            return self._content if stamp == self._stamp else storage.load(self._path).content
        except (OSError, ValueError, storage.FileError):
            self._stamp = None
            return None


class Snapshot:
    """The files of one result, followed through edits. Once made, a snapshot belongs to the protocol loop."""

    def __init__(self, contents: Mapping[str, Content], parsed: Mapping[str, SourceFile]) -> None:
        contents = {**contents, **{path: source.content for path, source in parsed.items()}}
        self._files = {path: _Followed(path, content, parsed.get(path)) for path, content in contents.items()}

    def follow(self, files: OpenFiles) -> bool:
        """Catch up with the editor and the disk, and say whether results have moved, gone out of date or come back."""
        was_outdated, buffers = self.is_outdated, files.contents()
        changed = [path for path, file in self._files.items() if file.follow(buffers.get(path))]
        return bool(changed) and not (was_outdated and self.is_outdated)

    @property
    def is_outdated(self) -> bool:
        return any(file.is_outdated for file in self._files.values())

    def read(self, path: str) -> SourceFile | None:
        """The file as it is now."""
        return self._files[path].source() if path in self._files else None

    def place_now(self, path: str, cell: int | None, line: int, column: int) -> Place | None:
        """The present place of a position in the old text. All numbers count from 1, as in a `Place`."""
        if (file := self._files.get(path)) is None or (source := file.source()) is None:
            return None
        line = file.line(line + dict(enumerate(file.cell_starts_then or (), 1)).get(cell or 0, 0))
        offset = byte_length(source.line(line)[: max(column - 1, 0)])
        return Place.of(Span(path, line, offset, line, offset), source) if line else None

    def moved(self, value: T) -> T:
        """A copy of plain data in which every span is where its text is now."""
        return cast("T", self._moved(value))

    def _moved(self, value: Any) -> Any:
        if isinstance(value, Span):
            file = self._files.get(value.path)
            return value._replace(line=file.line(value.line), end_line=file.line(value.end_line)) if file else value
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(self._moved, value))
        if is_dataclass(value) and not isinstance(value, type):
            return replace(value, **{each.name: self._moved(getattr(value, each.name)) for each in fields(value)})
        return value


def _code_of(content: Content) -> _Code:
    cells = [content] if isinstance(content, str) else [f"{cell}\n" for cell in content]
    lines = [line.rstrip("\r\n") for cell in cells for line in split_lines(cell)]
    code, in_string = _Code([], []), False
    for number, (line, end) in enumerate(zip(lines, line_ends(lines), strict=True), 1):
        text = line if end.continues else line.removesuffix(end.comment).rstrip()
        if text or in_string:
            code.numbers.append(number)
            code.texts.append(text)
        in_string = end.continues
    return code
