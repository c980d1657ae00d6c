"""Saving fixed text, or showing it as a diff."""

from __future__ import annotations

import difflib
import os
from collections.abc import Iterator

from gradpath.check.fixing import Repair
from gradpath.check.reports import display_path
from gradpath.source import rewriting, storage
from gradpath.source.file import Content
from gradpath.source.lines import split_lines


def save(repair: Repair) -> dict[str, str]:
    """Write the fixed files. Returns why each of the others was left as it is."""
    refused: dict[str, str] = {}
    ready: dict[str, tuple[bytes, bytes]] = {}
    for path, content in sorted(repair.contents.items()):
        try:
            stored = storage.StoredFile.read(path)
            if stored.content != repair.originals[path]:
                raise storage.FileError(rewriting.CHANGED)
            rewriting.refuse_if_read_only(path)
            ready[path] = stored.encode(content), stored.data
        except storage.FileError as error:
            refused[path] = str(error)
    _refuse_tied(repair, refused)
    with storage.WRITING:  # An interruption waits for all the files.
        written = []
        for path in sorted(ready):
            try:
                if path not in refused:
                    rewriting.rewrite(path, *ready[path])
                    written.append(path)
            except storage.FileError as error:
                refused[path] = str(error)
                _refuse_tied(repair, refused)
        for path in filter(refused.__contains__, written):
            try:
                rewriting.rewrite(path, *reversed(ready[path]))
            except storage.FileError as error:
                refused[path] = f"it has its part of a fix of several files, which could not be undone: {error}"
    return refused


def _refuse_tied(repair: Repair, refused: dict[str, str]) -> None:
    """Half of a fix is worse than none."""
    while tied := {path for group in repair.linked if not group.isdisjoint(refused) for path in group} - refused.keys():
        refused |= dict.fromkeys(tied, "its fix also changes a file that was not fixed")


def diff(repair: Repair) -> str:
    return "".join(
        line
        for path, content in sorted(repair.contents.items())
        for line in _file_diff(display_path(path).replace(os.sep, "/"), repair.originals[path], content)
    )


def _file_diff(name: str, old: Content, new: Content) -> Iterator[str]:
    if isinstance(old, str) and isinstance(new, str):
        for line in difflib.unified_diff(split_lines(old), split_lines(new), name, name):
            yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
    else:
        for number, (before, after) in enumerate(zip(old, new, strict=True), 1):
            yield from _file_diff(f"{name}:cell {number}", f"{before}\n", f"{after}\n")
