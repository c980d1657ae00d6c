"""The order of backward, step and zero_grad."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from math import inf
from operator import attrgetter, neg

from gradpath_rules.flow.events import Backward, Escape, Event, Optimizer, Step, ZeroGrad
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.moment import Guard, compatible
from gradpath_rules.flow.nodes import Fact, Node
from gradpath_rules.queries.reach import UNKNOWN, Reach

_TIME = attrgetter("time")


def between(graph: FlowGraph, start: float, end: float, guard: Guard) -> list[Event]:
    """The events strictly between two times that can happen under this guard."""
    events = graph.events[bisect_right(graph.events, start, key=_TIME) : bisect_left(graph.events, end, key=_TIME)]
    contrary = frozenset(map(neg, guard))
    return [event for event in events if contrary.isdisjoint(event.moment.guard)]


def events_before(graph: FlowGraph, event: Event) -> list[Event]:
    return between(graph, 0, event.time, event.moment.guard)


def events_after(graph: FlowGraph, event: Event) -> list[Event]:
    return between(graph, event.time, inf, event.moment.guard)


def stepped_optimizers(graph: FlowGraph) -> list[Optimizer]:
    return list(dict.fromkeys(step.optimizer for step in graph.all(Step)))


def accumulations(graph: FlowGraph) -> list[Backward]:
    return [event for event in graph.all(Backward) if event.accumulates]


def repeats(graph: FlowGraph) -> Iterator[tuple[Backward, Backward]]:
    """Yields each backward call, with the same call in the next round of a loop."""
    latest: dict[object, Backward] = {}
    for backward in accumulations(graph):
        earlier = latest.get((backward.span, backward.moment.calls))
        now = backward.moment
        if earlier and now.next_round_of(earlier.moment) and compatible(earlier.moment.guard, now.guard):
            yield earlier, backward
        latest[backward.span, backward.moment.calls] = backward


def feeds(graph: FlowGraph, backward: Backward, optimizer: Optimizer) -> bool:
    reach = graph.ask(Reach)
    live = reach.live[backward.root]
    return bool(live & reach.mask(optimizer.parameters)) if optimizer.known and optimizer.parameters else bool(live)


def may_feed(graph: FlowGraph, backward: Backward, optimizer: Optimizer) -> bool:
    return feeds(graph, backward, optimizer) or bool(graph.ask(Reach).live[backward.root] & UNKNOWN)


def may_clear(event: Event, optimizer: Optimizer, fed: list[Node]) -> bool:
    """`fed` are the leaves that have gradients."""
    if type(event) is ZeroGrad:
        return (
            event.optimizer is optimizer
            or event.leaves is None
            or not optimizer.known
            or not event.leaves.isdisjoint(optimizer.parameters)
        )
    if type(event) is not Escape:
        return False
    holds_them = not set(event.nodes).isdisjoint(optimizer.parameters if optimizer.known else fed)
    return event.everything or optimizer in event.optimizers or holds_them


def surely_clears(event: Event, optimizer: Optimizer) -> bool:
    if type(event) is not ZeroGrad:
        return False
    held = optimizer.parameters
    is_covered = optimizer.known and event.leaves is not None and bool(held) and event.leaves.issuperset(held)
    return event.optimizer is optimizer or (is_covered and all(leaf.requires_grad is Fact.MUST for leaf in held))


def is_periodic(graph: FlowGraph, event: Event, given: Event) -> bool:
    """Returns whether it happens only once in so many times that the other does."""
    return any(abs(literal) in graph.periodic for literal in event.moment.guard - given.moment.guard)


def is_last_of_round(graph: FlowGraph, step: Step) -> bool:
    return not any(each.moment.rounds == step.moment.rounds and each.time > step.time for each in graph.all(Step))


def is_stepped_between(graph: FlowGraph, first: Event, second: Event) -> bool:
    return any(first.time < step.time < second.time for step in graph.all(Step))


def is_coincidence(graph: FlowGraph, node: Node) -> bool:
    """Returns whether it takes several undecided conditions that training does not, which may exclude each other."""
    guard, sinks = node.moment.guard, graph.all(Backward)
    return bool(sinks) and not graph.observed and all(len(guard - each.moment.guard) > 1 for each in sinks)
