"""Which backward calls each step really applied. In a run, `.grad` itself shows it."""

from __future__ import annotations

import math
from bisect import bisect_left
from typing import NamedTuple

from gradpath_rules.flow.events import Backward, Event, GradAssigned, GradRead, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.reach import Reach
from gradpath_rules.queries.steps import accumulations, events_before, may_clear
from gradpath_rules.span import Span


class Ledger(NamedTuple):
    applied: dict[Step, dict[Backward, list[Node]]]
    """For each step, the calls whose gradients it used, oldest first, with the parameters that held them."""
    fed: dict[Backward, set[Node]]
    """The leaves to which each call gave a gradient that was finite and not zero."""


def ledger(graph: FlowGraph) -> Ledger:
    return _observed(graph) if graph.observed else _predicted(graph)


def _predicted(graph: FlowGraph) -> Ledger:
    """It lists only the calls that surely come before a step, with nothing between that may clear or use them."""
    if not graph.has(Step):
        return Ledger({}, {})
    reach = graph.ask(Reach)
    found = Ledger(
        {}, {each: set(reach.leaves(reach.live[each.root])) for each in accumulations(graph) if not each.inputs}
    )
    for step in graph.all(Step):
        held, used = step.optimizer.parameters, []
        for event in reversed(events_before(graph, step)):
            if may_clear(event, step.optimizer, held) or type(event) in (GradRead, GradAssigned):
                break
            if type(event) is Backward and event.happens_whenever(step):
                used.append((event, [leaf for leaf in held if leaf in found.fed.get(event, ())]))
        found.applied[step] = {backward: leaves for backward, leaves in reversed(used) if leaves}
    return found


def _observed(graph: FlowGraph) -> Ledger:
    measured, found = graph.measured, Ledger({}, {})
    pending: dict[Node, list[Backward]] = {}
    window = 0
    for event in graph.events:
        if window != (window := window_of(graph, event)):
            pending.clear()
        if type(event) is Backward and event.accumulates:
            fed = found.fed[event] = set()
            for leaf, norm, adds in measured.arrivals.get(event, ()):
                if not adds and event not in pending.get(leaf, ()):
                    pending[leaf] = []
                if norm is None or 0 < norm < math.inf:
                    pending.setdefault(leaf, []).append(event)
                    fed.add(leaf)
        elif type(event) is Step:
            used: dict[Backward, list[Node]] = {}
            for leaf in event.optimizer.parameters:
                if leaf in measured.lacking.get(event, ()):
                    pending[leaf] = []
                for backward in pending.get(leaf, ()):
                    used.setdefault(backward, []).append(leaf)
            found.applied[event] = dict(sorted(used.items(), key=lambda item: item[0].time))
    return found


def window_of(graph: FlowGraph, event: Event) -> int:
    """Two events are in one window if all that lies between them was traced."""
    return bisect_left(graph.measured.pauses, event.time)


def site_of(event: Event | Node) -> tuple[Span, tuple[Span, ...]]:
    return event.span, event.moment.calls
