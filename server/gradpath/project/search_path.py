"""The folders that a file puts on `sys.path`."""

from __future__ import annotations

import os
import re
from functools import lru_cache

from gradpath.project.catalogue import joined
from gradpath.project.imports import ancestors, is_inside
from gradpath.source.file import Content
from gradpath.source.lexical import without_comments

_EDIT = re.compile(r"sys\.path(?:\.append|\.insert|\.extend|(?:\[[\d:]*\])? *\+?=)(.*(?:[,(\[]\s*\n.*)*)")
_LITERAL = re.compile(r"""["']([^"'\n]+)["']""")
_NAME = re.compile(r"(?<![\w.\"'/])[A-Za-z_]\w*(?![\w(\"'])")


def added_folders(path: str, content: Content, project_folder: str) -> tuple[str, ...]:
    """Each edit names a folder below the file's own or below one above it, and the nearest that exists is meant."""
    bases = [each for each in ancestors(os.path.dirname(path)) if is_inside(each, [project_folder])]
    found = []
    for parts in _edits(content):
        options = (os.path.normpath(os.path.join(base, *parts)) for base in bases or [os.path.dirname(path)])
        found += [each for each in options if os.path.isdir(each)][:1]
    return tuple(found)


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
