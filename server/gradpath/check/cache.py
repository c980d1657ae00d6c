"""Results kept between runs, each valid while all that it was computed from is the same.

Settings other than source roots are applied to results afterwards, so they need not be part of the key.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import sys
import time
from typing import Any

import gradpath
import gradpath_rules
from gradpath.check.checker import INTERNAL_ERROR, FileResult
from gradpath.check.loops import Loop
from gradpath.check.reports import Note, Place, Report
from gradpath.project import Dependencies, Project
from gradpath.project.cache_folder import cache_folder
from gradpath.source import SourceFile, storage
from gradpath.source.file import Content
from gradpath.source.skimming import Footprint
from gradpath_rules.diagnostic import Fix, Safety, Severity

_FORMAT = 3
_KEPT_SECONDS = 30 * 24 * 3600

Inputs = dict[str, Any]
"""A check's dependencies as plain data."""


def summarise(dependencies: Dependencies, project: Project) -> Inputs:
    return {
        "files": {path: _seen(source, dependencies.footprint_in(path)) for path, source in dependencies.files.items()},
        "imports": [[*question, answer] for question, answer in dependencies.imports.items()],
        "searches": [[*question, _digest(found)] for question, found in dependencies.searches.items()],
        "environment": project.environment.fingerprint if dependencies.uses_environment else None,
    }


def _seen(source: SourceFile | None, footprint: Footprint | None) -> list[Any]:
    """The file's digest and, if it was only skimmed, which parts were read and the digest of those."""
    if source is None:
        return [None]
    return [_digest(source.content), *((footprint, _digest(footprint.view_of(source))) if footprint else ())]


class ResultCache:
    """One file of JSON for each set of roots. Its fixes have titles but no rewrites."""

    def __init__(self, project: Project) -> None:
        self._project = project
        name = _digest(repr((project.roots, project.environment.python, sys.executable)))
        self._path = os.path.join(cache_folder(), "results", name)
        self._version = f"{_FORMAT} {gradpath.__version__} {sys.version} {_own_files()}"
        self._entries = self._load()
        self._changed = False
        self._digests: dict[str, str | None] = {}
        self._modules: dict[tuple[Any, ...], str | None] = {}

    def get(self, path: str) -> FileResult | None:
        entry = self._entries.get(path)
        if entry is None or not self._holds(entry["inputs"]):
            return None
        return FileResult(
            path,
            tuple(map(_report, entry["reports"])),
            tuple(entry["truncated"]),
            loops=tuple(_loop(*row) for row in entry["loops"]),
            cleared=tuple(Place(*place) for place in entry["cleared"]),
            trains=entry["trains"],
        )

    def put(self, result: FileResult, inputs: Inputs) -> None:
        # A failure may be passing, such as a lack of memory.
        if result.error is None and all(report.code != INTERNAL_ERROR for report in result.reports):
            self._entries[result.path] = {
                "inputs": inputs,
                "reports": [_row(report) for report in result.reports],
                "truncated": result.truncated,
                "loops": result.loops,
                "cleared": result.cleared,
                "trains": result.trains,
            }
            self._changed = True

    def save(self) -> None:
        """Write the cache.

        One that cannot be written costs only time. Of two that are written at once, one survives whole.
        """
        if not self._changed:
            return
        body = json.dumps({path: entry for path, entry in self._entries.items() if os.path.exists(path)})
        folder = os.path.dirname(self._path)
        with contextlib.suppress(OSError, storage.FileError):
            os.makedirs(folder, mode=0o700, exist_ok=True)
            storage.write_atomically(self._path, f"{_digest(self._version + body)}\n{body}".encode())
            for name in os.listdir(folder):
                other = os.path.join(folder, name)
                if len(name) == len(_digest("")) and os.stat(other).st_mtime < time.time() - _KEPT_SECONDS:
                    os.unlink(other)

    def _load(self) -> dict[str, Any]:
        with contextlib.suppress(OSError, ValueError, TypeError), open(self._path, encoding="ascii") as file:
            checksum, _, body = file.read().partition("\n")
            if checksum == _digest(self._version + body):
                return dict(json.loads(body))
        return {}

    def _holds(self, inputs: Inputs) -> bool:
        return (
            all(self._is_as_seen(path, seen) for path, seen in inputs["files"].items())
            and all(self._module(*question) == answer for *question, answer in inputs["imports"])
            and all(_digest(self._project.search(*question)) == found for *question, found in inputs["searches"])
            and (inputs["environment"] is None or inputs["environment"] == self._project.environment.fingerprint)
        )

    def _is_as_seen(self, path: str, seen: list[Any]) -> bool:
        digest, *skimmed = seen
        if self._digest_of(path) == digest:
            return True
        source = self._project.read(path) if skimmed else None
        if source is None or _digest(Footprint(*skimmed[0]).view_of(source)) != skimmed[1]:
            return False
        seen[0], self._changed = _digest(source.content), True  # The next check need not parse it again.
        return True

    def _digest_of(self, path: str) -> str | None:
        if path not in self._digests:
            try:
                self._digests[path] = _digest(storage.load(path).content)
            except storage.FileError:
                self._digests[path] = None
        return self._digests[path]

    def _module(self, *question: Any) -> str | None:
        if question not in self._modules:
            self._modules[question] = self._project.find_module(*question)
        return self._modules[question]


def _digest(content: Content) -> str:
    text = content if isinstance(content, str) else json.dumps(content)
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def _own_files() -> str:
    """A digest of gradpath's files.

    It tells apart two builds with one version number, such as a checkout before and after a change.
    """
    stamps = []
    for top in (*gradpath.__path__, *gradpath_rules.__path__):
        for folder, subfolders, names in os.walk(top):
            subfolders[:] = [name for name in subfolders if name != "__pycache__"]
            for name in names:
                with contextlib.suppress(OSError):
                    status = os.stat(os.path.join(folder, name))
                    stamps.append((name, status.st_mtime_ns, status.st_size))
    return _digest(repr(sorted(stamps)))


def _row(report: Report) -> list[Any]:
    fixes = [(fix.title, fix.safety.value) for fix in report.fixes]
    head = [report.code, report.name, report.severity.value, report.message]
    at_call = report.at_call and _row(report.at_call)
    tail = [report.is_moved, report.is_presumed, report.victims, report.repair]
    return [*head, report.place, report.related, fixes, at_call, *tail]


def _loop(place: list[Any], lost: list[Any] | None, block: list[Any]) -> Loop:
    return Loop(Place(*place), Note(Place(*lost[0]), lost[1]) if lost else None, Place(*block))


def _report(row: list[Any]) -> Report:
    code, name, severity, message, place, related, fixes, at_call, is_moved, is_presumed, victims, repair = row
    return Report(
        code,
        name,
        Severity(severity),
        message,
        Place(*place),
        tuple(Note(Place(*where), text) for where, text in related),
        tuple(Fix(title, Safety(safety), ()) for title, safety in fixes),
        at_call and _report(at_call),
        is_moved,
        is_presumed,
        tuple(victims),
        repair,
    )
