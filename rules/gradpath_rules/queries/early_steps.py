"""Steps that change weights which a later backward call still needs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gradpath_rules.flow.events import Backward, Output, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Node
from gradpath_rules.queries.overwrites import needed_after, savers
from gradpath_rules.queries.reach import Reach
from gradpath_rules.queries.reuse import reuses
from gradpath_rules.queries.steps import accumulations


class EarlyStep(NamedTuple):
    step: Step
    weight: Node
    user: Node
    """The operation that saved the weight."""
    sink: Backward | Output


def early_steps(graph: FlowGraph) -> Iterator[EarlyStep]:
    # It takes one call to feed the step and another to fail. One through a freed graph fails for that reason first.
    if len(graph.all(Backward)) < 2 or graph.ask(reuses):
        return
    saved = graph.ask(savers)
    for step in graph.all(Step):
        weights = {user: weight for weight in _moved_by(graph, step) for user in saved.get(weight, ())}
        need = needed_after(graph, step, list(weights))
        if need and need.sink.happens_whenever(step):
            yield EarlyStep(step, weights[need.user], need.user, need.sink)


def _moved_by(graph: FlowGraph, step: Step) -> list[Node]:
    """A step leaves alone the parameters that have no gradient."""
    backward = next((each for each in reversed(accumulations(graph)) if each.time < step.time), None)
    if backward is None:
        return []
    reach = graph.ask(Reach)
    fed = reach.leaves(reach.live[backward.root] & reach.mask(step.optimizer.parameters))
    frozen = {node.leaf for node in graph.nodes if node.cut is Cut.FROZEN and node.time < backward.time}
    return [leaf for leaf in fed if leaf not in frozen]
