"""The background thread's project, with the whole results that still hold in it."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple, TypeVar, cast

from gradpath.check import FileResult, Report, check_file
from gradpath.index import Callers
from gradpath.lsp.workspace.projects import Scene
from gradpath.project import Dependencies, Project
from gradpath.project.baseline import Baseline
from gradpath.project.catalogue import CONFIG_SUFFIXES, stamp_of
from gradpath.project.configuration import Configuration
from gradpath.project.project import Import, Search
from gradpath.project.settings import Settings
from gradpath.source import storage
from gradpath.source.file import Content
from gradpath.source.skimming import Footprint

H = TypeVar("H", bound=Hashable)


class Finding(NamedTuple):
    finder: str
    """The file whose check found it."""
    report: Report
    is_quick: bool = True
    """The quick tier of the finder finds it too."""
    texts: Mapping[str, Content] = {}
    """The text of each file that its places and fixes lie in, as it was checked."""
    is_carried: bool = False
    """It comes from an earlier verdict, and awaits a caller's check."""


class _Seen(NamedTuple):
    path: str
    content: int | None
    footprint: Footprint | None = None
    view: int | None = None
    """The parts in the footprint, if the file was only skimmed."""


class _Inputs(NamedTuple):
    """What a result rests on. Hashes stand for texts, since a workspace may have thousands of results."""

    files: tuple[_Seen, ...]
    imports: tuple[tuple[Import, str | None], ...]
    searches: tuple[tuple[Search, int], ...]


class WholeResult(NamedTuple):
    result: FileResult
    findings: tuple[Finding, ...]
    inputs: _Inputs


class YieldingConfiguration(Configuration):
    """Another's settings. Listing a project asks for them at every file, and has no other point at which to wait."""

    def __init__(self, inner: Configuration, give_way: Callable[[], None]) -> None:
        super().__init__()
        self._inner, self._give_way = inner, give_way

    def settings(self, path: str) -> Settings:
        self._give_way()
        return self._inner.settings(path)

    def baseline(self, path: str) -> Baseline | None:
        return self._inner.baseline(path)


