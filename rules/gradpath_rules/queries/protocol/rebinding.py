"""Hand-written updates that replace a leaf instead of changing it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gradpath_rules.flow.events import Backward, GradRead
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Arithmetic, Node, Origin
from gradpath_rules.queries.walks import ancestors
from gradpath_rules.span import Span

_DEEPEST_UPDATE = 4
"""How many operations may lie between `w.grad` and the change that is made from it."""


class Rebinding(NamedTuple):
    leaf: Node
    result: Node
    needed_at: Span


def harmful_rebindings(graph: FlowGraph) -> Iterator[Rebinding]:
    """Yields the rebindings whose result has its `.grad` read, or goes into a loss that has no graph."""
    if not graph.has(GradRead):
        return
    needs = [(read.tensor, read.span) for read in graph.all(GradRead) if not read.is_tested]
    for backward in graph.all(Backward):
        if not backward.root.requires_grad:
            needs += [(node, backward.span) for node in ancestors((backward.root,))]
    for result, needed_at in needs:
        if leaf := rebound_leaf(result):
            yield Rebinding(leaf, result, needed_at)


def rebound_leaf(node: Node) -> Node | None:
    """The leaf `w`, if the node is the result of `w = w - rate * w.grad`."""
    if node.name is None or node.arithmetic not in (Arithmetic.SUM, Arithmetic.DIFFERENCE) or len(node.edges) != 2:
        return None
    old, change = (edge.source for edge in node.edges)
    is_same_variable = old.origin is Origin.LEAF and old.name == node.name
    return old if is_same_variable and uses_gradient(change) else None


def uses_gradient(node: Node, depth: int = _DEEPEST_UPDATE) -> bool:
    if node.operation == "grad":
        return True
    return depth > 0 and any(uses_gradient(edge.source, depth - 1) for edge in node.edges)
