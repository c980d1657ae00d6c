"""Finding the files to check."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator

from gradpath.project.configuration import Configuration
from gradpath.project.imports import ancestors
from gradpath.project.patterns import Patterns

SUFFIXES = (".py", ".pyw", ".ipynb")
_SKIPPED_FOLDERS = frozenset({"__pycache__", "__pypackages__", "node_modules", "site-packages", "dist-packages"})
_ENVIRONMENT_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})


def discover(paths: Iterable[str], configuration: Configuration, on_error: Callable[[str, str], None]) -> list[str]:
    """The files under the paths, each once, in order. A path that is named is taken, whatever ignores it."""
    found: dict[str, str] = {}
    for path in paths:
        for file in walk(path, configuration, on_error=on_error) if os.path.isdir(path) else [path]:
            real = os.path.realpath(file)
            if real not in found or os.path.islink(found[real]):
                found[real] = file
    return sorted(found.values())


def walk(
    top: str,
    configuration: Configuration,
    suffixes: tuple[str, ...] = SUFFIXES,
    only_packages: bool = False,
    on_error: Callable[[str, str], None] = lambda path, reason: None,
) -> Iterator[str]:
    honours_exclude = not configuration.settings(top).excludes(top, is_folder=True)
    pending = [(top, _ignores_above(top))]
    while pending:
        folder, ignores = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as error:
            on_error(folder, error.strerror or str(error))
            continue
        is_foreign = not _ENVIRONMENT_MARKS.isdisjoint(entries) or (only_packages and "__init__.py" not in entries)
        if folder != top and is_foreign:
            continue
        if ".gitignore" in entries:
            ignores = _read_ignores(folder, ".gitignore") + ignores
        for name, entry in sorted(entries.items()):
            is_folder = entry.is_dir(follow_symlinks=False)
            wanted = name not in _SKIPPED_FOLDERS if is_folder else name.lower().endswith(suffixes)
            if not wanted or name.startswith(".") or _is_ignored(entry.path, is_folder, ignores):
                continue
            if honours_exclude and configuration.settings(entry.path).excludes(entry.path, is_folder):
                continue
            if is_folder:
                pending.append((entry.path, ignores))
            else:
                yield entry.path


def _ignores_above(top: str) -> list[Patterns]:
    """The repository's patterns that reach into `top`, nearest first. The list is empty if they ignore `top` itself."""
    ignores: list[Patterns] = []
    for folder in ancestors(top):
        if folder != top:
            ignores += _read_ignores(folder, ".gitignore")
        if os.path.exists(os.path.join(folder, ".git")):
            ignores += _read_ignores(folder, os.path.join(".git", "info", "exclude"))
            return [] if _is_ignored(top, True, ignores) else ignores
    return []


def _is_ignored(path: str, is_folder: bool, ignores: list[Patterns]) -> bool:
    verdicts = (patterns.match(path, is_folder) for patterns in ignores)
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _read_ignores(folder: str, name: str) -> list[Patterns]:
    try:
        with open(os.path.join(folder, name), encoding="utf-8-sig", errors="surrogateescape") as file:
            lines = [line for line in file.read().split("\n") if line.strip() and not line.startswith("#")]
    except OSError:
        return []
    try:
        return [Patterns(folder, lines)] if lines else []
    except ValueError:
        # git passes over a line that is no pattern.
        valid = []
        for line in reversed(lines):
            with contextlib.suppress(ValueError):
                valid.append(Patterns(folder, [line]))
        return valid
