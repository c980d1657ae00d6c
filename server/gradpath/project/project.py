"""The one door through which an analysis sees anything outside its own file."""

from __future__ import annotations

import os
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, NamedTuple

from gradpath.project import imports
from gradpath.project.catalogue import Catalogue, Extent, extent_of, stamp_of
from gradpath.project.configuration import Configuration
from gradpath.project.environment import Environment
from gradpath.project.imports import Folders
from gradpath.project.search_path import added_folders
from gradpath.source import SourceFile, storage
from gradpath.source.file import Content
from gradpath.source.skimming import Footprint, Readable, Skim

# In characters of code that stay in memory between checks. A tree takes about fifty bytes for each.
_KEPT_PARSED = 1_500_000
_KEPT_PARSED_IN_A_BATCH = 4_000_000
_KEPT_TEXT = 8_000_000
_TRIMS_A_BUDGET = 32
"""Trimming goes through every kept file, so it waits until this share of the budget is new."""

Import = tuple[str, int, str]
"""The arguments of `find_module`."""
Search = tuple[str, str, bool]
"""The arguments of `search`."""


@dataclass
class Dependencies:
    """The questions that one check asked of the project, and the answers that it got."""

    files: dict[str, SourceFile | None] = field(default_factory=dict)
    imports: dict[Import, str | None] = field(default_factory=dict)
    searches: dict[Search, tuple[str, ...]] = field(default_factory=dict)
    uses_environment: bool = False
    skims: dict[str, Skim] = field(default_factory=dict)
    """Those of the files that were read only in part."""
    search_paths: dict[str, tuple[Folders, Folders]] = field(default_factory=dict)
    """Where each importer looks. It is worked out once for all its imports."""

    def footprint_in(self, path: str) -> Footprint | None:
        return self.skims[path].footprint() if path in self.skims else None


class _Saved(NamedTuple):
    stamp: tuple[int, ...]
    content: Content


