"""Why a run proves nothing, and what to do about it."""

from __future__ import annotations

from collections.abc import Sequence

from gradpath.runtime.probe.records import Status
from gradpath.runtime.results.recording import Outcome
from gradpath.runtime.results.result import State, TensorResult


def missing_training(outcome: Outcome, is_function: bool) -> str | None:
    """Returns None if the run saw training, or the function that it was asked about needs none."""
    recordings, first = outcome.recordings, outcome.first
    if any(each.has_trained for each in recordings) or (is_function and first.projected and not first.has_optimizer):
        return None
    if outcome.status is Status.RAISED:
        return None  # The failure is the finding.
    if any(each.has_unwatched_backward for each in recordings):
        why = "the program calls backward on another thread, which is not watched. Train on the main thread"
    elif any(each.steps for each in recordings):
        why = "an optimizer stepped on gradients that no backward call gave, as from `torch.func`, which is not watched"
    elif outcome.status is Status.TIMEOUT:
        why = "the time ran out before the first backward call. Raise the timeout, or give the program less data"
    elif outcome.status is Status.STOPPED:
        why = "the run had to stop before the first backward call. Skip that part of the program, or run a function"
    elif any(each.failed_backwards for each in recordings):
        why = "every backward call raised, and the program caught the error. Let it through, to see the cause"
    elif outcome.watch:
        why = "the model's outputs have no graph" if is_function else "the block never called backward. Watch a step"
    elif is_function and not first.has_optimizer:
        why = "the function never calls backward, and leaves no graph to start from. Run the code that calls it"
    else:
        why = (
            "the program ended without calling backward. Give it the arguments that make it train, run the file that"
            " starts the training, or run one function"
        )
    return f"No training was seen: {why}."


def unfinished_training(outcome: Outcome, optimised: Sequence[TensorResult]) -> str | None:
    """`optimised` are the parameters that an optimizer holds. Returns None if the run has seen enough of them."""
    if outcome.status is Status.RAISED:
        return None
    if waiting := [each.name for each in optimised if each.state is State.NOT_REACHED]:
        advice = "Raise the timeout" if outcome.status is Status.TIMEOUT else "Raise the number of steps"
        return f"The run ended before the optimizer of `{waiting[0]}` had its turn. {advice}."
    if broken := [each.name for each in optimised if each.state is State.NONFINITE]:
        return f"The last gradient of `{broken[0]}` was NaN or infinite, so the run cannot show that it learns."
    unfrozen = [each for each in optimised if each.state is not State.FROZEN]
    if unfrozen and not any(each.state is State.GRADIENT or each.since for each in unfrozen):
        return "No parameter of an optimizer ever got a gradient other than zero, and no rule could say why."
    return None
