"""The folders that a file puts on `sys.path`."""

from __future__ import annotations

import contextlib
import os
import re
from functools import lru_cache

from gradpath.project.catalogue import joined
from gradpath.project.imports import ancestors, is_inside
from gradpath.source import storage
from gradpath.source.file import Content
from gradpath.source.lexical import without_comments

_EDIT = re.compile(r"sys\.path(?:\.append|\.insert|\.extend|(?:\[[\d:]*\])? *\+?=)(.*(?:[,(\[]\s*\n.*)*)")
_PATH_MODULE = re.compile(r"\nimport (\w+paths?)\b")
_LITERAL = re.compile(r"""["']([^"'\n]+)["']""")
_NAME = re.compile(r"(?<![\w.\"'/])[A-Za-z_]\w*(?![\w(\"'])")


def added_folders(path: str, content: Content, project_folder: str) -> tuple[str, ...]:
    """Each edit names a folder below the file's own or below one above it, and the nearest that exists is meant."""
    found = []
    for parts in (*_edits(content), *_imported_edits(path, content)):
        bases = [each for each in ancestors(os.path.dirname(path)) if is_inside(each, [project_folder])]
        options = (os.path.normpath(os.path.join(base, *parts)) for base in bases or [os.path.dirname(path)])
        found += [each for each in options if os.path.isdir(each)][:1]
    return tuple(found)


def _imported_edits(path: str, content: Content) -> list[tuple[str, ...]]:
    """Those of a neighbour such as `_init_paths`, which is imported for nothing else."""
    found = []
    for name in _path_modules(content):
        with contextlib.suppress(storage.FileError):
            text = without_comments(joined(storage.load(os.path.join(os.path.dirname(path), f"{name}.py")).content))
            lines = text.splitlines() if "sys.path" in text else []
            found += [parts for line in lines if (parts := tuple(_LITERAL.findall(line)))]
    return found


@lru_cache(maxsize=64)
def _path_modules(content: Content) -> list[str]:
    return _PATH_MODULE.findall(f"\n{joined(content)}")


@lru_cache(maxsize=64)
def _edits(content: Content) -> tuple[tuple[str, ...], ...]:
    """The literal parts of each added path, with those of the variables that it is made from."""
    text = joined(content)
    if "sys.path" not in text:
        return ()
    text, found = without_comments(text), []
    for edit in _EDIT.findall(text):
        assigned = (re.search(rf"^\s*{name} *=(.*)", text, re.MULTILINE) for name in _NAME.findall(edit))
        written = "".join([*(each[1] for each in assigned if each), edit])
        found.append(tuple(part.lstrip("/") for part in _LITERAL.findall(written)))
    return tuple(found)