class Project:
    """The files that a check can read, by absolute path. One thread uses a project at a time."""

    def __init__(self, roots: Iterable[str | os.PathLike[str]], python: str | None = None) -> None:
        self._kept_parsed = _KEPT_PARSED
        self.roots = tuple(os.path.abspath(root) for root in roots)
        self.environment = Environment(python)
        self.configuration = Configuration(on_error=lambda *_: None)
        self.memo: dict[Any, Any] = {}
        """Room for the analysis's own caches.

        One that skips work must still `read` the files that the work rested on.
        """
        self._buffers: dict[str, Content] = {}
        self._saved: dict[str, _Saved] = {}
        self._sources: dict[str, SourceFile] = {}
        self._untrimmed = 0
        self._recording: Dependencies | None = None
        self._extents: dict[str, Extent] = {}
        self._catalogues: dict[Extent, Catalogue] = {}
        self._listed: set[Extent] = set()
        self._is_file: imports.Probe = os.path.isfile

    def prepare_for_batch(self) -> None:
        """Trade memory and freshness for speed, in a process that soon ends: a package's files import much the same."""
        self._kept_parsed, self._is_file = _KEPT_PARSED_IN_A_BATCH, cache(os.path.isfile)

    def set_buffers(self, buffers: dict[str, Content]) -> None:
        """The unsaved contents that stand in for files on disk."""
        self._buffers = buffers

    @contextmanager
    def supposing(self, contents: dict[str, Content]) -> Iterator[None]:
        """See these contents for a while, as if they had been typed."""
        buffers, self._buffers = self._buffers, {**self._buffers, **contents}
        try:
            yield
        finally:
            self._buffers = buffers

    def read(self, path: str) -> SourceFile | None:
        """The parsed file, or None if it cannot be read. It is the same object throughout one recording."""
        if self._recording:
            self._recording.skims.pop(path, None)
        return self._recorded(path)

    def skim(self, path: str) -> Readable | None:
        """Like `read`, but the result rests only on the parts of the file that it goes on to ask for."""
        used = self._recording
        if used is None or (path in used.files and path not in used.skims):
            return self._recorded(path)
        if path not in used.skims and (source := self._recorded(path)):
            used.skims[path] = Skim(source)
        return used.skims.get(path)

    def version_of(self, path: str) -> Content | None:
        """The file's content, only to be compared with another. A result does not rest on it."""
        self.skim(path)
        source = self._recorded(path)
        return source.content if source else None

    def content(self, path: str) -> Content | None:
        source = self.read(path)
        return source.content if source else None

    def load(self, path: str) -> SourceFile:
        """The parsed file. Unlike `read`, this raises `FileError` with the reason, and records nothing."""
        content, source = self._fetch(path), self._sources.pop(path, None)
        if source is None or source.content != content:
            source = SourceFile(path, content, source)
            self._untrimmed += len(source.text)
        self._sources[path] = source
        return source

    def find_module(self, name: str, level: int, importer: str) -> str | None:
        """The module's file, or a namespace package's folder, as `importer` would find it."""
        used = self._recording or Dependencies()
        if (name, level, importer) not in used.imports:
            if not level and importer not in used.search_paths:  # A relative import needs none.
                used.search_paths[importer] = self._search_path(importer)
            roots, added = used.search_paths.get(importer, ((), ()))
            found = imports.find_module(name, level, importer, roots, added, self._is_file)
            used.imports[name, level, importer] = found
        return used.imports[name, level, importer]

    def search(self, near: str, word: str, in_configs: bool = False) -> tuple[str, ...]:
        """The files of `near`'s project that hold the word: its code, or else its YAML and JSON."""
        catalogue = self._catalogue(near)
        found = catalogue.configs_mentioning(word) if in_configs else catalogue.mentioning(word, self._buffers)
        if self._recording:
            self._recording.searches[near, word, in_configs] = found
        return found

    def utf8_of(self, path: str) -> bytes:
        """The file's code as `search` sees it. Nothing is recorded."""
        return self._catalogue(path).utf8(path, self._buffers)

    def rescan(self) -> None:
        """Have the next search look at the disk again."""
        self._listed.clear()
        self._extents.clear()

    def extent_of(self, path: str) -> Extent:
        folder = os.path.dirname(path)
        if folder not in self._extents:
            self._extents[folder] = extent_of(path, self.roots)
        return self._extents[folder]

    def installed_ancestors(self, dotted: str) -> tuple[str, ...]:
        """All the base classes of an installed class, each named by the module that defines it."""
        if self._recording:
            self._recording.uses_environment = True
        return self.environment.ancestors(dotted)

    @contextmanager
    def recording(self) -> Iterator[Dependencies]:
        outer, used = self._recording, Dependencies()
        self._recording = used
        try:
            yield used
        finally:
            self._recording = outer
            if outer is None and self._untrimmed > self._kept_parsed // _TRIMS_A_BUDGET:
                self._untrimmed = 0
                _trim(self._sources, self._kept_parsed, used.files)
                _trim(self._saved, _KEPT_TEXT, used.files)

    def _search_path(self, importer: str) -> tuple[Folders, Folders]:
        """Returns the roots, and the folders that the importer adds to them."""
        extent = self.extent_of(importer)
        roots = self.configuration.settings(importer).source_roots + self.roots
        roots += () if extent.is_loose else (extent.folder,)
        return roots, added_folders(importer, self._peek(importer), extent.folder)

    def _recorded(self, path: str) -> SourceFile | None:
        files = self._recording.files if self._recording else {}
        if path not in files:
            try:
                files[path] = self.load(path)
            except storage.FileError:
                files[path] = None
        return files[path]

    def _catalogue(self, path: str) -> Catalogue:
        extent = self.extent_of(path)
        if extent not in self._listed:
            self._catalogues.setdefault(extent, Catalogue(extent)).refresh(self.configuration)
            self._listed.add(extent)
        return self._catalogues[extent]

    def _peek(self, path: str) -> Content:
        if self._recording and (source := self._recording.files.get(path)):
            return source.content
        try:
            return self._fetch(path) if path in self._buffers else _saved_content(path, stamp_of(path))
        except storage.FileError:
            return ""

    def _fetch(self, path: str) -> Content:
        if path in self._buffers:
            storage.refuse_if_too_large(self._buffers[path])
            return self._buffers[path]
        saved, stamp = self._saved.pop(path, None), stamp_of(path)
        if saved is None or saved.stamp != stamp:
            saved = _Saved(stamp, storage.load(path).content)
        self._saved[path] = saved
        return saved.content


@lru_cache(maxsize=64)
def _saved_content(path: str, stamp: tuple[int, ...]) -> Content:
    """Only a few are kept, since the search for callers looks at every file of a project."""
    return storage.load(path).content


def _trim(files: dict[str, SourceFile] | dict[str, _Saved], budget: int, in_use: Container[str]) -> None:
    """Forget the oldest parsed files, but none that the next keystroke will need again."""
    excess = sum(storage.code_length(file.content) for file in files.values()) - budget
    for path in list(files):
        if excess > 0 and path not in in_use:
            excess -= storage.code_length(files.pop(path).content)
