"""Parameters whose gradient is exactly zero, and the operation at which it becomes so."""

from __future__ import annotations

from typing import NamedTuple

from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node, Origin
from gradpath_rules.queries.runs.trends import has_converged
from gradpath_rules.queries.structure import (
    consumers,
    descendants,
    is_beneath_training,
    trained,
)
from gradpath_rules.queries.walks import ancestors, in_order, is_recorded

_LATEST = 3


class Blockage(NamedTuple):
    node: Node
    """Gradient arrives at it, and only zeros leave it."""
    victims: list[Node]
    since: int
    """The step from which they have had nothing else."""


def zeroed(graph: FlowGraph) -> dict[Node, int]:
    """The trained parameters that get only zeros in the latest steps, each with the step at which that began.

    An adapter or a gate that starts at zero wakes what lies behind it, a layer with each step. So there are none
    while any parameter is still getting its first gradient, or the rate is still zero.
    """
    samples = [each for each in graph.measured.samples if any(map(any, each.rates.values()))]
    if len(samples) < _LATEST or not graph.measured.inputs_are_real:
        return {}
    found = {}
    for leaf in graph.ask(trained):
        history = [(each.step, each.gradients[leaf]) for each in samples if leaf in each.gradients]
        alive = [step for step, norm in history if norm != 0]
        if alive and history[0][1] == 0 and alive[0] > samples[-_LATEST].step:
            return {}
        silent = [step for step, _ in history if not alive or step > alive[-1]]
        # An expert that is seldom chosen is silent now and then.
        if len(silent) >= _LATEST and (
            not alive or len(alive) == len(history) - len(silent) or len(silent) > len(alive)
        ):
            found[leaf] = silent[0]
    return found


def symmetric_layers(graph: FlowGraph) -> list[Node]:
    """The hidden weights whose units have been alike in every step, and so always will be."""
    found = []
    for leaf in graph.ask(trained) if graph.measured.inputs_are_real else ():
        updates = [each.updates[leaf] for each in graph.measured.samples if leaf in each.updates]
        if len(updates) >= _LATEST and all(each.is_symmetric for each in updates) and is_beneath_training(graph, leaf):
            is_fed = any(each.moved is not None for each in updates)
            found += [leaf] if is_fed or leaf in graph.ask(zeroed) else []
    # One layer of zeros behind a blockage is only its victim. It takes a second to keep the first from waking.
    fed = [leaf for leaf in found if leaf not in graph.ask(zeroed)]
    return found if fed or any(_feeds_zero_weights(graph, leaf) for leaf in found) else []


def _feeds_zero_weights(graph: FlowGraph, leaf: Node) -> bool:
    later, updates = descendants(graph, [leaf]), graph.measured.samples[-1].updates
    alike = (other for other, update in updates.items() if update.is_symmetric or other in graph.ask(zeroed))
    weights = (other for other in alike if other is not leaf and len(graph.measured.weights[other].shape) > 1)
    return any(not later.isdisjoint(graph.ask(consumers).get(other, ())) for other in weights)


def blockages(graph: FlowGraph) -> list[Blockage]:
    """Returns the latest blockage at each place, nearest to the loss first. No two share a victim."""
    silent, norms = dict(graph.ask(zeroed)), graph.norms
    found = []
    for node in reversed(graph.nodes) if silent and not graph.ask(symmetric_layers) else ():
        if node.cut or not any(norms.get(node, ())):
            continue
        sources = [edge.source for edge in node.edges if is_recorded(edge) and edge.source.origin is not Origin.LEAF]
        blocked = [source for source in sources if set(norms.get(source, ())) == {0}]
        victims = in_order(ancestors(blocked, is_recorded).intersection(silent)) if blocked else []
        if victims:
            since = max(silent.pop(leaf) for leaf in victims)
            if not has_converged(graph, node):
                found.append(Blockage(node, victims, since))
    return found
