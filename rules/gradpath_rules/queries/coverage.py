"""How far each training loop was followed, so that silence is never taken for health."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gradpath_rules.diagnostic import Related
from gradpath_rules.flow.events import Backward, PartListed, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Fact, Node
from gradpath_rules.queries.intent import random_weights
from gradpath_rules.queries.naming import optimizer_name
from gradpath_rules.queries.reach import Reach, Through
from gradpath_rules.queries.steps import accumulations, stepped_optimizers
from gradpath_rules.queries.walks import ancestors
from gradpath_rules.span import Span


class TrainingLoop(NamedTuple):
    backward: Span
    lost: Related | None
    """Where the trail ends. It is None if the loop was followed down to its parameters."""


def training_loops(graph: FlowGraph) -> Iterator[TrainingLoop]:
    """Yields each backward call that some optimizer steps after."""
    steps = graph.all(Step)
    for backward in {(each.span, each.moment.calls): each for each in reversed(accumulations(graph))}.values():
        if not backward.is_implied and (later := [step for step in steps if step.time > backward.time]):
            yield TrainingLoop(backward.span, _where_lost(graph, backward, later))


def _where_lost(graph: FlowGraph, backward: Backward, steps: list[Step]) -> Related | None:
    behind = ancestors((backward.root,))
    optimizers = list(dict.fromkeys(step.optimizer for step in steps))
    held = [leaf for each in optimizers for leaf in each.parameters if leaf in behind]
    if any(map(_is_known, held)):
        return None if graph.complete else Related(backward.span, "part of the program was skipped")
    if held:
        model = f"`{held[0].name}`" if held[0].name else "the model"
        return Related(held[0].span if held[0].span.line else backward.span, f"the class of {model} is not known")
    if unknown := next((each for each in optimizers if not each.known), None):
        return Related(unknown.span, f"what {optimizer_name(unknown)} holds is not known")
    return Related(backward.span, "the loss was not traced to the parameters that are stepped")


def _is_known(leaf: Node) -> bool:
    return leaf.requires_grad is Fact.MUST or (leaf.layer is not None and leaf.layer.is_outside)


def cleared_places(graph: FlowGraph) -> Iterator[Span]:
    """Yields the places that a real program has judged: its optimizers, and each `detach()` that starves nothing."""
    if not (graph.is_program and graph.has(Backward) and graph.has(Step)):
        return
    if not all(each.lists_known for each in graph.optimizers):
        return
    if graph.complete:
        yield from (each.span for each in graph.optimizers)
        yield from (each.span for each in graph.all(PartListed))
    reach = graph.ask(Reach)
    held = reach.mask(leaf for each in stepped_optimizers(graph) for leaf in each.parameters)
    starved = held & reach.mask(graph.ask(random_weights)) & ~reach.fed_by(each.root for each in graph.all(Backward))
    behind = reach.through(Through.INTENT)
    cuts = [node for node in graph.nodes if node.cut is Cut.DETACH]
    harmful = {node.span for node in cuts if behind.get(node, 0) & starved}
    yield from {node.span for node in cuts} - harmful
