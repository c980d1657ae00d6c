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


def by_module(leaves: Sequence[Node], others: Iterable[Node]) -> dict[str, list[Node]]:
    """Groups the leaves under the name of the largest module that holds none of the others."""
    shared = {layer for other in set(others).difference(leaves) if other.layer for layer in other.layer.lineage}
    groups: dict[str, list[Node]] = {}
    for leaf in leaves:
        lineage = leaf.layer.lineage if leaf.layer else []
        whole = [layer for layer in lineage if layer not in shared and layer.full_name != "self"]
        groups.setdefault(whole[-1].full_name if whole else full_name(leaf) or "", []).append(leaf)
    return groups


def modules_of(leaves: Sequence[Node], others: Iterable[Node]) -> tuple[str, ...]:
    return tuple(filter(None, by_module(leaves, others)))


def quoted(names: Sequence[str]) -> str:
    return listing([f"`{name}`" for name in names]) or "a trainable tensor"


def subject(names: Sequence[str], verb: str) -> str:
    """Begins a sentence: "`a` gets", or "`a` and `b` get"."""
    plural = {"is": "are", "does": "do"}.get(verb, verb.removesuffix("s"))
    return f"{sentence(quoted(names))} {plural if len(names) > 1 else verb}"


def listing(names: Sequence[str]) -> str:
    """`a`, `a and b`, or `a and 2 more`."""
    return " and ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more"


def optimizer_name(optimizer: Optimizer) -> str:
    return f"`{optimizer.name}`" if optimizer.name else "the optimizer"


def sentence(text: str) -> str:
    return text[0].upper() + text[1:]
