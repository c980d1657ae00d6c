"""Steps of one optimizer, where the gradients are those of another."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

from gradpath_rules.flow.events import (
    Backward,
    Optimizer,
    Step,
)
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.escapes import is_handed_over
from gradpath_rules.queries.protocol.ledger import ledger, site_of, window_of
from gradpath_rules.queries.steps import (
    may_feed,
    stepped_optimizers,
)


class Misdirection(NamedTuple):
    step: Step
    victims: list[Node]
    meant: Optimizer


def misdirected_steps(graph: FlowGraph) -> list[Misdirection]:
    """The steps that have nothing new of their own, each time that they follow gradients which no step applies."""
    if len(graph.optimizers) < 2 or not graph.shows_every_flow or Step in graph.dormant:
        return []
    applied, fed = graph.ask(ledger)
    stepped = {leaf for optimizer in stepped_optimizers(graph) for leaf in optimizer.parameters}
    stepped |= {leaf for sample in graph.measured.samples for leaf in sample.updates}
    idle = [each for each in graph.optimizers if not is_handed_over(graph, each)]
    used: set[tuple[Optimizer, Backward]] = set()
    suspects: dict[object, list[Misdirection]] = {}
    for earlier, step in pairwise(each for each in graph.events if type(each) in (Backward, Step)):
        if type(step) is not Step or not step.optimizer.known:
            continue
        own = {(step.optimizer, backward) for backward in applied[step]}
        if type(earlier) is Backward and (own & used if own else _is_beside(graph, earlier, step)):
            neglected = fed.get(earlier, set()) - stepped
            if meant := next((each for each in idle if neglected.intersection(each.parameters)), None):
                victims = [leaf for leaf in meant.parameters if leaf in neglected]
                suspects.setdefault(site_of(step), []).append(Misdirection(step, victims, meant))
        used |= own
    return [first for first, *again in suspects.values() if again]


def _is_beside(graph: FlowGraph, backward: Backward, step: Step) -> bool:
    """Returns whether the call is all that the step could have had, and gave it nothing."""
    is_sure = window_of(graph, backward) == window_of(graph, step) and backward.happens_whenever(step)
    return is_sure and not may_feed(graph, backward, step.optimizer)
