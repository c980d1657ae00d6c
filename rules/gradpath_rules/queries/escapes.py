"""What is handed to code out of sight, which may do anything with it."""

from __future__ import annotations

from math import inf

from gradpath_rules.flow.events import Escape, Event, GradRead, Optimizer
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node


def escaped_nodes(graph: FlowGraph) -> set[Node]:
    """Every caller gets the same set, so none may change it."""
    return graph.ask(_escaped)


def _escaped(graph: FlowGraph) -> set[Node]:
    return {node for event in graph.all(Escape) for node in event.nodes}


def exposes_optimizers(event: Event) -> bool:
    """Returns whether unknown code could step, clear or unscale here."""
    return type(event) is Escape and (event.everything or bool(event.optimizers))


def may_use_gradients(event: Event) -> bool:
    """Returns whether the gradients could be put to use here, in some way other than a step."""
    return type(event) in (Escape, GradRead)


def is_handed_over(graph: FlowGraph, optimizer: Optimizer, before: float = inf) -> bool:
    return any(optimizer in event.optimizers and event.time < before for event in graph.all(Escape))
