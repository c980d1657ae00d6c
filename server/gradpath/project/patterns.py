"""Path patterns as `.gitignore` spells them."""

from __future__ import annotations

import os
from collections.abc import Iterable


class Patterns:
    def __init__(self, folder: str, lines: Iterable[str]) -> None:
        """Compile the lines. One that is no pattern raises `ValueError`."""
        from pathspec import GitIgnoreSpec  # Most runs need no pattern.

        self._prefix = os.path.join(folder, "")
        self._spec = GitIgnoreSpec.from_lines(line[1:] if line.startswith("./") else line for line in lines)

    def match(self, path: str, is_folder: bool = False) -> bool | None:
        """Returns whether the path matches: False if a `!` pattern has the last word, None if none applies."""
        if not path.startswith(self._prefix):
            return None
        return self._spec.check_file(path[len(self._prefix) :] + ("/" if is_folder else "")).include
