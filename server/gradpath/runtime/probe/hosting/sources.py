"""Running the editor's unsaved text in place of the files on disk."""

from __future__ import annotations

import io
import linecache
import os
import tokenize
from importlib.machinery import SourceFileLoader
from typing import Any

from ..patches import Original, Patches


def serve_sources(sources: dict[str, str], patches: Patches) -> None:
    by_real_path = {os.path.realpath(path): text for path, text in sources.items()}
    names = {os.path.basename(path) for path in sources}

    def text_of(path: str) -> str | None:
        text = by_real_path.get(os.path.realpath(path)) if os.path.basename(path) in names else None
        if text is not None:
            _show_in_tracebacks(path, text)
        return text

    def get_code(original: Original, loader: SourceFileLoader, module: str) -> Any:
        text = text_of(path := loader.get_filename(module))
        return original(loader, module) if text is None else compile(text, path, "exec", dont_inherit=True)

    def open_code(original: Original, path: str) -> Any:
        """A spawned process reads the main script through this."""
        text = text_of(path)
        if text is None:
            return original(path)
        encoding, _ = tokenize.detect_encoding(io.BytesIO(text.encode("ascii", "replace")).readline)
        return io.BytesIO(text.encode(encoding))

    patches.wrap(SourceFileLoader, "get_code", get_code)
    patches.wrap(io, "open_code", open_code)
    for path, text in sources.items():
        _show_in_tracebacks(path, text)


def _show_in_tracebacks(path: str, text: str) -> None:
    """`linecache` never refreshes an entry from the disk if it has no time of change."""
    linecache.cache[path] = len(text), None, [f"{line}\n" for line in text.split("\n")], path


def is_unsaved(path: str, sources: dict[str, str]) -> bool:
    """The interpreter reads a script by itself, so a child that is started on one runs the saved text."""
    if (text := sources.get(os.path.abspath(path))) is None:
        return False
    with tokenize.open(path) as file:
        return file.read().split() != text.split()
