"""Gradients that are cleared before any step has used them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gradpath_rules.flow.events import Backward, Event, Optimizer, Step, ZeroGrad
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.escapes import is_handed_over, may_use_gradients
from gradpath_rules.queries.protocol.accumulation import takes_turns
from gradpath_rules.queries.reach import Reach
from gradpath_rules.queries.steps import (
    accumulations,
    between,
    events_after,
    events_before,
    feeds,
    is_periodic,
    may_feed,
    repeats,
    stepped_optimizers,
    surely_clears,
)


class EarlyClear(NamedTuple):
    backward: Backward
    clear: Event
    step: Step


class Unapplied(NamedTuple):
    backward: Backward
    clear: ZeroGrad
    optimizer: Optimizer


def emptied_steps(graph: FlowGraph) -> Iterator[EarlyClear]:
    """Steps whose gradients are all cleared after the last backward call."""
    return filter(None, (_emptied(graph, step) for step in graph.all(Step)))


def _precedes_its_backward(graph: FlowGraph, clear: Event, step: Step) -> bool:
    """A step at the top of a loop applies the round before. Only its first follows a clearing ahead of the loop."""
    rounds = step.moment.rounds
    if len(clear.moment.rounds) >= len(rounds):
        return False
    later = (each for each in accumulations(graph) if each.time > step.time)
    return any(each.moment.rounds[: len(rounds)] == rounds and feeds(graph, each, step.optimizer) for each in later)


def _emptied(graph: FlowGraph, step: Step) -> EarlyClear | None:
    clear, has_own_loss = None, False
    for event in reversed(events_before(graph, step)):
        is_used_by_another = clear and type(event) is Step and _may_overlap(event.optimizer, step.optimizer)
        if is_used_by_another or may_use_gradients(event):
            return None
        if type(event) is Backward and event.accumulates and may_feed(graph, event, step.optimizer):
            if has_own_loss and event.moment.rounds != step.moment.rounds:
                return None  # The calls are in order, and the optimizer holds the wrong parameters.
            return EarlyClear(event, clear, step) if clear and feeds(graph, event, step.optimizer) else None
        if clear is None and type(event) is Backward and not graph.ask(Reach).live[event.root]:
            return None  # The loss that is meant for this step was lost, or has a fault of its own.
        has_own_loss |= clear is None and type(event) is Backward
        if clear is None and surely_clears(event, step.optimizer) and event.happens_whenever(step):
            if _precedes_its_backward(graph, event, step):
                return None
            clear = event
    return None


def _may_overlap(first: Optimizer, second: Optimizer) -> bool:
    return not (first.known and second.known and set(first.parameters).isdisjoint(second.parameters))


def dropped_batches(graph: FlowGraph) -> Iterator[EarlyClear]:
    """Gradients that are cleared in every round, and stepped on in only some."""
    return filter(None, (_dropped(graph, first, second) for first, second in repeats(graph)))


def _dropped(graph: FlowGraph, first: Backward, second: Backward) -> EarlyClear | None:
    guard = first.moment.guard | second.moment.guard
    events = between(graph, first.time, second.time, guard)
    steps_every_round = any(type(each) is Step and not is_periodic(graph, each, first) for each in events)
    if steps_every_round or any(map(may_use_gradients, events)):
        return None
    step = next((each for each in events_after(graph, first) if type(each) is Step), None)
    if step is None or not feeds(graph, first, step.optimizer):
        return None
    if any(takes_turns(each, step) for each in graph.all(Step)):
        return None
    shares_outermost_round = step.moment.rounds[:1] == first.moment.rounds[:1]
    has_other_loss = any(
        each.span != first.span and first.time < each.time < step.time for each in accumulations(graph)
    )
    if has_other_loss or not shares_outermost_round:
        return None
    # One that is outside the loop of batches, as at the start of an epoch, drops only those that are left over.
    as_often = (each for each in events if len(each.moment.rounds) >= len(first.moment.rounds))
    clear = next(
        (each for each in as_often if surely_clears(each, step.optimizer) and each.moment.guard <= guard), None
    )
    return EarlyClear(first, clear, step) if clear else None


def unapplied_gradients(graph: FlowGraph) -> Iterator[Unapplied]:
    """Yields the gradients that a loop computes and clears, for an optimizer that never steps."""
    if not graph.complete or Step in graph.dormant:
        return
    stepped = stepped_optimizers(graph)
    for first, second in repeats(graph):
        events = between(graph, first.time, second.time, first.moment.guard)
        # A function that steps one optimizer may leave another to its caller.
        stepping = [event.optimizer for event in events if type(event) is Step]
        if (stepping and not graph.is_program) or any(map(may_use_gradients, events)):
            continue
        for clear in events:
            if type(clear) is not ZeroGrad or clear.optimizer is None or clear.optimizer in stepped:
                continue
            if any(_may_be_same(clear.optimizer, each) for each in stepping):
                continue
            if not is_handed_over(graph, clear.optimizer) and feeds(graph, first, clear.optimizer):
                yield Unapplied(first, clear, clear.optimizer)


def _may_be_same(one: Optimizer, other: Optimizer) -> bool:
    """One that is built out of sight may be any, and those of one loop are kept under keys that are easily lost."""
    if not (one.algorithm and other.algorithm):
        return True
    is_twin = one.moment.calls == other.moment.calls or one.parameters == other.parameters
    return one.span == other.span and is_twin
