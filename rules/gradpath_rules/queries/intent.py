"""Signs that a value or a model is not meant to learn."""

from __future__ import annotations

from gradpath_rules.flow.nodes import Layer, Node
from gradpath_rules.queries import words
from gradpath_rules.queries.naming import full_name


def is_aim(node: Node) -> bool:
    return node.name is not None and words.AIM.search(node.name) is not None


def may_be_fixed(leaf: Node) -> bool:
    layer = leaf.layer
    while layer and not layer.is_prepared:
        layer = layer.parent
    return layer is not None or _sounds_fixed(full_name(leaf) or "")


def is_set_aside(model: Layer) -> bool:
    name = f"{model.name}.{model.kind}"
    return model.is_prepared or _sounds_fixed(name) or bool(words.JUDGE.search(name))


def _sounds_fixed(name: str) -> bool:
    return bool(words.AIM.search(name) or words.PRETRAINED.search(name))
