"""Path patterns as `.gitignore` spells them."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterable
from typing import Any


class Patterns:
    def __init__(self, folder: str, lines: Iterable[str]) -> None:
        """Compile the lines. One that is no pattern raises `ValueError`, which names it."""
        from pathspec import GitIgnoreSpec  # Most runs need no pattern.

        self._prefix = os.path.join(folder, "")
        patterns: list[Any] = []
        for line in lines:
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")  # `re` has doubts about `[[` and `--`.
                    patterns += GitIgnoreSpec.from_lines([line[1:] if line.startswith("./") else line]).patterns
            except re.error as error:
                advice = "Brackets match one character; write `\\[` for a bracket itself"
                raise ValueError(f"`{line}` is not a pattern: {error.msg}. {advice}") from None
        self._spec = GitIgnoreSpec(patterns)

    def match(self, path: str, is_folder: bool = False) -> bool | None:
        """Returns whether the path matches: False if a `!` pattern has the last word, None if none applies."""
        if not path.startswith(self._prefix):
            return None
        return self._spec.check_file(path[len(self._prefix) :] + ("/" if is_folder else "")).include
