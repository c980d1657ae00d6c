"""Choosing the nodes of a graph that are worth drawing."""

from __future__ import annotations

from collections.abc import Iterator

from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Flow, Node, Origin
from gradpath_rules.queries.gradient_states import losses


def sources(node: Node) -> Iterator[Node]:
    return (edge.source for edge in node.edges if edge.flow is not Flow.SHAPE)


def on_paths(graph: FlowGraph, focus: Node | None) -> list[Node]:
    """The nodes between something that could learn and a loss, or those on a path through the focus."""
    ends = {*losses(graph)}
    from_trainables = _downstream(graph, {node for node in graph.nodes if node.origin in (Origin.LEAF, Origin.INPUT)})
    if focus:
        onward = _downstream(graph, {focus.leaf or focus})
        kept = (onward & _upstream(graph, ends) or onward) | (from_trainables & _upstream(graph, {focus})) | {focus}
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
