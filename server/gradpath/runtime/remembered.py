"""The expression that the user last gave for calling each function. It is kept outside their project."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import tempfile

from gradpath.project.cache_folder import cache_folder

_FORMAT = 1


def remembered_call(file: str, qualname: str) -> str | None:
    """A damaged entry, or one in another version's format, counts as none."""
    try:
        with open(_entry(file, qualname), encoding="utf-8") as stream:
            entry = json.load(stream)
    except (OSError, ValueError):
        return None
    call = entry.get("call") if isinstance(entry, dict) and entry.get("format") == _FORMAT else None
    return call if isinstance(call, str) else None


def remember_call(file: str, qualname: str, call: str) -> None:
    """An empty expression forgets the entry. Raises `OSError`."""
    path = _entry(file, qualname)
    if not call:
        with contextlib.suppress(FileNotFoundError):
            os.remove(path)
        return
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=os.path.dirname(path), delete=False) as stream:
        json.dump({"format": _FORMAT, "file": file, "qualname": qualname, "call": call}, stream)
    os.replace(stream.name, path)


def _entry(file: str, qualname: str) -> str:
    key = hashlib.sha256(os.fsencode(f"{os.path.realpath(file)}::{qualname}")).hexdigest()[:32]
    return os.path.join(cache_folder(), "calls", f"{key}.json")
