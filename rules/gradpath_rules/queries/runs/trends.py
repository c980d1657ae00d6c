"""How the loss and the gradients change over steps and layers."""

from __future__ import annotations

import math
from itertools import pairwise, takewhile
from typing import NamedTuple

from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.measurements import (
    Place,
    Sample,
)
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.steps import accumulations
from gradpath_rules.queries.structure import (
    weights_in_order,
)

_CONVERGED = 0.01
_DIVERGED = 1000
_VANISHED = 1e-5
_STEADY = 0.7
_FEWEST_LAYERS = 4
_FEWEST_FADED = 2
_LATEST = 3


class Divergence(NamedTuple):
    backward: Place
    first: float
    last: float
    step: int
    leaves: list[Node]


class Fading(NamedTuple):
    leaves: list[Node]
    """The weights whose gradient has vanished, from the input on."""
    least: float
    greatest: float


def curves(graph: FlowGraph) -> dict[Place, list[tuple[Sample, float]]]:
    found: dict[Place, list[tuple[Sample, float]]] = {}
    for sample in graph.measured.samples:
        for place, loss in sample.losses.items():
            found.setdefault(place, []).append((sample, loss))
    return found


def has_converged(graph: FlowGraph, node: Node) -> bool:
    """Returns whether the loss that follows the node has all but reached zero, where gradients rightly do."""
    backward = next((each for each in accumulations(graph) if each.time > node.time), None)
    curve = graph.ask(curves).get(Place(backward.span, backward.moment)) if backward else None
    return bool(curve and abs(curve[-1][1]) <= _CONVERGED * abs(curve[0][1]))


def divergences(graph: FlowGraph) -> list[Divergence]:
    """A loss may spike and recover. One that diverges grows at nearly every step, and its gradient with it."""
    found = []
    for place, curve in graph.ask(curves).items():
        finite = list(takewhile(lambda point: math.isfinite(point[1]), curve))
        has_overflowed = len(finite) < len(curve) or bool(graph.measured.nonfinite)
        losses = [loss for _, loss in finite]
        if len(losses) < (2 if has_overflowed else 3) or losses[-1] < _DIVERGED * max(abs(losses[0]), 1e-3):
            continue
        since = losses[losses.index(min(losses)) :][-8:]
        rises = sum(later > earlier for earlier, later in pairwise(since))
        if rises >= 0.75 * (len(since) - 1) and losses[-1] >= max(losses) / 2:
            last = finite[-1][0]
            found.append(Divergence(place, losses[0], losses[-1], last.step, list(last.gradients)))
    return found


def vanishing(graph: FlowGraph) -> list[Fading]:
    """The first layers of each model, if gradient fades on its way to them and they barely move."""
    found = []
    for layers in graph.ask(weights_in_order) if graph.measured.inputs_are_real else ():
        samples = [each for each in graph.measured.samples if layers[0] in each.gradients][-_LATEST:]
        fadings = [_fading(layers, sample) for sample in samples]
        if len(samples) > 1 and all(fadings) and fadings[-1]:
            found.append(fadings[-1])
    return found


def _fading(layers: list[Node], sample: Sample) -> Fading | None:
    norms = {leaf: norm for leaf in layers if (norm := sample.gradients.get(leaf)) is not None and math.isfinite(norm)}
    greatest = max(norms.values(), default=0)
    faded = list(takewhile(lambda leaf: norms[leaf] < _VANISHED * greatest, norms))
    # An adapter's first factor gets little for as long as its second is near zero, but the second moves.
    if len(faded) < _FEWEST_FADED or any(
        sample.updates[leaf].size > _VANISHED for leaf in faded[:_FEWEST_FADED] if leaf in sample.updates
    ):
        return None
    logs = [math.log(norm) for norm in norms.values() if norm]
    # One sudden drop is a gate or a tiny scale, and not a fading.
    rises = [later - earlier for earlier, later in pairwise(logs)]
    steepest = max(rises, default=0)
    if sum(rise > 0 for rise in rises) < _STEADY * len(rises):
        return None
    if (
        len(logs) < _FEWEST_LAYERS
        or min(logs) > math.log(_VANISHED * greatest)
        or steepest > (max(logs) - min(logs)) / 2
    ):
        return None
    return Fading(faded, norms[faded[0]], greatest)
