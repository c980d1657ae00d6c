"""The output formats of `gradpath check`. Each turns reports into text."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence

from gradpath.check import Report
from gradpath.present.formats import github, sarif, text

FORMATS: dict[str, Callable[[Sequence[Report]], str]] = {
    "full": text.full,
    "concise": text.concise,
    "json": lambda reports: json.dumps([report.as_json() for report in reports], indent=2) + "\n",
    "sarif": sarif.render,
    "github": github.render,
}
FOR_PEOPLE = ("full", "concise")
