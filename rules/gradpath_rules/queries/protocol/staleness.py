"""Trainables that get a gradient, and that no optimizer holds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gradpath_rules.flow.events import Attach, Escape, Event, GradRead, ManualUpdate, Optimizer, Rebind, Step, Unfreeze
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.moment import compatible
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.causes import causes
from gradpath_rules.queries.protocol.displacement import displaced_leaves
from gradpath_rules.queries.reach import UNKNOWN, Reach, Through
from gradpath_rules.queries.steps import accumulations
from gradpath_rules.queries.walks import models_of


class Stale(NamedTuple):
    change: Attach | Rebind | Unfreeze
    optimizer: Optimizer


def unheld(graph: FlowGraph) -> int:
    """Nothing, unless all that could hold or update a parameter is in sight."""
    if not graph.has(Step) or not graph.complete or not all(optimizer.known for optimizer in graph.optimizers):
        return 0
    if any(event.optimizers for event in graph.all(Escape)):
        return 0
    reach = graph.ask(Reach)
    fed = reach.fed_by(backward.root for backward in accumulations(graph))
    used = [leaf for optimizer in graph.optimizers for leaf in optimizer.parameters]
    used += remade_on_demand(graph, used)
    used += [event.tensor for event in graph.all(GradRead)] + [event.leaf for event in graph.all(ManualUpdate)]
    return fed & ~reach.mask(used)


def remade_on_demand(graph: FlowGraph, held: list[Node]) -> list[Node]:
    """The leaves that are made only if a table lacks them, by code that has already made one that is held."""
    places = {leaf.span for leaf in held}
    again = (leaf for leaf in graph.ask(Reach).leaves(~UNKNOWN) if leaf.span in places) if graph.selections else ()
    return [leaf for leaf in again if any(abs(literal) in graph.selections for literal in leaf.moment.guard)]


def stale_optimizers(graph: FlowGraph) -> list[Stale]:
    if not graph.has(Rebind, Attach, Unfreeze) or not (loose := graph.ask(unheld)):
        return []
    found = (*_attached(graph, loose), *_rebound(graph, loose), *_unfrozen(graph, loose))
    last_at_place = {stale.change.span: stale for stale in found}
    return list(last_at_place.values())


def _stepped_after(graph: FlowGraph, change: Event) -> list[Optimizer]:
    if any(optimizer.time > change.time for optimizer in graph.optimizers):
        return []
    steps = (step for step in graph.all(Step) if step.optimizer.time < change.time < step.time)
    return [step.optimizer for step in steps if compatible(step.moment.guard, change.moment.guard)]


def _attached(graph: FlowGraph, loose: int) -> Iterator[Stale]:
    reach = graph.ask(Reach)
    for event in graph.all(Attach):
        if reach.mask(event.leaves) & loose and not any(leaf.cut for leaf in event.leaves):
            for optimizer in _stepped_after(graph, event):
                if event.owner.root in models_of(optimizer.parameters):
                    yield Stale(event, optimizer)


def _unfrozen(graph: FlowGraph, loose: int) -> Iterator[Stale]:
    """Parameters that were left out of the optimizer because they were frozen when it was built."""
    if len(graph.optimizers) != 1:
        return
    reach = graph.ask(Reach)
    for event in reversed(graph.all(Unfreeze)):
        layer = event.leaves[0].layer
        if layer and reach.mask(event.leaves) & loose:
            for optimizer in _stepped_after(graph, event):
                if layer.root in models_of(optimizer.parameters):
                    yield Stale(event, optimizer)


def _rebound(graph: FlowGraph, loose: int) -> Iterator[Stale]:
    reach = graph.ask(Reach)
    influence = reach.through(Through.ACCIDENT | Through.INTENT | Through.FREEZE)
    blamed = {cause.cut for found in graph.ask(causes).values() for cause in found}
    displacing = {each.change.span for each in graph.ask(displaced_leaves)}
    for event in (each for each in graph.all(Rebind) if each.span not in displacing):
        later = [each for each in accumulations(graph) if each.time > event.time]
        new, old = reach.mask(event.new), reach.mask(event.old)
        is_replaced = bool(new & loose) or not any(influence[each.root] & old for each in later)
        if any(reach.live[each.root] & loose for each in later) and is_replaced and blamed.isdisjoint(event.new):
            for optimizer in _stepped_after(graph, event):
                if not set(event.old).isdisjoint(optimizer.parameters):
                    yield Stale(event, optimizer)
