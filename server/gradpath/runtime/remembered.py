"""What the user last gave for calling each function, and each script's arguments. It is kept outside their project."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import tempfile

from gradpath.project.cache_folder import cache_folder

_FORMAT = 1

SCRIPT = ""
"""In place of a function's name. The call is then the script's command-line arguments."""


def remembered_call(file: str, qualname: str) -> str | None:
    """A damaged entry, or one in another version's format, counts as none."""
    return _field(file, qualname, "call")


def remembered_failure(file: str, qualname: str) -> str | None:
    """What the remembered call raised, if it did so when it was last tried."""
    return _field(file, qualname, "failure")


def remember_call(file: str, qualname: str, call: str, failure: str | None = None) -> None:
    """An empty expression forgets the entry. Raises `OSError`."""
    path = _entry(file, qualname)
    if not call:
        with contextlib.suppress(FileNotFoundError):
            os.remove(path)
        return
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    entry = {"format": _FORMAT, "file": file, "qualname": qualname, "call": call}
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=os.path.dirname(path), delete=False) as stream:
        json.dump(entry | ({"failure": failure} if failure else {}), stream)
    os.replace(stream.name, path)


def _field(file: str, qualname: str, name: str) -> str | None:
    try:
        with open(_entry(file, qualname), encoding="utf-8") as stream:
            entry = json.load(stream)
    except (OSError, ValueError):
        return None
    value = entry.get(name) if isinstance(entry, dict) and entry.get("format") == _FORMAT else None
    return value if isinstance(value, str) else None


def _entry(file: str, qualname: str) -> str:
    key = hashlib.sha256(os.fsencode(f"{os.path.realpath(file)}::{qualname}")).hexdigest()[:32]
    return os.path.join(cache_folder(), "calls", f"{key}.json")
