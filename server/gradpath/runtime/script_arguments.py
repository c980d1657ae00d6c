"""The command line that the user last gave each script."""

from __future__ import annotations

import os
import shlex

from gradpath.runtime.remembered import SCRIPT, remember_call, remembered_call
from gradpath.runtime.request import RunError


class ScriptArguments:
    def __init__(self) -> None:
        self._unsaved: dict[str, str] = {}
        """Those that could not be written to the cache folder."""

    def line(self, path: str) -> str:
        return self._unsaved.get(path, remembered_call(path, SCRIPT) or "")

    def words(self, path: str) -> tuple[str, ...]:
        """Raises `RunError`. On Windows a backslash is part of a path, and only double quotes group."""
        lexer = shlex.shlex(line := self.line(path), posix=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        if os.name == "nt":
            lexer.escape, lexer.quotes = "", '"'
        try:
            return tuple(lexer)
        except ValueError as error:
            self.keep(path, line, str(error))
            raise RunError(f"its arguments cannot be read ({error})") from None

    def keep(self, path: str, line: str, failure: str | None = None) -> None:
        try:
            remember_call(path, SCRIPT, line, failure)
            self._unsaved.pop(path, None)
        except OSError:
            self._unsaved[path] = line
