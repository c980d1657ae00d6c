"""Nesting parts in their modules, folding repeated blocks into one, and choosing what starts open."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable
from itertools import groupby

from gradpath.present.picture.parts import Kind, Part
from gradpath_rules.flow.nodes import Layer
from gradpath_rules.queries.gradient_states import State

_ROOM = 10
_ROOM_FOR_A_FAULT = 30
_FEWEST_BLOCKS, _FEWEST_LAYERS = 2, 4
_TROUBLE = {State.CUT, State.ZERO, State.NONFINITE}
_NUMBERED = re.compile(r"(.*)\[(\d+)\]")


def nest(parts: list[Part], partial: Collection[Layer]) -> list[Part]:
    """The outermost parts. `partial` has the modules of which some weights are not drawn."""
    roots: list[Part] = []
    groups: dict[Layer, Part] = {}

    def inside(layer: Layer | None) -> list[Part]:
        if layer and layer not in groups:
            detail = f"part of {layer.kind}" if layer in partial else layer.kind
            groups[layer] = Part(Kind.GROUP, layer.full_name, detail, layer.span)
            inside(layer.parent).append(groups[layer])
        return groups[layer].children if layer else roots

    for part in parts:
        inside(part.owner).append(part)
    for group in reversed(groups.values()):
        group.children = _with_repeats(group.children)
    roots = [_without_wrappers(root) for root in roots]
    _open(roots)
    return roots


def _with_repeats(siblings: list[Part]) -> list[Part]:
    def likeness(item: tuple[int, Part]) -> Hashable:
        return (match[1], _shape(item[1])) if (match := _number_of(item[1])) else item[0]

    folded = []
    for _, items in groupby(enumerate(siblings), likeness):
        run = [part for _, part in items]
        first, last = _number_of(run[0]), _number_of(run[-1])
        if first and last and len(run) >= (_FEWEST_BLOCKS if run[0].children else _FEWEST_LAYERS):
            folded.append(Part(Kind.REPEAT, f"{first[1]}[{first[2]}…{last[2]}]", run[0].detail, run[0].span))
            folded[-1].children = run
        else:
            folded += run
    return folded


def _number_of(part: Part) -> re.Match[str] | None:
    return _NUMBERED.fullmatch(part.name) if part.kind in (Kind.GROUP, Kind.MODULE) else None


def _shape(part: Part) -> Hashable:
    """What must agree for one block to stand for another."""
    states = tuple(gradient.state for gradient in part.gradients.values())
    children = tuple((child.name.removeprefix(part.name), _shape(child)) for child in part.children)
    return part.kind, part.detail, states, part.is_blamed, part.is_victim, children


def _without_wrappers(part: Part) -> Part:
    part.children = [_without_wrappers(child) for child in part.children]
    return part.children[0] if len(part.children) == 1 else part


def _open(roots: list[Part]) -> None:
    """Opens the way to each fault, and then more, a level at a time, so that equal blocks look equal."""
    models = [root for root in roots if root.children]
    shown = roots
    if len(models) == 1 and models[0].kind is Kind.GROUP:  # The page draws no box for it.
        models[0].is_open = True
        shown = [root for root in roots if root is not models[0]] + models[0].children
    for wanted, room in ((_hides_a_fault, _ROOM_FOR_A_FAULT), (_is_worth_a_look, _ROOM)):
        while chosen := {part for part in shown if part.children and wanted(part)}:
            opened = [inner for part in shown for inner in (_contents(part) if part in chosen else [part])]
            if len(opened) > room:
                break
            for part in chosen:
                part.is_open = True
            shown = opened
    for repeat in (part for root in roots for part in root.walk() if part.kind is Kind.REPEAT):
        for twins in zip(*(block.walk() for block in repeat.children), strict=True):
            for twin in twins:
                twin.is_open = twins[0].is_open


def _contents(part: Part) -> list[Part]:
    """An open repeat shows one block for all."""
    return part.children[:1] if part.kind is Kind.REPEAT and part.children[0].children else part.children


def _hides_a_fault(part: Part) -> bool:
    layers = [each for each in part.walk() if each.kind is Kind.MODULE]
    troubled = {each.is_victim or not _TROUBLE.isdisjoint(_states(each)) for each in layers}
    return len(troubled) > 1 or any(each.is_blamed and each.kind is not Kind.MODULE for each in part.walk())


def _is_worth_a_look(part: Part) -> bool:
    """A module that is frozen or harmed as a whole says so best as one box."""
    is_harmed = all(each.is_victim for each in part.walk() if each.kind is Kind.MODULE)
    return part.kind is Kind.GROUP and State.GRADIENT in _states(part) and not is_harmed


def _states(part: Part) -> set[State]:
    layers = (each for each in part.walk() if each.kind is Kind.MODULE)
    return {gradient.state for layer in layers for gradient in layer.gradients.values()}
