"""Steps that are taken in only some of the rounds that call backward."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from gradpath_rules.flow.events import Backward, Escape, Event, GradRead, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.moment import compatible
from gradpath_rules.queries.escapes import exposes_optimizers
from gradpath_rules.queries.steps import accumulations, feeds, may_feed, surely_clears
from gradpath_rules.queries.walks import leaf_of


class Batch(NamedTuple):
    """One round of a loop, or one call of a function, in which a step has a condition that backward lacks."""

    backward: Backward
    step: Step
    events: list[Event]
    """All that can happen in that round."""


def conditional_steps(graph: FlowGraph) -> list[Batch]:
    """Only the last round of each call counts, since a counter is still a known number in the first."""
    if not graph.has(Step):
        return []
    last = {(each.span, each.moment.calls): each for each in accumulations(graph)}
    return [batch for backward in last.values() if (batch := _batch(graph, backward))]


def _batch(graph: FlowGraph, backward: Backward) -> Batch | None:
    rounds, guard = backward.moment.rounds, backward.moment.guard
    inside = (each for each in graph.events if each.time > graph.began and each.moment.rounds[: len(rounds)] == rounds)
    events = [each for each in inside if compatible(each.moment.guard, guard)]
    steps = [each for each in events if type(each) is Step]
    later = (each for each in steps if each.time > backward.time and each.moment.rounds == rounds)
    step = next((each for each in later if feeds(graph, backward, each.optimizer)), None)
    if step is None or any(each.happens_whenever(backward) for each in steps):
        return None
    return Batch(backward, step, events)


def wasteful_clear(graph: FlowGraph, batch: Batch, is_occasional: Callable[[Event], bool]) -> Event | None:
    """The clearing that every round does, if the rounds without a step make no other use of their gradients."""
    backward, step, events = batch
    steps = [each for each in events if type(each) is Step]
    if not all(map(is_occasional, steps)) or any(takes_turns(each, step) for each in steps):
        return None
    if any(_adds_to(graph, each, backward, step) for each in events):
        return None
    clears = [each for each in events if surely_clears(each, step.optimizer) and each.happens_whenever(backward)]
    if not clears or any(backward.time < each.time < step.time for each in clears):
        return None
    clear = next((each for each in clears if each.time > step.time), clears[0])
    return None if any(_may_read(each) and not is_occasional(each) for each in _until(clear, batch)) else clear


def takes_turns(other: Step, step: Step) -> bool:
    """Returns whether another optimizer steps in the rounds in which this one does not."""
    return other.optimizer is not step.optimizer and not compatible(other.moment.guard, step.moment.guard)


def _adds_to(graph: FlowGraph, event: Event, backward: Backward, step: Step) -> bool:
    """Returns whether it is another loss for the same step, for whose sake the first may be computed."""
    is_between = type(event) is Backward and backward.time < event.time < step.time
    return is_between and type(event) is Backward and may_feed(graph, event, step.optimizer)


def _until(clear: Event, batch: Batch) -> Iterator[Event]:
    """Yields the events from backward to the clearing, which may be in the next round."""
    start = batch.backward.time
    for event in batch.events:
        if start < event.time < clear.time if start < clear.time else not clear.time <= event.time <= start:
            yield event


def _may_read(event: Event) -> bool:
    if type(event) is Escape:
        return exposes_optimizers(event) or any(map(leaf_of, event.nodes))
    return type(event) is GradRead
