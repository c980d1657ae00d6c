"""Signs that a value or a model is not meant to learn."""

from __future__ import annotations

from gradpath_rules import guesses
from gradpath_rules.flow.nodes import Fact, Layer, Node
from gradpath_rules.queries.naming import full_name


def is_named_as_target(node: Node) -> bool:
    return node.name is not None and guesses.TARGET.search(node.name) is not None


def may_be_fixed(leaf: Node) -> bool:
    layer = leaf.layer
    while layer and not layer.is_prepared:
        layer = layer.parent
    return layer is not None or _sounds_fixed(full_name(leaf) or "")


def is_fresh(leaf: Node) -> bool:
    """Returns whether the leaf is a layer's weight that is known to start random, and so is of no use untrained."""
    return leaf.layer is not None and leaf.requires_grad is Fact.MUST and not may_be_fixed(leaf)


def is_set_aside(model: Layer) -> bool:
    name = f"{model.name}.{model.kind}"
    return model.is_prepared or _sounds_fixed(name) or bool(guesses.JUDGE.search(name))


def _sounds_fixed(name: str) -> bool:
    return bool(guesses.TARGET.search(name) or guesses.PRETRAINED.search(name))
