"""The project's classes and functions, by name, base, method and decorator.

A search of the text narrows each question to a few files, and their outlines answer it. Both go through the project,
which records them, so a cached result is dropped when an answer changes.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from gradpath.index.callers import shared_length
from gradpath.project import Project
from gradpath.source.skimming import Readable

_MOST_FILES = 40


class Definition(NamedTuple):
    source: Readable
    node: ast.ClassDef | ast.FunctionDef


class Index:
    """It answers for the project of one file. What lies nearest to that file comes first."""

    def __init__(self, project: Project, path: str) -> None:
        self._project, self._path = project, path

    def named(self, name: str) -> list[Definition]:
        found = (each for word in (f"class {name}", f"def {name}(") for each in self._definitions(word))
        return [each for each in found if each.node.name == name]

    def subclasses(self, name: str) -> list[Definition]:
        """The classes with a base that is written with this last name."""
        return [
            each
            for each in self._definitions(name)
            if isinstance(each.node, ast.ClassDef) and any(name in _names_in(base) for base in each.node.bases)
        ]

    def with_method(self, name: str) -> list[Definition]:
        return [
            each
            for each in self._definitions(f"def {name}(")
            if isinstance(each.node, ast.ClassDef) and any(getattr(m, "name", "") == name for m in each.node.body)
        ]

    def sources_mentioning(self, word: str) -> Iterator[Readable]:
        paths = (path for path in self._project.search(self._path, word) if path.endswith(".py"))
        return filter(None, map(self._project.skim, self._nearest(paths)[:_MOST_FILES]))

    def paths_mentioning(self, word: str) -> list[str]:
        return self._nearest(iter(self._project.search(self._path, word)))

    def configs_mentioning(self, word: str) -> list[str]:
        return self._nearest(iter(self._project.search(self._path, word, in_configs=True)))

    def _definitions(self, word: str) -> Iterator[Definition]:
        for source in self.sources_mentioning(word):
            for node in source.declarations.body:
                if isinstance(node, (ast.ClassDef, ast.FunctionDef)):
                    yield Definition(source, node)

    def _nearest(self, paths: Iterator[str]) -> list[str]:
        return sorted(paths, key=lambda each: -shared_length(self._path, each))


def _names_in(expression: ast.expr) -> set[str]:
    return {getattr(node, "id", None) or getattr(node, "attr", "") for node in ast.walk(expression)}
