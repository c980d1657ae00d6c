"""SQLite works on a copy of the database. One that a statement attaches cannot be copied in time, and ends the run."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from ..patches import Original
from .backstop import Backstop
from .native import READ, UPDATE, Argument, redirect
from .redirection import Redirection

_DATABASE = Argument(0, "database")
_JOURNALS = ("-wal", "-journal")
_WAL_VERSION_OFFSET = 18
_OWN = ("main", "temp")
_WRITING = ("INSERT", "UPDATE", "DELETE", "ALTER_TABLE")  # A change of schema is also a write to its table.


class Databases:
    def __init__(self, redirection: Redirection, backstop: Backstop) -> None:
        self._redirection = redirection
        self._backstop = backstop

    def cover(self, sqlite: ModuleType) -> None:
        self._sqlite = sqlite
        self._backstop.listen("sqlite3.connect", self._check)
        for owner in (sqlite, sqlite.dbapi2):
            self._redirection.patches.wrap(owner, "connect", self._connect)

    def _connect(self, original: Original, *args: Any, **kwargs: Any) -> Any:
        given = _DATABASE.get(args, kwargs)
        if isinstance(given, (str, bytes, os.PathLike)):
            name = os.fsdecode(given)
            path, flags = file_of(name)
            flags = UPDATE if flags == READ and _uses_wal(path) else flags
            if path and (chosen := redirect(self._redirection, path, flags, _JOURNALS)) != path:
                is_uri = name.startswith("file:")
                args, kwargs = _DATABASE.replace(
                    f"{Path(chosen).as_uri()}?{urlsplit(name).query}" if is_uri else chosen, args, kwargs
                )
        connection = original(*args, **kwargs)
        connection.set_authorizer(self._authorizer())
        return connection

    def _check(self, database: Any) -> None:
        """Guards a `Connection` that is constructed directly."""
        path, flags = file_of(os.fsdecode(database))
        if flags != READ:
            self._backstop.protect(path)

    def _authorizer(self) -> Callable[..., int]:
        sqlite = self._sqlite
        attached: list[str] = []
        writing = {getattr(sqlite, f"SQLITE_{action}") for action in _WRITING}

        def authorize(action: int, first: str | None, _: object, database: str | None, __: object) -> int:
            if action == sqlite.SQLITE_ATTACH:
                # The name is None where the statement takes it as a parameter.
                exposed = (
                    "an attached SQLite database" if first is None else self._backstop.protected(file_of(first)[0])
                )
                attached.extend(filter(None, [exposed]))
            elif action in writing and (first if action == sqlite.SQLITE_ALTER_TABLE else database) not in _OWN:
                for name in attached:
                    self._backstop.halt_before(name)
            return 0

        return authorize


def file_of(name: str) -> tuple[str, int]:
    """The path that a database's name stands for, empty if it has none, and how it is opened."""
    if not name.startswith("file:"):
        return "" if name == ":memory:" else name, UPDATE
    parts = urlsplit(name)
    options, path = parse_qs(parts.query), unquote(parts.path)
    path = path.lstrip("/") if os.path.splitdrive(path.lstrip("/"))[0] else path
    if options.get("mode") == ["memory"] or path == ":memory:":
        return "", READ
    return path, READ if options.get("mode") == ["ro"] or "immutable" in options else UPDATE


def _uses_wal(path: str) -> bool:
    """Even a reader of such a database writes to the files beside it."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read(_WAL_VERSION_OFFSET + 1)[_WAL_VERSION_OFFSET:] == b"\2"
    return False
