"""Walking from a value back toward what it was made from."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import attrgetter

from gradpath_rules.flow.moment import Guard, compatible
from gradpath_rules.flow.nodes import Cut, Edge, Flow, Layer, Node, Origin

_OPEN = (Flow.GRADIENT, Flow.OPAQUE)
_RECORDED = (Flow.GRADIENT, Flow.ZERO)
_BROKEN = (Flow.CUT, Flow.ZERO)


def leaf_of(node: Node) -> Node | None:
    return node if node.origin is Origin.LEAF else node.leaf


def models_of(leaves: Iterable[Node]) -> set[Layer]:
    """The outermost modules that hold them."""
    return {leaf.layer.root for leaf in leaves if leaf.layer}


def ancestors(roots: Iterable[Node], follows: Callable[[Edge], bool] | None = None) -> set[Node]:
    """The roots count among their own ancestors."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        for edge in pending.pop().edges:
            if (source := edge.source) not in seen and (follows is None or follows(edge)):
                seen.add(source)
                pending.append(source)
    return seen


def in_order(nodes: Iterable[Node]) -> list[Node]:
    return sorted(nodes, key=attrgetter("time"))


def see_through(node: Node, is_transparent: Callable[[Node], bool]) -> Node:
    """The node behind a chain of transparent operations, each with a single source."""
    while len(node.edges) == 1 and is_transparent(node):
        node = node.edges[0].source
    return node


def is_open(edge: Edge) -> bool:
    """Returns whether gradient may pass along it."""
    return edge.flow in _OPEN


def is_broken(edge: Edge) -> bool:
    """Returns whether it passes the value on, and loses the gradient."""
    return edge.flow in _BROKEN


def is_recorded(edge: Edge) -> bool:
    """Returns whether autograd certainly walks it, if its source has a graph."""
    return edge.flow in _RECORDED and edge.source.requires_grad > 0


def surely_walked(root: Node, guard: Guard, follows: Callable[[Edge], bool] = is_recorded) -> set[Node]:
    """The nodes that backward from the root visits, whichever branches were taken under this guard."""
    order = in_order(ancestors((root,), follows))
    if not any(node.origin is Origin.MERGE or any(edge.guard for edge in node.edges) for node in order):
        return set(order)
    walked: dict[Node, int] = {}
    for index, node in enumerate(order):
        if node.origin is Origin.MERGE:
            options = [walked.get(edge.source, 0) for edge in node.edges if compatible(edge.guard, guard)]
            mask = options.pop() if options else 0
            for option in options:
                mask &= option
        else:
            mask = 0
            for edge in node.edges:
                if follows(edge) and compatible(edge.guard, guard):
                    mask |= walked.get(edge.source, 0)
        walked[node] = mask | 1 << index
    return {node for index, node in enumerate(order) if walked[root] >> index & 1}


def state_dict_of(node: Node) -> Node | None:
    """The call to `state_dict()` that the tensor was taken from."""
    while node.operation in ("item", "getitem", "values", "items") and len(node.edges) == 1:
        node = node.edges[0].source
    return node if node.cut is Cut.STATE_DICT else None
