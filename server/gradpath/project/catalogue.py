"""The files of one project, with their text, for asking which of them mention a word."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple
from weakref import WeakValueDictionary

from gradpath.project.configuration import Configuration
from gradpath.project.discovery import SUFFIXES, walk
from gradpath.project.imports import ancestors, is_inside, is_installed, package_root
from gradpath.project.word_index import WordIndex
from gradpath.source import storage
from gradpath.source.file import Content

CONFIG_SUFFIXES = (".yaml", ".yml", ".json")
_MOST_FILES = 20_000
_MOST_CONFIGS = 2_000
_LARGEST_CONFIG = 64_000
"""In bytes. A larger file is data."""
_SEARCHES_WORTH_AN_INDEX = 100
"""Building one takes about as long as reading every file so many times."""
_MOST_INDEXED = 10_000_000
"""In bytes of code. The index of a larger project would take too much of the server's memory."""
_PROJECT_MARKS = ("pyproject.toml", "setup.py")


class Extent(NamedTuple):
    """Where a file's project lies."""

    folder: str
    is_loose: bool = False
    """Nothing marks the folder as a project, so only its own files and its packages count."""


def extent_of(path: str, roots: Sequence[str]) -> Extent:
    """The file's repository, or else the outermost root that holds it, or else the nearest marked folder."""
    folder, home = os.path.dirname(path), os.path.expanduser("~")
    above = [each for each in ancestors(folder) if not is_inside(home, [each])]
    holders = [root for root in roots if is_inside(path, [root])]
    if not is_installed(path):
        holders += _first_with(above, (".git",)) or ([] if holders else _first_with(above, _PROJECT_MARKS))
    if not holders:
        return Extent(package_root(folder), is_loose=True)
    outermost = min(holders, key=len)
    return Extent(package_root(folder), is_loose=True) if is_inside(home, [outermost]) else Extent(outermost)


def _first_with(folders: Iterable[str], names: Sequence[str]) -> list[str]:
    marked = (each for each in folders if any(os.path.exists(os.path.join(each, name)) for name in names))
    return list(islice(marked, 1))


@dataclass(frozen=True)
class _Entry:
    stamp: tuple[int, ...]
    utf8: bytes
    """One emoji would make a string of a whole file four times as large."""


_entries: WeakValueDictionary[str, _Entry] = WeakValueDictionary()
"""Each of the server's threads has a catalogue, and they share the texts."""


class Catalogue:
    """What is saved on disk as of the last `refresh`. Unsaved buffers are laid over it at each question."""

    def __init__(self, extent: Extent) -> None:
        self.extent = extent
        self._code: dict[str, _Entry] = {}
        self._configs: dict[str, _Entry | None] = {}
        self._hits: dict[str, frozenset[str]] = {}
        self._index: WordIndex | None = None

    def refresh(self, configuration: Configuration) -> None:
        listed = walk(self.extent.folder, configuration, SUFFIXES + CONFIG_SUFFIXES, self.extent.is_loose)
        code: dict[str, _Entry] = {}
        self._configs = {}
        for path in listed:
            if not path.lower().endswith(CONFIG_SUFFIXES):
                code[path] = _entry(path)
            elif len(self._configs) < _MOST_CONFIGS:
                self._configs[path] = None
            if len(code) == _MOST_FILES:
                break
        if code != self._code:
            self._code, self._hits, self._index = code, {}, None

    def utf8(self, path: str, buffers: Mapping[str, Content]) -> bytes:
        if path in buffers:
            return _encoded(buffers[path])
        return (self._code.get(path) or _entry(path)).utf8

    def mentioning(self, word: str, buffers: Mapping[str, Content]) -> tuple[str, ...]:
        """The scripts and notebooks that hold the word, in order. Every one holds the empty word."""
        unsaved = (path for path, content in buffers.items() if self._holds(path) and word in joined(content))
        return tuple(sorted({*(self._saved_with(word) - buffers.keys()), *unsaved}))

    def configs_mentioning(self, word: str) -> tuple[str, ...]:
        for path in [path for path, entry in self._configs.items() if entry is None]:
            stamp = stamp_of(path)
            self._configs[path] = _entry(path) if stamp and stamp[0] <= _LARGEST_CONFIG else _Entry(stamp, b"")
        wanted, texts = _encoded(word), ((path, entry.utf8) for path, entry in self._configs.items() if entry)
        return tuple(sorted(path for path, text in texts if text and wanted in text))

    def _saved_with(self, word: str) -> frozenset[str]:
        if word not in self._hits:
            wanted = _encoded(word)
            if len(self._hits) == _SEARCHES_WORTH_AN_INDEX:
                texts = {path: entry.utf8 for path, entry in self._code.items()}
                self._index = WordIndex(texts) if sum(map(len, texts.values())) <= _MOST_INDEXED else None
            paths = self._index.candidates(wanted) if self._index else self._code
            self._hits[word] = frozenset(path for path in paths if self._code[path].utf8.find(wanted) >= 0)
        return self._hits[word]

    def _holds(self, path: str) -> bool:
        return path in self._code or (is_inside(path, [self.extent.folder]) and not os.path.exists(path))


def joined(content: Content) -> str:
    return content if isinstance(content, str) else "\n".join(content)


def stamp_of(path: str) -> tuple[int, ...]:
    """The file's size, and what else changes when it does. It is empty if there is no such file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _entry(path: str) -> _Entry:
    stamp, entry = stamp_of(path), _entries.get(path)
    if entry is None or entry.stamp != stamp:
        try:
            entry = _entries[path] = _Entry(stamp, _encoded(storage.load(path).content))
        except storage.FileError:
            entry = _Entry(stamp, b"")
    return entry


def _encoded(content: Content) -> bytes:
    return joined(content).encode(errors="surrogatepass")
