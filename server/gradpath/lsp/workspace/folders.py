"""The workspace's folders, each with its own editor settings, interpreter and project."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from gradpath.project import Project
from gradpath.project.configuration import Configuration
from gradpath.project.environment import InterpreterError, find_interpreter
from gradpath.project.imports import is_inside
from gradpath.project.settings import KEYS, SettingsError, parse_settings

Options = Mapping[str, Any]
"""The editor's `gradpath` settings, as it sent them."""


@dataclass(frozen=True)
class Folder:
    path: str
    options: Options
    configuration: Configuration
    project: Project
    """The folder's project, for use on the analysis thread only."""

    @property
    def python(self) -> str | None:
        return self.project.environment.python


class Folders:
    def __init__(self, complain: Callable[[str], None]) -> None:
        self._complain = complain
        self._folders: dict[str | None, Folder] = {}

    def configure(self, options: Mapping[str | None, Options]) -> None:
        """Set the folders, by path, and read all settings afresh. An editor with no folder has the one key None."""
        self._folders = {root: self._folder(root, each) for root, each in options.items()}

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

    def _folder(self, root: str | None, options: Options) -> Folder:
        path = root or os.getcwd()
        fallback: dict[str, Any] = {}
        for key in KEYS:  # One by one, so that a wrong one leaves the others in force.
            try:
                if options.get(key) is not None:
                    fallback |= parse_settings({key: options[key]}, path, "The editor's settings")
            except SettingsError as error:
                self._complain(str(error))
        configuration = Configuration(fallback=fallback, on_error=lambda error: self._complain(str(error)))
        python, old = self._python(options), self._folders.get(root)
        project = old.project if old and old.python == python else Project([root] if root else [], python)
        return Folder(path, options, configuration, project)

    def _python(self, options: Options) -> str | None:
        choice = options.get("python")
        try:
            return find_interpreter(os.path.expanduser(choice) if choice and isinstance(choice, str) else None)
        except InterpreterError as error:
            self._complain(f"The editor's settings: `python`: {error}")
            return None
