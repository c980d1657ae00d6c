"""Graphs that a run makes ever longer, and never frees."""

from __future__ import annotations

from bisect import bisect
from collections import Counter
from collections.abc import Iterator

from gradpath_rules.flow.events import Backward, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.protocol.ledger import site_of
from gradpath_rules.queries.structure import (
    backpropagated,
)
from gradpath_rules.queries.walks import ancestors, in_order, is_recorded

_LONG = 200
_FEWEST_STEPS = 3


def growing_chains(graph: FlowGraph) -> Iterator[Node]:
    """Yields the last node of each place that keeps extending its own earlier result, which no backward call needs."""
    walked, last_backward = graph.ask(backpropagated), max((each.time for each in graph.all(Backward)), default=None)
    if last_backward is None:
        return
    steps = [each.time for each in graph.all(Step)]
    # The longest chain of such nodes that ends at each, and how many steps it has lived through.
    chains: dict[Node, tuple[int, int]] = {}
    latest: dict[object, Node] = {}
    for node in graph.nodes:
        if node.requires_grad and node.edges and node not in walked:
            earlier = (edge.source for edge in node.edges if is_recorded(edge) and edge.source in chains)
            lived = (
                (chains[each][0] + 1, chains[each][1] + (bisect(steps, each.time) < bisect(steps, node.time)))
                for each in earlier
            )
            chains[node] = max(lived, default=(1, 0))
            latest[site_of(node)] = node
    repeats = Counter(map(site_of, chains))
    reported: set[Node] = set()
    for node in reversed(in_order(latest.values())):
        length, crossed = chains[node]
        is_total = crossed >= _FEWEST_STEPS - 1 and not walked.isdisjoint(
            ancestors([node], is_recorded) - graph.measured.weights.keys()
        )
        is_endless = graph.complete and not graph.measured.pauses and min(length, repeats[site_of(node)]) >= _LONG
        if (is_endless or (is_total and _feeds_itself(node))) and node not in reported:
            reported |= ancestors([node], is_recorded)
            yield node


def _feeds_itself(node: Node) -> bool:
    return any(each is not node and site_of(each) == site_of(node) for each in ancestors([node], is_recorded))
