"""Choosing which modules get a box each, so that a model of any depth fits on a screen."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby

from gradpath_rules.flow.nodes import Layer, Node
from gradpath_rules.queries.gradient_states import Gradient

_MOST_GROUPS = 14
_MOST_GROUPS_FOR_A_FAULT = 24
"""A module whose parameters differ in state is opened further than one whose parameters all agree."""
_MOST_SIBLINGS = 6


@dataclass(eq=False)
class Group:
    layers: list[Layer]
    """One module, or a run of siblings."""
    leaves: list[Node]

    @property
    def can_open(self) -> bool:
        return any(leaf.layer is not self.layers[0] for leaf in self.leaves)

    @property
    def name(self) -> str:
        first, last = self.layers[0], self.layers[-1]
        if first is last:
            return first.full_name
        if first.parent and (first.name or "").isdigit() and (last.name or "").isdigit():
            return f"{first.parent.full_name}[{first.name}…{last.name}]"
        return f"{first.full_name} … {last.name or last.kind}"


def group_parameters(gradients: Mapping[Node, Gradient]) -> list[Group]:
    """The groups to draw: each whole model, opened into its modules for as long as there is room."""
    held: dict[Layer, list[Node]] = {}
    for leaf in gradients:
        layer = leaf.layer
        while layer:
            held.setdefault(layer, []).append(leaf)
            layer = layer.parent

    def states(leaves: list[Node]) -> set[object]:
        return {gradients[leaf].state for leaf in leaves}

    def siblings(layers: list[Layer]) -> list[Group]:
        if len(layers) <= _MOST_SIBLINGS:
            return [Group([layer], held[layer]) for layer in layers]
        runs = (list(run) for _, run in groupby(layers, key=lambda layer: states(held[layer])))
        return [Group(run, [leaf for layer in run for leaf in held[layer]]) for run in runs]

    def parts(group: Group) -> list[Group]:
        if len(group.layers) > 1:
            return [Group([layer], held[layer]) for layer in group.layers]
        own = [leaf for leaf in group.leaves if leaf.layer is group.layers[0]]
        children = siblings([layer for layer in held if layer.parent is group.layers[0]])
        return [Group(group.layers, own), *children] if own else children

    groups = siblings([layer for layer in held if layer.parent is None])
    # First wherever parameters differ in state. Then everywhere, a level at a time, so that equal blocks look equal.
    for least_states, room in ((2, _MOST_GROUPS_FOR_A_FAULT), (1, _MOST_GROUPS)):
        while chosen := {g for g in groups if g.can_open and len(states(g.leaves)) >= least_states}:
            opened = [part for group in groups for part in (parts(group) if group in chosen else [group])]
            if len(opened) > room:
                break
            groups = opened
    return groups
