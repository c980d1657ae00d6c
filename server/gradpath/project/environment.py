"""The packages that are installed for the user's interpreter."""

from __future__ import annotations

import ast
import contextlib
import os
import sys
from functools import cached_property

_PRINT_PATH = b"import sys; print(ascii(sys.path))"
_START_UP_SECONDS = 20


class InterpreterError(Exception):
    pass


class Environment:
    def __init__(self, python: str | None) -> None:
        self.python = python
        self._ancestors: dict[str, tuple[str, ...]] = {}

    @cached_property
    def search_path(self) -> list[str]:
        """The interpreter's `sys.path`, or our own if none was chosen or it does not answer."""
        entries = sys.path
        if self.python:
            with contextlib.suppress(InterpreterError):
                entries = ask_search_path(self.python)
        return [entry for entry in entries if os.path.isabs(entry) and os.path.isdir(entry)]

    @cached_property
    def fingerprint(self) -> str:
        """A value that changes when a package is installed, upgraded or removed."""
        installed = (folder for folder in self.search_path if folder.endswith("-packages"))
        return ";".join(f"{folder}@{os.stat(folder).st_mtime_ns}" for folder in installed)

    def ancestors(self, dotted: str) -> tuple[str, ...]:
        if dotted not in self._ancestors:
            self._ancestors[dotted] = self._find_ancestors(dotted)
        return self._ancestors[dotted]

    def _find_ancestors(self, dotted: str) -> tuple[str, ...]:
        package, _, rest = dotted.partition(".")
        stems = (os.path.join(folder, package) for folder in self.search_path)
        if not rest or not any(os.path.isdir(stem) or os.path.isfile(f"{stem}.py") for stem in stems):
            return ()
        from gradpath.project.base_classes import find_ancestors  # jedi is slow to import.

        return find_ancestors(dotted, self.search_path)


def find_interpreter(choice: str | None) -> str | None:
    """The interpreter that a path, a command or an environment's folder means; by default, the active environment's."""
    folder = choice or os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    if folder and os.path.isdir(folder):
        inside = (os.path.join(folder, name) for name in ("bin/python", "Scripts/python.exe", "python.exe"))
        if found := next(filter(os.path.isfile, inside), None):
            return os.path.abspath(found)
    if choice is None:
        return None
    import shutil

    if not (found := shutil.which(choice)):
        raise InterpreterError(f"no Python interpreter at {choice}")
    return os.path.abspath(found)


def ask_search_path(python: str) -> list[str]:
    import subprocess

    try:
        # Not `-c`, for which Python 3.13 imports `linecache`, from the working folder if that has one.
        answer = subprocess.run(
            [python, "-E", "-"],
            input=_PRINT_PATH,
            capture_output=True,
            timeout=_START_UP_SECONDS,
            check=True,
        )
        return [str(entry) for entry in ast.literal_eval(answer.stdout.decode(errors="replace").splitlines()[-1])]
    except OSError as error:
        raise InterpreterError(f"cannot run {python}: {error.strerror}") from error
    except (subprocess.SubprocessError, ValueError, SyntaxError, IndexError, TypeError) as error:
        raise InterpreterError(f"{python} does not answer as a Python 3 interpreter") from error
