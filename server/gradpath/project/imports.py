"""Finding the file behind an import, without importing anything."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

# Packages often have a module of such a name, which their own absolute imports never mean.
_LIBRARIES = sys.stdlib_module_names | {"torch", "numpy"}
_INSTALL_FOLDERS = ("site-packages", "dist-packages")

Folders = tuple[str, ...]
Probe = Callable[[str], bool]


def find_module(name: str, level: int, importer: str, roots: Folders, added: Folders, is_file: Probe) -> str | None:
    """The module's file, or a namespace package's folder. `added` are the folders that code puts on `sys.path`."""
    parts = name.split(".") if name else []
    folder = os.path.dirname(importer)
    if level:
        for _ in range(level - 1):
            folder = os.path.dirname(folder)
        return _module_at(os.path.join(folder, *parts), is_file, may_be_file=bool(parts))
    if not parts or parts[0] in sys.builtin_module_names:
        return None
    namespace, others = None, () if parts[0] in _LIBRARIES else _search_path(folder, roots, added)
    for base in dict.fromkeys([package_root(folder, is_file), *others]):
        top = _module_at(os.path.join(base, parts[0]), is_file)
        if top is None or top == importer != os.path.join(base, parts[0], "__init__.py"):
            continue
        found = _module_at(os.path.join(base, *parts), is_file)
        if top.endswith(".py") or (found and found.endswith(".py")):
            return found
        namespace = namespace or found
    return None if parts[0] in _LIBRARIES else namespace


@lru_cache(maxsize=256)
def _search_path(folder: str, roots: Folders, added: Folders) -> Folders:
    """Where to look after the folder that holds the importer's package. It does not ask the disk, so it can be kept."""
    if installed := next((each for each in ancestors(folder) if os.path.basename(each) in _INSTALL_FOLDERS), None):
        return (installed,)
    sources = (each for root in roots for each in (root, os.path.join(root, "src")))
    # A file inside a package may still be run as a script, often from a folder above its own.
    above = (each for each in ancestors(folder) if is_inside(each, roots))
    return folder, *sources, *above, *added


def _module_at(stem: str, is_file: Probe, may_be_file: bool = True) -> str | None:
    if is_file(package := os.path.join(stem, "__init__.py")):
        return package
    if may_be_file and is_file(f"{stem}.py"):
        return f"{stem}.py"
    return stem if os.path.isdir(stem) else None


def package_root(folder: str, is_file: Probe = os.path.isfile) -> str:
    """The nearest folder, at or above this one, that is not a package."""
    return next((each for each in ancestors(folder) if not is_file(os.path.join(each, "__init__.py"))), folder)


def ancestors(folder: str) -> Iterator[str]:
    """The folder and those above it, nearest first."""
    while True:
        yield folder
        parent = os.path.dirname(folder)
        if parent == folder:
            return
        folder = parent


def is_inside(path: str, folders: Iterable[str]) -> bool:
    return any(path == folder or path.startswith(os.path.join(folder, "")) for folder in folders)


def is_installed(path: str) -> bool:
    return any(part in _INSTALL_FOLDERS for part in path.split(os.sep))
