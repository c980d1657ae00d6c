"""Gradients that are still there when the next round adds to them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gradpath_rules.flow.events import Backward, Event, GradAssigned, ManualUpdate, Optimizer, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.escapes import is_handed_over
from gradpath_rules.queries.reach import Reach
from gradpath_rules.queries.steps import between, feeds, may_clear, repeats


class Pile(NamedTuple):
    backward: Backward
    update: Step | ManualUpdate
    is_only_backward: bool
    """No other call comes before this one's next round."""


def piles(graph: FlowGraph) -> Iterator[Pile]:
    if not graph.complete or graph.has(GradAssigned):
        return
    for first, second in repeats(graph):
        events = between(graph, first.time, second.time, first.moment.guard | second.moment.guard)
        for update in events:
            if isinstance(update, (Step, ManualUpdate)) and _piles_up(graph, first, second, update):
                yield Pile(first, update, not any(type(event) is Backward for event in events))


def _piles_up(graph: FlowGraph, first: Backward, second: Backward, update: Step | ManualUpdate) -> bool:
    """Whether the update after the second call still sees the gradients of the first."""
    again = next((each for each in _updates_like(graph, update) if each.time > second.time), None)
    optimizer = _optimizer_of(update)
    if again is None or not feeds(graph, first, optimizer) or is_handed_over(graph, optimizer, before=second.time):
        return False
    events = between(graph, first.time, again.time, first.moment.guard | second.moment.guard)
    reach = graph.ask(Reach)
    fed = reach.leaves(reach.live[first.root])
    return not any(may_clear(event, optimizer, fed) for event in events)


def _updates_like(graph: FlowGraph, update: Step | ManualUpdate) -> Iterator[Event]:
    if isinstance(update, Step):
        return (each for each in graph.all(Step) if each.optimizer is update.optimizer)
    return (each for each in graph.all(ManualUpdate) if each.leaf is update.leaf)


def _optimizer_of(update: Step | ManualUpdate) -> Optimizer:
    """An update by hand acts as an optimizer of its one leaf."""
    return update.optimizer if isinstance(update, Step) else Optimizer(update.span, time=0, groups=[[update.leaf]])
