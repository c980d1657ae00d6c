"""Telling the user of the mistakes in their settings, once each time that one is made."""

from __future__ import annotations

import os
from collections.abc import Callable

from gradpath.project.configuration import SETTINGS_FILE, Configuration
from gradpath.project.settings import SettingsError


class Mistakes:
    """The mistakes of one reading of the settings. Those that the reading before also had are not told again."""

    def __init__(self, warn: Callable[[str], None], before: Mistakes | None = None) -> None:
        self._warn = warn
        self._messages: set[str] = set()
        self._files: set[str] = set()
        self._messages_before: set[str] = set(before._messages) if before else set()
        self._files_before: set[str] = set(before._files) if before else set()

    def in_editor(self, key: str, error: SettingsError) -> None:
        self._tell(f"{error}. The setting `gradpath.{key}` is ignored.")

    def in_file(self, path: str, error: SettingsError) -> None:
        """Any thread may call this."""
        self._files.add(path)
        is_table = os.path.basename(path) == SETTINGS_FILE
        result = "All of gradpath's settings there are ignored" if is_table else "The baseline is ignored"
        self._tell(f"{error}. {result} until this is repaired.")

    def look_again(self, configuration_of: Callable[[str], Configuration]) -> None:
        """Read the files that were wrong. They are otherwise read on demand, and would seem repaired until then."""
        for path in self._files_before:
            configuration_of(path).settings(path)
            configuration_of(path).baseline(path)

    def _tell(self, message: str) -> None:
        is_new = message not in self._messages and message not in self._messages_before
        self._messages.add(message)
        if is_new:
            self._warn(message)
