"""What became of each parameter over the sampled steps: its latest state and since when, its optimizer, its moves."""

from __future__ import annotations

import math
from typing import NamedTuple

from gradpath_rules.flow.events import Optimizer
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.gradient_states import State

_LATEST = 3
"""A state describes so many of the latest samples. One odd batch does not change it."""


class History(NamedTuple):
    state: State | None = None
    """It is None where the latest steps gave no gradient, so that the graph must say why."""
    norm: float | None = None
    since: int | None = None
    """The step at which this state replaced another."""
    optimizer: Optimizer | None = None
    has_moved: bool | None = None
    """It is None where no step was sampled that could have moved it."""


def histories(graph: FlowGraph) -> dict[Node, History]:
    holders: dict[Node, list[Optimizer]] = {}
    for optimizer in graph.optimizers:
        for leaf in optimizer.parameters:
            holders.setdefault(leaf, []).append(optimizer)
    return {leaf: _history(graph, leaf, holders.get(leaf, [])) for leaf in graph.measured.weights}


def _history(graph: FlowGraph, leaf: Node, holders: list[Optimizer]) -> History:
    turns = [each for each in graph.measured.samples if leaf in each.fed or not each.rates.keys().isdisjoint(holders)]
    stepped = [each for each in turns if not each.rates.keys().isdisjoint(holders)][-_LATEST:]
    # A parameter without a gradient does not move. One that is sharded cannot be read.
    moves = [
        each.updates[leaf].size > 0 if leaf in each.updates else None if leaf in each.fed else False for each in stepped
    ]
    has_moved = any(moves) if any(each is not None for each in moves) else None
    history = History(optimizer=holders[-1] if holders else None, has_moved=has_moved)
    states = [_state(each.gradients.get(leaf)) if leaf in each.fed else None for each in turns]
    if not any(states):
        return history
    latest = states[-_LATEST:]
    is_broken = next(filter(None, reversed(latest)), None) is State.NONFINITE
    state = (
        State.NONFINITE if is_broken else next((each for each in (State.GRADIENT, State.ZERO) if each in latest), None)
    )
    norms = [each.gradients.get(leaf) for each, own in zip(turns, states, strict=True) if own is state]
    earlier = [index for index, each in enumerate(states[:-1]) if each not in (state, None)]
    since = turns[earlier[-1] + 1].step if earlier and state is not State.GRADIENT else None
    return history._replace(
        state=state, norm=next((each for each in reversed(norms) if each is not None), None), since=since
    )


def _state(norm: float | None) -> State:
    if norm == 0:
        return State.ZERO
    return State.GRADIENT if norm is None or math.isfinite(norm) else State.NONFINITE
