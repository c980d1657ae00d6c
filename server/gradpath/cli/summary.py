"""The last lines of `gradpath check`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from gradpath.check.checker import INTERNAL_ERROR, SYNTAX_ERROR
from gradpath.check.reports import Report, display_path
from gradpath.cli.terminal import counted
from gradpath.present.terminal import printable
from gradpath_rules.diagnostic import Severity

_MOST_NAMED_FILES = 5


def summary(reports: Sequence[Report], files: int, fixed: int) -> Iterator[str]:
    if fixed:
        yield f"Fixed {counted(fixed, 'problem')}."
    counts = Counter(report.severity for report in reports)
    found = ", ".join(counted(counts[severity], severity.value) for severity in Severity if counts[severity])
    yield f"Checked {counted(files, 'file')}: {found or 'no problems'}{' left' if fixed else ''}."
    if names := _files_with(SYNTAX_ERROR, reports):
        yield f"Syntax errors in {names}; the rest was still checked."
    if names := _files_with(INTERNAL_ERROR, reports):
        yield f"gradpath failed on part of {names}; please report it."
    safe = sum(1 for report in reports if report.bulk_fix(unsafe=False))
    unsafe = sum(1 for report in reports if report.bulk_fix(unsafe=True)) - safe
    if safe:
        yield f"{safe:,} can be fixed with --fix."
    if unsafe:
        yield f"{unsafe:,} can be fixed with --fix --unsafe-fixes; preview with --diff --unsafe-fixes."


def _files_with(code: str, reports: Sequence[Report]) -> str:
    paths = list(dict.fromkeys(printable(display_path(r.place.path)) for r in reports if r.code == code))
    more = len(paths) - _MOST_NAMED_FILES
    return ", ".join(paths[:_MOST_NAMED_FILES]) + (f" and {counted(more, 'more file')}" if more > 0 else "")
