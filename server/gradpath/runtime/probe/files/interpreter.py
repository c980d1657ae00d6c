"""What the interpreter itself does with files: temporary ones, imports, and starting other programs."""

from __future__ import annotations

import contextlib
import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from typing import Any

from ..patches import Original
from .native import READ, Argument, redirect
from .redirection import Redirection

_TEMPORARY = {"mkdtemp": 2, "mkstemp": 2, "mktemp": 2, "NamedTemporaryFile": 6, "TemporaryFile": 6}
"""The position of each function's `dir`."""


class InterpreterCalls:
    def __init__(self, redirection: Redirection) -> None:
        self._redirection = redirection
        self._scratch = redirection.view.scratch

    def install(self) -> None:
        patches = self._redirection.patches
        for name, position in _TEMPORARY.items():
            patches.wrap(tempfile, name, functools.partial(self._make_temporary, Argument(position, "dir")))
        patches.wrap(subprocess.Popen, "__init__", self._start_program)
        patches.wrap(SourceFileLoader, "set_data", self._write_bytecode)
        sys.meta_path.append(self)
        patches.callback(sys.meta_path.remove, self)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        """Finds a module that the program has written, once every other finder has failed."""
        with self._redirection.suspended():
            folders = [os.path.realpath(each) for each in path or sys.path if isinstance(each, str)]
            spec = PathFinder.find_spec(name, list(filter(os.path.isdir, map(self._scratch.upper, folders))))
        return spec if spec and spec.loader else None

    def _make_temporary(self, folder: Argument, original: Original, /, *args: Any, **kwargs: Any) -> Any:
        """A temporary file in the scratch folder is real for any code, and goes when the run ends."""
        if folder.get(args, kwargs) is None and not any(isinstance(each, bytes) for each in (*args, *kwargs.values())):
            args, kwargs = folder.replace(self._scratch.temporary, args, kwargs)
        return original(*args, **kwargs)

    def _start_program(self, original: Original, process: object, /, args: Any, *rest: Any, **kwargs: Any) -> None:
        """Another program sees the real disk, so it is told where the held files that it is given really lie."""
        folder = os.fsdecode(kwargs.get("cwd") or os.curdir)
        if isinstance(args, (list, tuple)) and args:
            # Python is guarded itself, once it has read its script.
            suffix = ".py" if os.path.basename(os.fsdecode(args[0])).startswith("python") else ""
            args = [self._located(each, folder) if os.fsdecode(each).endswith(suffix) else each for each in args]
        if kwargs.get("cwd"):
            kwargs["cwd"] = redirect(self._redirection, folder, READ)
        original(process, args, *rest, **kwargs)

    def _located(self, argument: Any, folder: str) -> Any:
        text = os.fsdecode(argument)
        if not (isinstance(argument, os.PathLike) or {os.sep, os.extsep} & set(text)):
            return argument
        with self._redirection.suspended(), contextlib.suppress(OSError, ValueError):
            entry = self._redirection.find(os.path.join(folder, text))
            is_new_in_held_folder = entry and not entry.is_exposed and os.sep in text
            if entry and (entry.is_held or is_new_in_held_folder):
                return self._scratch.upper(entry.path)
        return argument

    def _write_bytecode(self, original: Original, loader: object, path: str, *args: Any, **kwargs: Any) -> None:
        """An environment without bytecode would compile torch anew for each run. The project gets none."""
        with self._redirection.suspended():
            if not os.path.lexists(path) and self._redirection.overlay.caches.contain(os.path.realpath(path)):
                original(loader, path, *args, **kwargs)
