"""What an operator was given."""

from __future__ import annotations

from gradpath_rules.flow.nodes import Arithmetic, Node, Origin

_REARRANGING = ("permute", "transpose", "t", "getitem", "dropout")


def operand(node: Node, position: int) -> Node | None:
    """A number has no node, and neither has data that owes nothing to any tensor in sight."""
    return next((edge.source for edge in node.edges if edge.position == position), None)


def constant(node: Node, *slots: int | str) -> object:
    """The value of the first of these arguments that is known."""
    known = dict(node.constants)
    return next((known[slot] for slot in slots if slot in known), None)


def producer(node: Node) -> Node:
    """The operation that made the values, before any that only moved them about."""
    while node.edges and node.origin is Origin.COMPUTED:
        if not ((node.arithmetic is Arithmetic.SAME and node.operator != "neg") or node.operator in _REARRANGING):
            break
        node = node.edges[0].source
    return node
