"""Whose gradients the program uses."""

from __future__ import annotations

from gradpath_rules.flow.events import Backward, Escape, GradRead, Step, ZeroGrad
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.escapes import escaped_nodes, exposes_optimizers
from gradpath_rules.queries.reach import UNKNOWN, Reach

EVERYTHING = -1
"""The mask with every bit set."""


def used_after(graph: FlowGraph, backward: Backward) -> int:
    """The leaves whose gradient from this call is stepped on, read or handed on before it is cleared."""
    reach = graph.ask(Reach)
    if backward.inputs or not backward.accumulates:
        return reach.mask(backward.inputs) or EVERYTHING
    used, cleared, is_consumed = 0, 0, False
    for event in graph.events:
        if event.time <= backward.time:
            continue
        if type(event) is Step:
            is_consumed = True
            used |= (reach.mask(event.optimizer.parameters) if event.optimizer.known else EVERYTHING) & ~cleared
        elif type(event) is GradRead:
            used |= reach.mask((event.tensor,)) & ~cleared
        elif type(event) is Escape:
            used |= (EVERYTHING if exposes_optimizers(event) else reach.mask(event.nodes)) & ~cleared
        elif type(event) is ZeroGrad and event.leaves and event.happens_whenever(backward):
            cleared |= reach.mask(event.leaves)
    if is_consumed and used:
        return used
    # With no step in sight, any trainable may be wanted, except the new leaves that cuts have started.
    return ~reach.started_by_cuts() | used


def fed_untraced(graph: FlowGraph) -> set[Node]:
    """The leaves of a run that got their first gradient in a step that was not traced."""
    return graph.measured.fed.difference(graph.norms)


def fed_out_of_sight(graph: FlowGraph) -> int:
    """The leaves that code out of sight may backpropagate into."""
    return graph.ask(Reach).fed_by(escaped_nodes(graph)) & ~UNKNOWN
