"""Who leads to a file: the programs that train with it, and the modules that import it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cache, partial
from itertools import islice, takewhile
from operator import attrgetter

from gradpath.index.summaries import summary_of
from gradpath.project import Project
from gradpath.project.imports import is_installed
from gradpath.source.storage import is_notebook

MOST_PROGRAMS = 16
MOST_IMPORTERS = 24
_MOST_RELAYS = 8


class Callers:
    """It holds for the files as they are when it is asked. Make a new one after a change."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._imported = cache(self._find_imported)
        self._direct_importers = cache(self._find_direct_importers)
        self._closure = cache(self._find_closure)
        self._summary = cache(partial(summary_of, project))
        self.programs_using = cache(self._find_programs)
        """The other files in which training starts, and that may run this one's code."""
        self._programs: dict[object, list[str]] = {}
        self._modules: dict[tuple[str, int, str], str | None] = {}

    def of(self, path: str) -> list[str]:
        """The other files whose check may find a cause in this one, the likeliest first."""
        if is_notebook(path) or is_installed(path):
            return []
        return list(dict.fromkeys([*self.programs_using(path), *self._importers(path)]))

    def _find_programs(self, path: str) -> list[str]:
        if is_notebook(path) or is_installed(path):
            return []
        names, is_script = self._summary(path).public, self._summary(path).is_script

        def rank(program: str) -> tuple[bool, float, int, str]:
            distance = self._closure(program).get(path, float("inf"))
            return not self._summary(program).uses_any(names), distance, -shared_length(path, program), program

        def uses_it(program: str) -> bool:
            closure = self._closure(program)
            if not (self._summary(program).is_script or is_notebook(program)):
                # A library's `__init__` imports all of it, though each trainer there uses little.
                return path in self._closure(program, False) or (path in closure and not rank(program)[0])
            return path in closure or (not is_script and any(self._summary(each).loads_by_name for each in closure))

        users = (
            each
            for each in self._programs_beside(path)
            if self._summary(path).defined and each != path and uses_it(each)
        )
        return sorted(users, key=rank)[:MOST_PROGRAMS]

    def _programs_beside(self, path: str) -> list[str]:
        extent = self._project.extent_of(path)
        if extent not in self._programs:
            self._programs[extent] = [each for each in self._project.search(path, "") if self._may_train(each)]
        return self._programs[extent]

    def _may_train(self, path: str) -> bool:
        summary = self._summary(path)
        if summary.trains:
            return True
        if not (summary.is_script or is_notebook(path)):
            trainers = filter(attrgetter("trains"), map(self._summary, self._imported(path) if summary.bases else ()))
            return any(not summary.bases.isdisjoint(each.defined) for each in trainers)
        return any(each.trains or each.loads_by_name for each in map(self._summary, self._closure(path)))

    def _importers(self, path: str) -> list[str]:
        """Those that import the file itself, or that use one of its names and import a module that passes it on."""
        names, direct = self._summary(path).public, self._direct_importers(path)
        found, relays = dict.fromkeys(_nearest_first(direct, path)), _packages_first(direct)
        for relay in islice(relays, _MOST_RELAYS):
            if len(found) > MOST_IMPORTERS:
                break
            further = _nearest_first(self._direct_importers(relay), path)
            users = [each for each in further[: 4 * MOST_IMPORTERS] if self._summary(each).uses_any(names)]
            found |= dict.fromkeys(users)
            relays += [each for each in further if each not in relays and (each in users or _is_package(each))]
        return [each for each in found if each != path][:MOST_IMPORTERS]

    def _find_direct_importers(self, path: str) -> list[str]:
        stem = os.path.basename(os.path.dirname(path) if _is_package(path) else path).removesuffix(".py")
        # Inside a package, `from . import name` does not spell the package's own.
        words = (stem, ". import ") if _is_package(path) else (stem,)
        mentioning = dict.fromkeys(each for word in words for each in self._project.search(path, word))
        return [each for each in mentioning if path in self._imported(each)]

    def _find_imported(self, path: str) -> tuple[str, ...]:
        found = (self._module(name, level, path) for name, level in self._summary(path).imports)
        return tuple(dict.fromkeys(each for each in found if each and each.endswith(".py")))

    def _module(self, name: str, level: int, importer: str) -> str | None:
        key = name, level, os.path.dirname(importer)  # Neighbours import much the same.
        if key not in self._modules:
            self._modules[key] = self._project.find_module(name, level, importer)
        return self._modules[key]

    def _find_closure(self, path: str, through_packages: bool = True) -> dict[str, int]:
        """All that the file imports, at any remove, with the number of imports on the way."""
        distances, queue = {path: 0}, [path]
        for importer in queue:
            is_followed = through_packages or importer == path or not _is_package(importer)
            for each in self._imported(importer) if is_followed else ():
                if each not in distances:
                    distances[each] = distances[importer] + 1
                    queue.append(each)
        return distances


def shared_length(path: str, other: str) -> int:
    """The number of folders that both lie in."""
    pairs = zip(path.split(os.sep)[:-1], other.split(os.sep)[:-1], strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _nearest_first(paths: Iterable[str], path: str) -> list[str]:
    return sorted(paths, key=lambda each: (-shared_length(path, each), each))


def _packages_first(paths: Iterable[str]) -> list[str]:
    return sorted(paths, key=lambda each: not _is_package(each))


def _is_package(path: str) -> bool:
    return path.endswith("__init__.py")
