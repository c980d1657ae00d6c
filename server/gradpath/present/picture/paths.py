"""Choosing the nodes of a graph that are worth drawing."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Flow, Node, Origin
from gradpath_rules.queries.gradient_states import losses


def sources(node: Node) -> Iterator[Node]:
    return (edge.source for edge in node.edges if edge.flow is not Flow.SHAPE)


def on_paths(graph: FlowGraph, focus: Collection[Node]) -> list[Node]:
    """The nodes between something that could learn and a loss, or those on a path through the focus."""
    ends = {*losses(graph)}
    from_trainables = _downstream(graph, {node for node in graph.nodes if node.origin in (Origin.LEAF, Origin.INPUT)})
    if focus:
        starts = {node.leaf or node for node in focus}
        onward = _downstream(graph, starts)
        kept = (onward & _upstream(graph, ends) or onward) | (from_trainables & _upstream(graph, {*focus})) | starts
        # The layers that these paths go through.
        weights = [source for node in kept for source in sources(node) if (source.leaf or source).layer]
        kept |= {*focus, *weights, *(each.leaf or each for each in weights)}
    else:
        kept = (from_trainables & _upstream(graph, ends)) | ends if ends else from_trainables
    return [node for node in graph.nodes if node in kept]


def _downstream(graph: FlowGraph, starts: set[Node]) -> set[Node]:
    found = set(starts)
    for node in graph.nodes:
        if not found.isdisjoint(sources(node)):
            found.add(node)
    return found


def _upstream(graph: FlowGraph, ends: set[Node]) -> set[Node]:
    found = set(ends)
    for node in reversed(graph.nodes):
        if node in found:
            found.update(sources(node))
    return found
