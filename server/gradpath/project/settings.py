"""The settings that apply to one file, and checking what the user wrote."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from gradpath.project.patterns import Patterns
from gradpath_rules.diagnostic import Severity

Codes = tuple[str, ...]
"""Codes, or the beginnings of codes."""

_OFF = "off"


class SettingsError(Exception):
    """A wrong setting. The message names the key or value first, since an editor shows only its start."""

    def at(self, origin: str) -> SettingsError:
        return SettingsError(f"{self} (in {origin})")


@dataclass(frozen=True)
class RunDefaults:
    device: str | None = None
    steps: int | Literal["auto", "all"] | None = None
    timeout: float | None = None


@dataclass(frozen=True)
class Settings:
    select: Codes | None = None
    """The rules that are selected. None is every rule, with hints shown in the editor only."""
    ignore: Codes = ()
    severity: Mapping[str, Severity | None] = field(default_factory=dict)
    """None turns a rule off."""
    per_file_ignores: tuple[tuple[Patterns, Codes], ...] = ()
    exclude: Patterns | None = None
    source_roots: tuple[str, ...] = ()
    unsafe_fixes: bool = False
    run: RunDefaults = RunDefaults()

    def enables(self, code: str, path: str) -> bool:
        ignored = [
            *self.ignore,
            *(each for files, codes in self.per_file_ignores if files.match(path) for each in codes),
        ]
        is_selected = self.select is None or code.startswith(self.select)
        return is_selected and not code.startswith(tuple(ignored)) and self._severity(code, Severity.HINT) is not None

    def severity_of(self, code: str, default: Severity) -> Severity:
        return self._severity(code, default) or default

    def _severity(self, code: str, default: Severity) -> Severity | None:
        prefix = max((each for each in self.severity if code.startswith(each)), key=len, default=None)
        return default if prefix is None else self.severity[prefix]

    def excludes(self, path: str, is_folder: bool = False) -> bool:
        return bool(self.exclude and self.exclude.match(path, is_folder))


KEYS = tuple(each.name.replace("_", "-") for each in fields(Settings))


def parse_settings(table: Any, folder: str, origin: str) -> dict[str, Any]:
    """The fields of `Settings` that a table sets. Its paths are relative to `folder`; errors end with `origin`."""
    parsers: dict[str, Callable[[Any], Any]] = {
        "select": parse_codes,
        "ignore": parse_codes,
        "severity": lambda value: {_code(key): _severity(each) for key, each in _table(value).items()},
        "per-file-ignores": lambda value: tuple(
            (Patterns(folder, [pattern]), parse_codes(codes)) for pattern, codes in _table(value).items()
        ),
        "exclude": lambda value: Patterns(folder, _strings(value)),
        "source-roots": lambda value: tuple(os.path.normpath(os.path.join(folder, each)) for each in _strings(value)),
        "unsafe-fixes": _boolean,
        "run": lambda value: RunDefaults(**_fields(value, {"device": _device, "steps": _steps, "timeout": _seconds})),
    }
    try:
        return _fields(table, parsers)
    except SettingsError as error:
        raise error.at(origin) from None


def parse_codes(value: Any) -> Codes:
    return tuple(_code(each) for each in _strings(value))


def suggestion(wrong: str, right: Iterable[str]) -> str:
    """The end of an error message, naming the nearest right word."""
    import difflib

    def likeness(word: str) -> tuple[float, int]:
        one, other = wrong.lower(), word.lower()
        # Codes are so short that many tie, and then the characters that are in place decide.
        return difflib.SequenceMatcher(None, one, other).ratio(), sum(map(str.__eq__, one, other))

    return f"did you mean `{max(right, key=likeness)}`?"


def _fields(table: Any, parsers: Mapping[str, Callable[[Any], Any]]) -> dict[str, Any]:
    parsed = {}
    for key, value in _table(table).items():
        if key not in parsers:
            raise SettingsError(f"unknown key `{key}`; {suggestion(key, parsers)}")
        try:
            if value is not None:  # An editor sends null for a setting that is empty.
                parsed[key.replace("-", "_")] = parsers[key](value)
        except (SettingsError, ValueError) as error:
            raise SettingsError(f"`{key}`: {error}") from None
    return parsed


def _code(text: str) -> str:
    """A rule's code for its name; otherwise the code, or beginning of codes, as given."""
    from gradpath_rules.registry import all_rules  # Importing every rule is not worth it where no code is named.

    by_name = {rule.name: code for code, rule in all_rules().items()}
    code = by_name.get(text, "GP" if text.upper() == "ALL" else text.upper())
    if not code or not any(each.startswith(code) for each in all_rules()):
        raise SettingsError(f"unknown rule `{text}`; {suggestion(text, [*all_rules(), *by_name])}")
    return code


def _severity(value: Any) -> Severity | None:
    names = [*(severity.value for severity in Severity), _OFF]
    if value not in names:
        raise SettingsError(f"unknown severity `{value}`; {suggestion(str(value), names)}")
    return None if value == _OFF else Severity(value)


def _table(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise SettingsError(f"expected a table, not {value!r}")
    return value


def _strings(value: Any) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
        raise SettingsError(f"expected a list of strings, not {value!r}")
    return value


def _boolean(value: Any) -> bool:
    if not isinstance(value, bool):
        raise SettingsError(f"expected true or false, not {value!r}")
    return value


def _device(value: Any) -> str:
    if value not in ("auto", "cpu", "cuda", "mps") and not (str(value)[:5] == "cuda:" and str(value)[5:].isdigit()):
        raise SettingsError(f"expected auto, cpu, cuda, cuda:N or mps, not {value!r}")
    return str(value)


def _steps(value: Any) -> Any:
    if value not in ("auto", "all") and (type(value) is not int or value < 1):
        raise SettingsError(f"expected a whole number above 0, `auto` or `all`, not {value!r}")
    return value


def _seconds(value: Any) -> float:
    if type(value) not in (int, float) or not value > 0:
        raise SettingsError(f"expected a number of seconds above 0, not {value!r}")
    return float(value)
