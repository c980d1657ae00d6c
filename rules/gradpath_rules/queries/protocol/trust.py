"""Calls that were not followed, and that must pass gradient on for the program to train at all."""

from __future__ import annotations

from collections.abc import Callable

from gradpath_rules.flow.events import Backward
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Edge, Flow, Node
from gradpath_rules.queries.intent import is_fresh
from gradpath_rules.queries.steps import stepped_optimizers
from gradpath_rules.queries.walks import ancestors, in_order, is_recorded
from gradpath_rules.span import Span

_Passage = tuple[Span, tuple[Span, ...], Span]
"""An unknown call, and the argument of it, as they are in every round."""


def recorded_or_needed(graph: FlowGraph) -> Callable[[Edge], bool] | None:
    """Returns a test for the edges that autograd walks unless a fresh layer starves, if any of them is opaque.

    An unknown call may detach what it is given. But if every way to a layer that is being trained goes through it, then
    either it does not, or that layer is never trained.
    """
    roots = [each.root for each in graph.all(Backward)]
    nodes = in_order(ancestors(roots, _may_be_recorded))
    # For each node, the passages that lie on all of its ways to a loss.
    unavoidable: dict[Node, frozenset[_Passage]] = dict.fromkeys(roots, frozenset())
    for node in reversed(nodes):
        for edge in filter(_may_be_recorded, node.edges):
            passed = unavoidable[node] | {_passage(node, edge)} if edge.flow is Flow.OPAQUE else unavoidable[node]
            if (known := unavoidable.setdefault(edge.source, passed)) is not passed:
                unavoidable[edge.source] = known & passed
    trained = (leaf for optimizer in stepped_optimizers(graph) for leaf in optimizer.parameters if is_fresh(leaf))
    needed = {passage for leaf in trained for passage in unavoidable.get(leaf, ())}
    if not needed:
        return None
    # Equal edges may belong to different nodes.
    trusted = {id(edge) for node in nodes for edge in node.edges if _passage(node, edge) in needed}
    return lambda edge: is_recorded(edge) or (id(edge) in trusted and _may_be_recorded(edge))


def _may_be_recorded(edge: Edge) -> bool:
    return is_recorded(edge) or (edge.flow is Flow.OPAQUE and bool(edge.source.requires_grad))


def _passage(node: Node, edge: Edge) -> _Passage:
    return node.span, node.moment.calls, edge.source.span
