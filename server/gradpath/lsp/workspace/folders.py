"""The workspace's folders, each with its own editor settings and interpreter."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from gradpath.lsp.workspace.mistakes import Mistakes
from gradpath.project.configuration import Configuration
from gradpath.project.environment import Environment, InterpreterError, find_interpreter
from gradpath.project.imports import is_inside, is_installed
from gradpath.project.settings import KEYS, SettingsError, parse_settings

Options = Mapping[str, Any]
"""The editor's `gradpath` settings, as it sent them."""

_MODE, _OPEN_FILES, _WORKSPACE = "diagnosticMode", "openFilesOnly", "workspace"
_EDITOR = "the editor's settings"


class Disk(NamedTuple):
    """How often the disk is known to have changed."""

    changes: int = 0
    layouts: int = 0
    """The changes after which an import may mean another file: files made or removed, and new settings."""


@dataclass(frozen=True)
class Folder:
    path: str
    options: Options
    configuration: Configuration
    roots: tuple[str, ...]
    """The folder's path, or nothing if the editor has no folder."""
    environment: Environment

    @property
    def python(self) -> str | None:
        return self.environment.python

    @property
    def is_checked_whole(self) -> bool:
        return bool(self.roots) and self.options.get(_MODE) == _WORKSPACE


class Folders:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn, self._mistakes = warn, Mistakes(warn)
        self._folders: dict[str | None, Folder] = {}
        self.disk = Disk()

    def __iter__(self) -> Iterator[Folder]:
        return iter(self._folders.values())

    def configure(self, options: Mapping[str | None, Options]) -> None:
        """Set the folders, by path, and read all settings afresh. An editor with no folder has the one key None."""
        self._mistakes = Mistakes(self._warn, self._mistakes)
        self._folders = {root: self._folder(root, each) for root, each in options.items()}
        self._mistakes.look_again(lambda path: self.of(path).configuration)
        self.note_change(of_layout=True)

    def note_change(self, *, of_layout: bool) -> None:
        """Have each thread list the disk again before its next search."""
        self.disk = Disk(self.disk.changes + 1, self.disk.layouts + of_layout)

    @property
    def options(self) -> dict[str | None, Options]:
        return {root: folder.options for root, folder in self._folders.items()}

    @property
    def first(self) -> Folder:
        return next(iter(self._folders.values()))

    def of(self, path: str) -> Folder:
        """The innermost folder that holds the file, or else the first."""
        holders = (folder for folder in self._folders.values() if is_inside(path, [folder.path]))
        return max(holders, key=lambda folder: len(folder.path), default=self.first)

    def shows(self, path: str) -> bool:
        """Returns whether the file gets diagnostics. A library is not the user's to repair."""
        return not is_installed(path) and not self.of(path).configuration.settings(path).excludes(path)

    def _folder(self, root: str | None, options: Options) -> Folder:
        path = root or os.getcwd()
        fallback: dict[str, Any] = {}
        for key in KEYS:  # One by one, so that a wrong one leaves the others in force.
            try:
                if options.get(key) is not None:
                    fallback |= parse_settings({key: options[key]}, path, _EDITOR)
            except SettingsError as error:
                self._mistakes.in_editor(key, error)
        if (mode := options.get(_MODE)) not in (None, _OPEN_FILES, _WORKSPACE):
            wrong = SettingsError(f"`{_MODE}` is `{_OPEN_FILES}` or `{_WORKSPACE}`, not `{mode}`")
            self._mistakes.in_editor(_MODE, wrong.at(_EDITOR))
        configuration = Configuration(fallback=fallback, on_error=self._mistakes.in_file)
        python, old = self._python(options), self._folders.get(root)
        environment = old.environment if old and old.python == python else Environment(python)
        return Folder(path, options, configuration, (root,) if root else (), environment)

    def _python(self, options: Options) -> str | None:
        choice = options.get("python")
        try:
            return find_interpreter(os.path.expanduser(choice) if choice and isinstance(choice, str) else None)
        except InterpreterError as error:
            self._mistakes.in_editor("python", SettingsError(str(error)).at(_EDITOR))
            return None
