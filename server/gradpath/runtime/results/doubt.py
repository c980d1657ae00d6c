"""Why a run proves nothing, and what to do about it."""

from __future__ import annotations

from gradpath.runtime.probe.records import Status
from gradpath.runtime.results.recording import Outcome


def doubt_about(outcome: Outcome, is_function: bool) -> str | None:
    """None if the run saw training, or the function that it was asked about needs none."""
    recordings, first = outcome.recordings, outcome.first
    if any(each.backwards for each in recordings) or (is_function and first.projected and not first.has_optimizer):
        return None
    if outcome.status is Status.RAISED:
        return None  # The failure is the finding.
    if outcome.status is Status.TIMEOUT:
        why = "the time ran out before the first backward call. Raise the timeout, or give the program less data"
    elif outcome.status is Status.STOPPED:
        why = "the run had to stop before the first backward call. Skip that part of the program, or run a function"
    elif any(each.failed_backwards for each in recordings):
        why = "every backward call raised, and the program caught the error. Let it through, to see the cause"
    elif is_function and not first.has_optimizer:
        why = "the function never calls backward, and leaves no tensor with a graph. Run the code that calls it"
    else:
        why = (
            "the program ended without calling backward. Give it the arguments that make it train, run the file that"
            " starts the training, or run one function"
        )
    return f"No training was seen: {why}."
