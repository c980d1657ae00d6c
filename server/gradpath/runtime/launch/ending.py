"""How a run ended, from what its processes said and left."""

from __future__ import annotations

import math
import os
import re
import signal
from collections.abc import Iterable, Iterator

from gradpath.check.reports import display_path
from gradpath.runtime.probe.files.scratch import Scratch
from gradpath.runtime.probe.records import Ended, Failure, Status
from gradpath.runtime.request import RunError
from gradpath.runtime.results.recording import Outcome, Recording

_MOST_NAMED_FILES = 3
_CHILD_DIED = re.compile(r"\bSIG[A-Z]+\b|exit ?code|exit status|terminated abruptly")
_LOST_PEER = re.compile(r"Connection (reset|closed) by peer|Broken pipe")


def check_start(recordings: list[Recording], python: str, exit_status: int | None, output: str) -> None:
    """Checks that the program began, and raises `RunError` if not."""
    for recording in recordings:
        if recording.refusal:
            raise RunError(recording.refusal)
    if not any(each.started or each.ended for each in recordings):
        last_words = output.strip().rpartition("\n")[2]
        if last_words.startswith(f"cannot run {python}"):
            raise RunError(last_words)
        how = _describe_exit(exit_status or 0)
        raise RunError(f"{python} {how} before the program could start{last_words and ': '}{last_words}")


def conclude(
    recordings: list[Recording], interruption: Status | None, exit_status: int | None, seconds: float
) -> Outcome:
    outcome = Outcome(Status.FINISHED, None, seconds, recordings, [])
    first = outcome.first
    notes = [note for each in recordings for note in each.notes]
    if first.ended is None and exit_status is not None:
        failure = Failure(f"the program {_describe_exit(exit_status)}", time=math.inf) if exit_status else None
        first.ended = Ended(Status.RAISED if failure else Status.FINISHED, seconds, failure=failure)
        if not any(each.trains for each in recordings if each is not first):
            notes.append("The process ended abruptly, so its last operations may be missing.")
    for each in (each for each in recordings if each.vanished_at and each.has_trained and not each.ended):
        who = "a process that trained" if each.rank is None else f"rank {each.rank}"
        # The program may also have ended it on purpose, as a Pool does.
        if first.failure and _CHILD_DIED.search(first.failure.message):
            failure = Failure(f"{who} was killed or crashed", time=each.vanished_at or 0)
            each.ended = Ended(Status.RAISED, seconds, failure=failure)
        else:
            notes.append(f"{who.capitalize()} ended abruptly, so its last operations may be missing.")
    endings = [each.ended for each in recordings if each.ended]
    outcome.notes = list(dict.fromkeys([*notes, *(each.reason for each in endings if each.reason)]))
    outcome.device = first.started and first.started.device
    outcome.seconds = first.ended.seconds if first.ended else seconds
    outcome.failed = _first_to_fail(recordings, first)
    statuses = {each.status for each in endings}
    if interruption is Status.CANCELLED or (interruption and not outcome.failed):
        outcome.status = interruption
    elif outcome.failed:
        outcome.status = Status.RAISED
    else:
        outcome.status = next((s for s in (Status.NEEDS_ARGUMENTS, Status.STOPPED) if s in statuses), Status.FINISHED)
    return outcome


def describe_files(scratch: Scratch) -> Iterator[str]:
    written = set(scratch.written())
    created = sorted(filter(os.path.lexists, scratch.created()))
    replaced = sorted(filter(os.path.lexists, written))
    if paths := [*replaced, *sorted({_outermost_new(path) for path in written.difference(replaced)})]:
        yield f"Writes to {_listed(paths)} went to a scratch folder."
    if removed := sorted(set(scratch.removed()) - written):
        yield f"The program moved or removed {_listed(removed)}, which only it could see."
    if created:
        yield f"The program really wrote {_listed(created)}."


def _first_to_fail(recordings: list[Recording], first: Recording) -> Recording | None:
    """A launcher fails because a rank did. A helper's failure does not count if the program got over it."""
    failed = {each: each.failure for each in recordings if each.failure and (each.trains or first.failure)}

    def order(each: Recording) -> tuple[bool, bool, float]:
        is_consequence = bool(_LOST_PEER.search(failed[each].message)) or (each is first and not each.trains)
        return is_consequence, not failed[each].sites, failed[each].time

    return min(failed, key=order, default=None)


def _outermost_new(path: str) -> str:
    folder = os.path.dirname(path)
    return path if os.path.lexists(folder) else _outermost_new(folder).rstrip(os.sep) + os.sep


def _listed(paths: Iterable[str]) -> str:
    shown = [display_path(path.rstrip(os.sep)) + (os.sep if path.endswith(os.sep) else "") for path in paths]
    more = len(shown) - _MOST_NAMED_FILES
    return ", ".join(shown[:_MOST_NAMED_FILES]) + (f" and {more} more" if more > 0 else "")


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    name = next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
    return f"was killed by {name}" + (", as when memory runs out" if name == "SIGKILL" else "")
