"""Finding the settings and the baseline that govern each file."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from gradpath.project.baseline import BASELINE_FILE, Baseline
from gradpath.project.imports import ancestors
from gradpath.project.settings import Codes, Settings, SettingsError, parse_settings
from gradpath.source import storage

SETTINGS_FILE = "pyproject.toml"


class Configuration:
    """The settings and baselines of all files. It reads each file once: make a new one to see changes.

    The command line's `select` replaces a file's, and its `ignore` adds to a file's. `fallback` holds the editor's
    settings. With `on_error`, a wrong file is passed over, and its path and error go there; without, it raises.
    """

    def __init__(
        self,
        select: Codes | None = None,
        ignore: Codes = (),
        fallback: Mapping[str, Any] | None = None,
        on_error: Callable[[str, SettingsError], None] | None = None,
    ) -> None:
        self._select, self._ignore, self._fallback, self._on_error = select, ignore, fallback or {}, on_error
        self._settings: dict[str, Settings] = {}
        self._tables: dict[str, dict[str, Any] | None] = {}
        self._baselines: dict[str, Baseline | None] = {}

    def settings(self, path: str) -> Settings:
        """A file's settings, from the nearest `pyproject.toml` with a `[tool.gradpath]` table."""
        folder = os.path.dirname(path)
        if folder not in self._settings:
            tables = (table for table in map(self._table, ancestors(folder)) if table is not None)
            settings = Settings(**{**self._fallback, **next(tables, {})})
            if self._select is not None:
                # What the command line asks for by name is not ignored by a file.
                kept = tuple(code for code in settings.ignore if not self._asks_for(code))
                severity = {code: each for code, each in settings.severity.items() if each or not self._asks_for(code)}
                settings = replace(settings, select=self._select, ignore=kept, severity=severity)
            self._settings[folder] = replace(settings, ignore=settings.ignore + self._ignore)
        return self._settings[folder]

    def baseline(self, path: str) -> Baseline | None:
        """The nearest baseline file."""
        return next(filter(None, map(self._baseline, ancestors(os.path.dirname(path)))), None)

    def _asks_for(self, code: str) -> bool:
        return any(selected.startswith(code) for selected in self._select or ())

    def _table(self, folder: str) -> dict[str, Any] | None:
        if folder not in self._tables:
            self._tables[folder] = self._attempt(_read_table, os.path.join(folder, SETTINGS_FILE))
        return self._tables[folder]

    def _baseline(self, folder: str) -> Baseline | None:
        if folder not in self._baselines:
            self._baselines[folder] = self._attempt(Baseline.load, os.path.join(folder, BASELINE_FILE))
        return self._baselines[folder]

    def _attempt(self, read: Callable[[str], Any], path: str) -> Any:
        try:
            return read(path) if os.path.isfile(path) else None
        except SettingsError as error:
            if self._on_error is None:
                raise
            self._on_error(path, error)
            return None


def _read_table(path: str) -> dict[str, Any] | None:
    try:
        text = storage.load(path).text
        if "gradpath" not in text:
            return None  # Other tools' mistakes are not ours to report.
        if sys.version_info >= (3, 11):
            import tomllib
        else:
            import tomli as tomllib
        tools = tomllib.loads(text).get("tool")
    except (storage.FileError, ValueError) as error:
        raise SettingsError(str(error)).at(path) from error
    if not isinstance(tools, dict) or "gradpath" not in tools:
        return None
    return parse_settings(tools["gradpath"], os.path.dirname(path), f"[tool.gradpath] of {path}")
