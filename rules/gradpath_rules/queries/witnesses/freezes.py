"""Weights that a freeze keeps from ever moving."""

from __future__ import annotations

from collections.abc import Iterator

from gradpath_rules.flow.events import Backward, Escape, Step, Unfreeze
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Node
from gradpath_rules.queries.intent import random_weights
from gradpath_rules.queries.reach import Reach, Through
from gradpath_rules.queries.steps import accumulations, stepped_optimizers
from gradpath_rules.queries.walks import models_of
from gradpath_rules.queries.witnesses.demand import fed_out_of_sight
from gradpath_rules.queries.witnesses.evidence import Harm, Witness, explain


def frozen_for_good(graph: FlowGraph, reach: Reach) -> Iterator[Witness]:
    """Yields the random weights of a trained model that are frozen from the start, or from the first step on."""
    freezes = [node for node in reach.obstacles if node.cut is Cut.FROZEN and node.leaf]
    if not (freezes and graph.is_program and graph.complete and graph.has(Step)) or Unfreeze in graph.dormant:
        return
    if graph.observed or any(event.everything for event in graph.all(Escape)):
        return
    held = {leaf for optimizer in stepped_optimizers(graph) for leaf in optimizer.parameters}
    trained, backwards = models_of(held), accumulations(graph)
    thawed = {leaf: event.time for event in graph.all(Unfreeze) for leaf in event.leaves}
    victims: dict[Backward, int] = {}
    for freeze in freezes:
        leaf, later = freeze.leaf, [each for each in backwards if each.time > freeze.time]
        if not (leaf and leaf.layer and later and leaf.layer.root in trained and leaf in graph.ask(random_weights)):
            continue
        is_lasting = thawed.get(leaf, 0) < freeze.time and freeze.moment.guard <= later[-1].moment.guard
        is_fed = reach.mask([leaf]) & (reach.fed_by(each.root for each in later) | fed_out_of_sight(graph))
        if is_lasting and not is_fed and not _is_meant(freeze, leaf, held, backwards, leaf in thawed):
            sink = next((each for each in later if reach.through(Through.FREEZE)[each.root] & reach.mask([leaf])), None)
            if sink:
                victims[sink] = victims.get(sink, 0) | reach.mask([leaf])
    for sink, mask in victims.items():
        if witness := explain(reach, Harm.STARVED, sink, sink.root, mask, (Through.FREEZE,)):
            yield witness


def _is_meant(freeze: Node, leaf: Node, held: set[Node], backwards: list[Backward], was_thawed: bool) -> bool:
    """A model may freeze its own random parts, as a reservoir does, and a later phase those that were trained.

    Whoever also keeps the frozen weights out of the optimizer has said twice that they rest.
    """
    assert leaf.layer is not None
    earlier = [each for each in backwards if each.time < freeze.time]
    if not earlier:
        if "Norm" in leaf.layer.kind:
            return True  # Its scale and shift start as the identity.
        is_by_constructor = any(layer.span in freeze.moment.calls for layer in leaf.layer.lineage)
        return is_by_constructor or leaf not in held or any(layer.loads for layer in leaf.layer.lineage)
    rounds = freeze.moment.rounds
    is_after_first_step = bool(rounds) and all(each.moment.rounds == rounds for each in earlier)
    return was_thawed or leaf not in held or not is_after_first_step
