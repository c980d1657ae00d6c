"""Calling a value what the user calls it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from gradpath_rules.flow.events import Optimizer
from gradpath_rules.flow.nodes import Node


def full_name(node: Node) -> str | None:
    if node.layer and node.name and not node.name.startswith(f"{node.layer.full_name}."):
        return f"{node.layer.full_name}.{node.name.removeprefix('self.')}"
    return node.name


def called(node: Node, otherwise: str) -> str:
    name = full_name(node)
    return f"`{name}`" if name else otherwise


def trainables(leaves: Sequence[Node], others: Iterable[Node] = ()) -> str:
    """The largest module that holds the first of the leaves and none of the others, or else that leaf."""
    first = leaves[0]
    shared = {layer for other in others for layer in (other.layer.lineage if other.layer else ())}
    lineage = first.layer.lineage if first.layer else []
    whole = [layer for layer in lineage if layer not in shared and layer.full_name != "self"]
    if not whole or (len(leaves) == 1 and first.operation == "Parameter"):
        return called(first, "a trainable tensor")
    return f"`{whole[-1].full_name}`"


def listing(names: Sequence[str]) -> str:
    """`a`, `a and b`, or `a and 2 more`."""
    return " and ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more"


def optimizer_name(optimizer: Optimizer) -> str:
    return f"`{optimizer.name}`" if optimizer.name else "the optimizer"


def sentence(text: str) -> str:
    return text[0].upper() + text[1:]
