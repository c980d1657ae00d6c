"""Optimised tensors whose place is taken by a copy that is computed from them."""

from __future__ import annotations

from typing import NamedTuple

from gradpath_rules.flow.events import Displace, Escape, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.moment import compatible
from gradpath_rules.flow.nodes import Node, Origin
from gradpath_rules.queries.protocol.rebinding import rebound_leaf
from gradpath_rules.queries.steps import accumulations
from gradpath_rules.queries.walks import ancestors, is_recorded


class Displaced(NamedTuple):
    change: Displace
    step: Step


def displaced_leaves(graph: FlowGraph) -> list[Displaced]:
    found = []
    for change in graph.all(Displace):
        if change.leaf not in ancestors((change.copy,)) or rebound_leaf(change.copy) or _is_used_again(graph, change):
            continue
        steps = [step for step in graph.all(Step) if _moves_leaf(graph, step, change)]
        if step := next((each for each in steps if _misses_update(graph, change, each)), None):
            found.append(Displaced(change, step))
    return found


def _is_used_again(graph: FlowGraph, change: Displace) -> bool:
    """Returns whether later code reaches the leaf by another name, or has put it back."""
    later = (node for node in graph.nodes if node.time > change.time)
    users = (node for node in later if any(edge.source is change.leaf for edge in node.edges))
    # Where only some rounds displace it, the others go on with the leaf under the same name.
    return any(not _joins(user, change) for user in users)


def _joins(user: Node, change: Displace) -> bool:
    return user.origin is Origin.MERGE and change.copy in ancestors((user,))


def _moves_leaf(graph: FlowGraph, step: Step, change: Displace) -> bool:
    if not compatible(step.moment.guard, change.moment.guard):
        return False
    if change.is_local and step.moment.calls[: len(change.moment.calls)] != change.moment.calls:
        return False
    if step.optimizer.known:
        return step.optimizer.time < change.time and change.leaf in step.optimizer.parameters
    if change.copy.operation == "Parameter" and any(step.optimizer in each.optimizers for each in graph.all(Escape)):
        return False  # It may have been put into the optimizer's group by hand.
    if any(each.run == made.run for each in step.moment.rounds[-1:] for made in change.leaf.moment.rounds):
        return False  # No optimizer holds a tensor that is made anew for each step.
    losses = (each.root for each in accumulations(graph) if each.time < step.time)
    return change.leaf in ancestors(losses, is_recorded)


def _misses_update(graph: FlowGraph, change: Displace, step: Step) -> bool:
    """Returns whether a loss that follows the step is computed from a copy that was made before it."""
    if change.outlasts_entry and change.leaf.name == change.name:
        is_as_often = step.moment.rounds == change.moment.rounds and change.happens_whenever(step)
        if step.time > graph.began and is_as_often:
            return True  # The method is called again.
    if step.time < change.time:
        return False
    later = ancestors(each.root for each in accumulations(graph) if each.time > step.time)
    if change.copy in later:
        return True
    # The last round that is followed has no successor. Its own copy shows that the name still holds the old one.
    repeats = (node for node in graph.nodes if node.time > step.time and node.span == change.copy.span)
    return any(change.copy in ancestors((node,)) for node in repeats) and change.copy in ancestors(
        each.root for each in accumulations(graph)
    )
