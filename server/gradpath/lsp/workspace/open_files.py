"""The scripts and notebooks that are open in the editor, as the analysis sees them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from pygls.uris import to_fs_path

from gradpath.source.file import Content


class Part(NamedTuple):
    """One of the editor's text documents: a whole script, or one cell."""

    uri: str
    version: int | None


@dataclass(frozen=True)
class OpenFile:
    """One version of a script or notebook. It never changes, so any thread may hold it."""

    uri: str
    path: str
    """The file's path, which is made up if the file is not on disk."""
    content: Content
    parts: tuple[Part, ...]

    @property
    def is_notebook(self) -> bool:
        return not isinstance(self.content, str)

    def cell_of(self, uri: str) -> int | None:
        """The number that `Place.cell` gives this part."""
        return [unquote(part.uri) for part in self.parts].index(unquote(uri)) + 1 if self.is_notebook else None


class OpenFiles:
    def __init__(self) -> None:
        self._by_path: dict[str, OpenFile] = {}

    def __iter__(self) -> Iterator[OpenFile]:
        return iter(list(self._by_path.values()))

    def at(self, path: str) -> OpenFile | None:
        return self._by_path.get(path)

    def holding(self, uri: str) -> OpenFile | None:
        """The script or notebook at this URI, or the notebook that has this cell."""
        uri = unquote(uri)
        return next((f for f in self if uri == unquote(f.uri) or any(uri == unquote(p.uri) for p in f.parts)), None)

    def with_document(self, uri: str) -> OpenFile | None:
        """The file that has this text document. Unlike `holding`, this does not take a notebook's own URI."""
        return next((file for file in self if any(unquote(uri) == unquote(part.uri) for part in file.parts)), None)

    def part(self, path: str, cell: int | None) -> Part:
        """The text document that a place lies in, open or not."""
        file, index = self.at(path), (cell or 1) - 1
        return file.parts[index] if file and index < len(file.parts) else Part(Path(path).as_uri(), None)

    def contents(self) -> dict[str, Content]:
        return {path: file.content for path, file in self._by_path.items()}

    def put(self, file: OpenFile) -> None:
        self._by_path[file.path] = file

    def remove(self, file: OpenFile) -> None:
        del self._by_path[file.path]


def path_of(uri: str, folder: str) -> str:
    """The URI's path.

    A buffer with no file, such as an untitled one, is put in `folder`, so that its imports resolve.
    """
    return local_path(uri) or os.path.abspath(os.path.join(folder, quote(unquote(uri), safe=":")))


def local_path(uri: str) -> str | None:
    """The path of a whole file's URI, or else None. One with a query or a fragment may be a revision or a cell."""
    parts = urlsplit(uri)
    if parts.scheme != "file" or parts.query or parts.fragment:
        return None
    host = "" if parts.netloc.lower() == "localhost" else parts.netloc
    path = to_fs_path(f"file://{host}{parts.path}")
    return os.path.abspath(path) if path else None
