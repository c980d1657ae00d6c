"""The last lines of `gradpath check`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse

from gradpath.check.checker import INTERNAL_ERROR, SYNTAX_ERROR, is_past_a_limit
from gradpath.check.loops import Loop
from gradpath.check.reports import Place, Report, display_path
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
    if names := _files_with(INTERNAL_ERROR, filter(is_past_a_limit, reports)):
        yield f"Part of {names} is past a limit, and was not checked."
    if names := _files_with(INTERNAL_ERROR, filterfalse(is_past_a_limit, reports)):
        yield f"gradpath failed on part of {names}; please report it."
    safe = sum(1 for report in reports if report.bulk_fix(unsafe=False))
    unsafe = sum(1 for report in reports if report.bulk_fix(unsafe=True)) - safe
    if safe:
        yield f"{safe:,} can be fixed with --fix."
    if unsafe:
        yield f"{unsafe:,} can be fixed with --fix --unsafe-fixes; preview with --diff --unsafe-fixes."


def coverage(loops: Sequence[Loop], verbose: bool) -> Iterator[str]:
    """Says how much of the training was followed, since no finding can be expected in the rest."""
    if not loops:
        yield "No training loop was found, so models and losses were judged on their own."
        return
    lost = [(loop.place, loop.lost) for loop in loops if loop.lost]
    yield f"Followed {len(loops) - len(lost):,} of {counted(len(loops), 'training loop')} down to the parameters."
    for place, (where, reason) in lost if verbose else ():
        yield f"  {_located(place)}: {reason} ({_located(where)})"
    if lost:
        yield "`gradpath run` sees what a check cannot follow." + (
            "" if verbose else " --verbose says where it was lost."
        )


def _located(place: Place) -> str:
    cell = f":cell {place.cell}" if place.cell else ""
    return f"{printable(display_path(place.path))}{cell}:{place.line}"


def _files_with(code: str, reports: Iterable[Report]) -> str:
    paths = list(dict.fromkeys(printable(display_path(r.place.path)) for r in reports if r.code == code))
    more = len(paths) - _MOST_NAMED_FILES
    return ", ".join(paths[:_MOST_NAMED_FILES]) + (f" and {counted(more, 'more file')}" if more > 0 else "")
