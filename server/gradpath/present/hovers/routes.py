"""How a loss depends on a value, and every cut that stands in the way."""

from __future__ import annotations

from functools import cache, cached_property
from typing import NamedTuple

from gradpath_rules.flow.events import Unfreeze
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Flow, Node, Origin
from gradpath_rules.queries.gradient_states import losses, obstacles
from gradpath_rules.queries.walks import is_broken
from gradpath_rules.span import Span


class Route(NamedTuple):
    graph: FlowGraph
    cuts: tuple[Node, ...]
    """It is empty if some path is clear. Otherwise it has the cuts of all paths, led by the first on the best."""


class Routes:
    def __init__(self, graphs: list[FlowGraph]) -> None:
        self._all, self._graphs = graphs, [graph for graph in graphs if losses(graph)]
        self._obstacles, self._cuts_ahead = cache(obstacles), cache(_cuts_ahead)

    def of(self, node: Node) -> Route | None:
        """The node's way to a loss: one without a cut, if any graph has one."""
        routes = [self._route(graph, node) for graph in self._graphs if node in self._obstacles(graph)]
        if not routes and node.origin is Origin.MERGE:  # The program may go on with each choice by itself.
            routes = [route for edge in node.edges if (route := self.of(edge.source))]
        return min(routes, key=lambda route: bool(route.cuts), default=None)

    def is_unused(self, node: Node) -> bool:
        """Returns whether a node with no route is known to have none."""
        holders = [graph for graph in self._graphs if node in graph.nodes]
        return bool(holders) and all(graph.complete for graph in holders)

    def freeze_of(self, leaf: Node) -> Node | None:
        """The freeze that is never undone, if the leaf has one."""
        return self._freezes.get(leaf)

    @cached_property
    def _freezes(self) -> dict[Node, Node]:
        thawed = {leaf for graph in self._all for event in graph.all(Unfreeze) for leaf in event.leaves}
        frozen = (node for graph in self._all for node in graph.nodes if node.cut is Cut.FROZEN)
        return {node.leaf: node for node in frozen if node.leaf and node.leaf not in thawed}

    def _route(self, graph: FlowGraph, node: Node) -> Route:
        if (first := self._obstacles(graph)[node]) is None:
            return Route(graph, ())
        return Route(graph, (first, *sorted(self._cuts_ahead(graph)[node] - {first}, key=lambda cut: cut.time)))


def _cuts_ahead(graph: FlowGraph) -> dict[Node, frozenset[Node]]:
    """The cuts on any path from each node to a loss. One node stands for all those of one place."""
    ahead: dict[Node, frozenset[Node]] = dict.fromkeys(losses(graph), frozenset())
    by_place: dict[Span, Node] = {}
    for node in reversed(graph.nodes):
        if (onward := ahead.get(node)) is None:
            continue
        for edge in node.edges:
            if edge.flow is not Flow.SHAPE:
                own = {by_place.setdefault(node.cause or node.span, node)} if node.cut and is_broken(edge) else set()
                ahead[edge.source] = onward.union(own, ahead.get(edge.source, ()))
    return ahead
