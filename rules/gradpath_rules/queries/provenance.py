"""Where a gradient that arrives at one value goes from there, and where the graph behind it is cut."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Fact, Flow, Node, Origin
from gradpath_rules.queries.walks import ancestors, in_order, is_broken, is_open

_STARTS = (Origin.LEAF, Origin.INPUT, Origin.UNKNOWN)
_SPELT_OUT = (Cut.DETACH, Cut.NO_GRAD, Cut.REWRAP)
"""Cuts that show their operand to be a tensor."""


class Provenance(NamedTuple):
    reached: list[Node]
    """The leaves, inputs and unknown values that gradient passes to, in order of creation."""
    lost: dict[Node, list[Node]]
    """Those that are not reached, each under the earliest cut that ends a path to it."""


def provenance(value: Node) -> Provenance:
    live = ancestors([value], is_open)
    behind = in_order(ancestors([value], lambda edge: edge.flow is not Flow.SHAPE))
    starts = [node for node in behind if node.origin in _STARTS and node not in live]
    owed = {start: 1 << index for index, start in enumerate(starts)}
    lost, blamed = {}, 0
    for node in behind:
        mask = severed = 0
        for edge in node.edges:
            if edge.flow is not Flow.SHAPE:
                mask |= owed[edge.source]
                severed |= 0 if is_open(edge) else owed[edge.source]
        owed[node] = owed.get(node, 0) | mask
        severed &= ~blamed
        if severed and node.cut and node in live:
            blamed |= severed
            lost[node] = [start for index, start in enumerate(starts) if severed >> index & 1]
    return Provenance([node for node in behind if node.origin in _STARTS and node in live], lost)


def cuts(graph: FlowGraph) -> Iterator[Node]:
    """Every node that drops a tensor's graph or zeroes its gradient, on purpose or not."""
    for node in graph.nodes:
        sources = (edge.source for edge in node.edges if is_broken(edge))
        if node.cut and any(_loses_graph(source, node.cut) for source in sources):
            yield node


def _loses_graph(source: Node, cut: Cut) -> bool:
    """`n > 0` on an argument of unknown type is seldom about a tensor."""
    if source.requires_grad is Fact.MAY:
        return source.is_tensor or cut in _SPELT_OUT
    return source.requires_grad is Fact.MUST
