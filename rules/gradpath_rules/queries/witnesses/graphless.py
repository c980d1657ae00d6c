"""Losses that have no graph, so that backward raises, or that are the start of a new one."""

from __future__ import annotations

from collections.abc import Iterator

from gradpath_rules.flow.events import Backward
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Fact, Node, Origin
from gradpath_rules.queries.reach import Reach
from gradpath_rules.queries.walks import see_through
from gradpath_rules.queries.witnesses.demand import EVERYTHING, used_after
from gradpath_rules.queries.witnesses.evidence import ALL_CUTS, ANY_OBSTACLE, Harm, Witness, explain
from gradpath_rules.queries.witnesses.terms import SAME_OR_REDUCED


def graphless_losses(graph: FlowGraph, reach: Reach) -> Iterator[Witness]:
    for backward in graph.all(Backward):
        root, witness = backward.root, None
        if root.requires_grad is Fact.NO:
            witness = _why_it_raises(graph, reach, backward)
        elif _is_fresh_leaf(root):
            witness = explain(reach, Harm.FRESH_LOSS, backward, root, EVERYTHING, ANY_OBSTACLE)
        if witness:
            yield witness


def _why_it_raises(graph: FlowGraph, reach: Reach, backward: Backward) -> Witness | None:
    """Returns what cuts off the trainables whose gradient is used, or else what cuts off any."""
    suspects = ANY_OBSTACLE if graph.shows_every_flow else ALL_CUTS
    for victims in (used_after(graph, backward), EVERYTHING):
        if witness := explain(reach, Harm.RAISES, backward, backward.root, victims, suspects):
            return witness
    return None


def _is_fresh_leaf(loss: Node) -> bool:
    node = see_through(loss, lambda each: each.arithmetic in SAME_OR_REDUCED)
    return node.origin is Origin.LEAF and node.cut is not None