class BackgroundProject(Project):
    """A project that waits for urgent work wherever it may take long, and checks no file again without need."""

    def __init__(self, roots: tuple[str, ...], give_way: Callable[[], None]) -> None:
        super().__init__(roots)
        self.callers = Callers(self)
        self.reads_configs = False
        self.is_swept = False
        """Whether closed files show their findings too."""
        self._give_way = give_way
        self._results: dict[str, WholeResult] = {}
        self._layouts: dict[str, int] = {}
        """The layout of the disk under which each result's imports were last seen to hold."""
        self._saved_hashes: dict[str, tuple[tuple[int, ...], int | None]] = {}
        self._generation = self._layout = -1
        self._confirmed: set[str] = set()
        self._answers: dict[object, object] = {}
        self._callers_of: dict[str, list[str]] = {}

    def begin(self, scene: Scene, generation: int) -> None:
        """Start a job. What was confirmed in the same generation is not asked again."""
        self.configuration = YieldingConfiguration(scene.folder.configuration, self._give_way)
        self._layout, self.is_swept = scene.disk.layouts, scene.folder.is_checked_whole
        if generation != self._generation:
            self._generation, self._confirmed, self._answers = generation, set(), {}
            self.callers, self._callers_of = Callers(self), {}

    def search(self, near: str, word: str, in_configs: bool = False) -> tuple[str, ...]:
        self._give_way()
        return super().search(near, word, in_configs)

    def find_module(self, name: str, level: int, importer: str) -> str | None:
        self._give_way()
        return super().find_module(name, level, importer)

    def utf8_of(self, path: str) -> bytes:
        self._give_way()
        return super().utf8_of(path)

    def whole(self, path: str, cancelled: Callable[[], bool]) -> WholeResult:
        if path not in self._confirmed and not (path in self._results and self._holds(path)):
            self._results[path] = self._check(path, cancelled)
        self._confirmed.add(path)
        self._layouts[path] = self._layout
        return self._results[path]

    def callers_of(self, path: str) -> list[str]:
        if path not in self._callers_of:
            self._callers_of[path] = self.callers.of(path)
        return self._callers_of[path]

    def retain(self, paths: Container[str]) -> None:
        """Forget the results of all other files."""
        for path in [path for path in self._results if path not in paths]:
            del self._results[path], self._layouts[path]
            self._confirmed.discard(path)

    def _check(self, path: str, cancelled: Callable[[], bool]) -> WholeResult:
        result, used = check_file(path, self, cancelled, whole=True)
        # The quick tier has just run, so its units come from the cache.
        found = check_file(path, self, cancelled, whole=False)[0].reports if result.reports else ()
        quick = [report for report in found if not report.is_presumed]
        named = {each for report in result.reports for each in _paths_in(report)}
        texts = {each: source.content for each in named if (source := used.files.get(each))}
        findings = tuple(Finding(path, report, report in quick, texts) for report in result.reports)
        self.reads_configs |= any(in_configs for _, _, in_configs in used.searches)
        self.reads_configs |= any(each.lower().endswith(CONFIG_SUFFIXES) for each in used.files)
        return WholeResult(result, findings, self._inputs(path, used))

    def _inputs(self, path: str, used: Dependencies) -> _Inputs:
        files = [_seen(each, used) for each in used.files]
        if path not in used.files:  # It could not be checked.
            files.append(_Seen(path, self._hash_of(path)))
        return _Inputs(
            tuple(map(_shared, files)),
            tuple(map(_shared, used.imports.items())),
            tuple((question, hash(found)) for question, found in used.searches.items()),
        )

    def _holds(self, path: str) -> bool:
        files, imports, searches = self._results[path].inputs
        imports = () if self._layouts[path] == self._layout else imports
        return (
            all(map(self._is_as_seen, files))
            and all(self._once(question, self.find_module, *question) == known for question, known in imports)
            and all(
                self._once((self.extent_of(near), *rest), self._search_hash, near, *rest) == known
                for (near, *rest), known in searches
            )
        )

    def _is_as_seen(self, seen: _Seen) -> bool:
        path, content, footprint, view = seen
        if self._once(path, self._hash_of, path) == content:
            return True
        return footprint is not None and self._once((path, footprint), self._view_hash, path, footprint) == view

    def _view_hash(self, path: str, footprint: Footprint) -> int | None:
        with self.recording():
            source = self.read(path)
            return hash(footprint.view_of(source)) if source else None

    def _once(self, key: object, ask: Callable[..., object], *question: object) -> object:
        if key not in self._answers:
            self._answers[key] = ask(*question)
        return self._answers[key]

    def _search_hash(self, near: str, word: str, in_configs: bool) -> int:
        return hash(self.search(near, word, in_configs))

    def _hash_of(self, path: str) -> int | None:
        if path in self._buffers:
            return hash(self._buffers[path])
        stamp = stamp_of(path)
        if path not in self._saved_hashes or self._saved_hashes[path][0] != stamp:
            self._give_way()
            try:
                self._saved_hashes[path] = stamp, hash(storage.load(path).content)
            except storage.FileError:
                self._saved_hashes[path] = stamp, None
        return self._saved_hashes[path][1]


def _seen(path: str, used: Dependencies) -> _Seen:
    source, footprint = used.files[path], used.footprint_in(path)
    if source is None:
        return _Seen(path, None)
    return _Seen(path, hash(source.content), footprint, footprint and hash(footprint.view_of(source)))


def _paths_in(report: Report) -> Iterator[str]:
    for variant in report.variants:
        yield variant.place.path
        yield from (note.place.path for note in variant.related)
        yield from (rewrite.span.path for fix in variant.fixes for rewrite in fix.rewrites)


def _shared(value: H) -> H:
    """An equal value that is already held. The files of a package read and import much the same."""
    return cast("H", _first_equal(value))


@lru_cache(maxsize=20_000)
def _first_equal(value: Hashable) -> Hashable:
    return value
