"""The shape of a graph: what is trained, and what follows from what."""

from __future__ import annotations

from collections.abc import Iterable

from gradpath_rules.flow.events import Optimizer
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.measurements import (
    Reading,
)
from gradpath_rules.flow.nodes import Flow, Layer, Node, Origin
from gradpath_rules.queries.gradient_states import losses
from gradpath_rules.queries.naming import modules_of
from gradpath_rules.queries.reach import Reach
from gradpath_rules.queries.steps import stepped_optimizers
from gradpath_rules.queries.walks import ancestors, in_order, is_open, is_recorded, models_of
from gradpath_rules.span import Span


def trained(graph: FlowGraph) -> list[Node]:
    """The unfrozen parameters that a stepped optimizer holds, or all of them where none steps."""
    weights = graph.measured.weights
    held = [leaf for optimizer in stepped_optimizers(graph) for leaf in optimizer.parameters] or list(weights)
    return [leaf for leaf in dict.fromkeys(held) if leaf in weights and not weights[leaf].frozen]


def share_of(graph: FlowGraph, leaves: Iterable[Node]) -> float:
    """Returns their share of the elements that are trained in their models."""
    weights, own = graph.measured.weights, set(leaves).intersection(graph.ask(trained))
    models = models_of(own)
    peers = (leaf for leaf in graph.ask(trained) if not models or (leaf.layer and leaf.layer.root in models))
    return sum(weights[leaf].size for leaf in own) / max(1, sum(weights[leaf].size for leaf in peers))


def victims_of(graph: FlowGraph, leaves: Iterable[Node]) -> tuple[str, ...]:
    return modules_of(in_order(set(leaves)), graph.measured.weights or graph.ask(Reach).leaves(-1))


def holder_of(graph: FlowGraph, leaves: Iterable[Node]) -> Optimizer | None:
    wanted = set(leaves)
    return next((each for each in stepped_optimizers(graph) if not wanted.isdisjoint(each.parameters)), None)


def backpropagated(graph: FlowGraph) -> set[Node]:
    """The nodes that some backward call walks. Where the call is out of sight, a result stands in for its loss."""
    return ancestors(losses(graph), lambda edge: is_open(edge) and bool(edge.source.requires_grad))


def upstream_of(graph: FlowGraph, node: Node) -> tuple[str, ...]:
    """Names what would learn through the node."""
    return victims_of(
        graph, (each for each in ancestors([node], is_recorded) if each.origin is Origin.LEAF and each.layer)
    )


def consumers(graph: FlowGraph) -> dict[Node, list[Node]]:
    """The nodes that use each one's value, earliest first."""
    found: dict[Node, list[Node]] = {}
    for node in graph.nodes:
        for source in dict.fromkeys(edge.source for edge in node.edges if edge.flow is not Flow.SHAPE):
            found.setdefault(source, []).append(node)
    return found


def descendants(graph: FlowGraph, sources: Iterable[Node]) -> set[Node]:
    """The sources count among their own descendants."""
    users, seen = graph.ask(consumers), set(sources)
    pending = list(seen)
    while pending:
        fresh = [node for node in users.get(pending.pop(), ()) if node not in seen]
        seen.update(fresh)
        pending += fresh
    return seen


def is_beneath_training(graph: FlowGraph, node: Node) -> bool:
    """Returns whether it goes into a later layer that is trained."""
    return node in graph.ask(_inputs_of_trained_layers)


def _inputs_of_trained_layers(graph: FlowGraph) -> set[Node]:
    users, leaves = graph.ask(consumers), set(graph.ask(trained))
    uses = {node for leaf in leaves for node in users.get(leaf, ())} & graph.ask(backpropagated)
    return ancestors(edge.source for node in uses for edge in node.edges if edge.source not in leaves)


def weights_in_order(graph: FlowGraph) -> list[list[Node]]:
    """For each model, the matrices and kernels that it trains, in the order of their first use."""
    users, weights = graph.ask(consumers), graph.measured.weights
    walked = graph.ask(backpropagated)
    first_use = {
        leaf: use.time
        for leaf in graph.ask(trained)
        if len(weights[leaf].shape) > 1
        and (use := next((each for each in users.get(leaf, ()) if each in walked), None))
    }
    by_model: dict[Layer | None, list[Node]] = {}
    for leaf in sorted(first_use, key=first_use.__getitem__):
        by_model.setdefault(leaf.layer and leaf.layer.root, []).append(leaf)
    return list(by_model.values())


def readings_of(graph: FlowGraph, *operators: str) -> list[Reading]:
    """The readings at these operators, wherever a backward call went through them."""
    walked = graph.ask(backpropagated) if graph.measured.inputs_are_real else set()
    return [each for each in graph.measured.readings if each.node.operator in operators and each.node in walked]


def place_of(graph: FlowGraph, node: Node) -> Span:
    """Where an operation was chosen: for `nn.Sigmoid()`, that call, and not the call of the model."""
    layer = node.applied or graph.ask(_layers_by_node).get(node)
    applies_it = layer and layer.kind.lower() == (node.operator or "").replace("_", "")
    return layer.span if layer and applies_it else node.span


def _layers_by_node(graph: FlowGraph) -> dict[Node, Layer | None]:
    return {reading.node: reading.layer for reading in graph.measured.readings}
