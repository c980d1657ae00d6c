"""Reports as SARIF 2.1.0, which code-scanning services read."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gradpath import __version__
from gradpath.check.reports import Place, Report
from gradpath.present.formats.repository import path_in_repository, repository_root
from gradpath_rules.diagnostic import Severity

if TYPE_CHECKING:
    from gradpath_rules.rule import Rule

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.HINT: "note"}
_ROOT = "SRCROOT"


def render(reports: Sequence[Report]) -> str:
    from gradpath_rules.registry import all_rules

    indexes = {code: index for index, code in enumerate(all_rules())}
    rules = [_rule(rule) for rule in all_rules().values()]
    run = {
        "tool": {"driver": {"name": "gradpath", "version": __version__, "rules": rules}},
        "originalUriBaseIds": {_ROOT: {"uri": _uri(repository_root()).removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "newlineSequences": ["\r\n", "\r", "\n"],  # Python's. The default lacks a lone carriage return.
        "results": [_result(report, indexes[report.code]) for report in reports],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(rule: Rule) -> dict[str, Any]:
    harm = " ".join(rule.explanation.strip().partition("\n\n")[0].split())
    full = f"{rule.summary} {harm}" if harm.endswith(".") else rule.summary  # Not a table, or the words before one.
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": _doubled_braces(rule.summary)},
        "fullDescription": {"text": _doubled_braces(full)},
        "help": {"text": _doubled_braces(_plain(rule.page)), "markdown": _doubled_braces(rule.page)},
    }


def _plain(markdown: str) -> str:
    """The Markdown without headings' marks, fences and tables' rules.

    Backticks stay, as the quotes that they are in a message.
    """
    return re.sub(r"(?m)^(?:#+ |```\w*\n|\|[-|]+\n)", "", markdown)


def _result(report: Report, rule_index: int) -> dict[str, Any]:
    return {
        "ruleId": report.code,
        "ruleIndex": rule_index,
        "level": _LEVELS[report.severity],
        "message": _message(report.place, report.message),
        "locations": [_location(report.place)],
        "relatedLocations": [
            {"id": number, **_location(place), "message": _message(place, message)}
            for number, (place, message) in enumerate(report.related)
        ],
    }


def _message(place: Place, text: str) -> dict[str, str]:
    """A SARIF message, in which braces would make placeholders, and brackets might make a link.

    SARIF 2.1.0 defines escaped brackets only inside a link, so `layers[0]`, which cannot be one, stays as it is.
    """
    if "](" in text:
        text = re.sub(r"[\\\[\]]", r"\\\g<0>", text)
    prefix = f"Cell {place.cell}, line {place.line}: " if place.cell else ""
    return {"text": prefix + _doubled_braces(text)}


def _doubled_braces(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _location(place: Place) -> dict[str, Any]:
    path = path_in_repository(place.path)
    artifact = {"uri": _uri(path)} | ({} if os.path.isabs(path) else {"uriBaseId": _ROOT})
    region = {
        "startLine": place.line,
        "startColumn": place.column,
        "endLine": place.end_line,
        "endColumn": place.end_column,
    }
    # A cell's lines are not the lines of the notebook's JSON.
    return {"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": 1} if place.cell else region}}


def _uri(path: str) -> str:
    from pathlib import Path
    from urllib.parse import quote

    return Path(path).as_uri() if os.path.isabs(path) else quote(os.fsencode(path))
