"""Tensors whose `.grad` is needed, and stays None."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gradpath_rules.flow.events import Backward, GradRead, RetainGrad, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Fact, Node, Origin
from gradpath_rules.queries.escapes import escaped_nodes
from gradpath_rules.queries.protocol.rebinding import rebound_leaf
from gradpath_rules.queries.steps import accumulations
from gradpath_rules.queries.walks import ancestors, is_recorded, state_dict_of
from gradpath_rules.span import Span


class StateDictRead(NamedTuple):
    read: GradRead
    state_dict: Node


class WantedConstant(NamedTuple):
    tensor: Node
    needed_at: Span


def state_dict_reads(graph: FlowGraph) -> Iterator[StateDictRead]:
    for read in graph.ask(_unguarded_reads):
        if state_dict := state_dict_of(read.tensor):
            yield StateDictRead(read, state_dict)


def wanted_constants(graph: FlowGraph) -> Iterator[WantedConstant]:
    """Tensors that go into a loss without requiring grad, and whose gradient is stepped on or read."""
    if not graph.complete or not (wanted := _stepped_constants(graph) | _read_constants(graph)):
        return
    candidates = ancestors(backward.root for backward in accumulations(graph)) - escaped_nodes(graph)
    for tensor, needed_at in wanted.items():
        if tensor in candidates and not _has_other_cause(tensor):
            yield WantedConstant(tensor, needed_at)


def _stepped_constants(graph: FlowGraph) -> dict[Node, Span]:
    """A module's own may be fixed on purpose, unless the optimizer has nothing else."""
    return {
        tensor: step.span
        for step in graph.all(Step)
        if step.optimizer.known
        for tensor in step.optimizer.constants
        if tensor.layer is None or not step.optimizer.parameters
    }


def _read_constants(graph: FlowGraph) -> dict[Node, Span]:
    return {read.tensor: read.span for read in graph.ask(_unguarded_reads) if _is_free_constant(read.tensor)}


def _is_free_constant(node: Node) -> bool:
    is_constant = node.is_tensor and node.origin is Origin.COMPUTED and not node.requires_grad
    return is_constant and node.leaf is None and node.layer is None


def _has_other_cause(tensor: Node) -> bool:
    """A freeze, a `no_grad` and a rebinding update each have a rule of their own."""
    return tensor.leaf is not None or tensor.cut is Cut.NO_GRAD or rebound_leaf(tensor) is not None


def _unguarded_reads(graph: FlowGraph) -> list[GradRead]:
    """Returns the reads of the tensors whose `.grad` is nowhere checked against None."""
    tested = _tested(graph)
    return [read for read in graph.all(GradRead) if read.tensor not in tested]


def _tested(graph: FlowGraph) -> set[Node]:
    return {read.tensor for read in graph.all(GradRead) if read.is_tested}


def non_leaf_reads(graph: FlowGraph) -> Iterator[GradRead]:
    if not graph.has(GradRead) or not graph.shows_every_flow:
        return
    excused = _tested(graph) | escaped_nodes(graph)
    excused.update(event.tensor for event in graph.all(RetainGrad))
    excused.update(node for backward in graph.all(Backward) for node in backward.inputs)
    for read in graph.all(GradRead):
        tensor = read.tensor
        if _is_non_leaf(tensor) and excused.isdisjoint(_versions(tensor)) and rebound_leaf(tensor) is None:
            yield read


def _is_non_leaf(node: Node) -> bool:
    if node.origin is Origin.MERGE:
        return all(_is_non_leaf(edge.source) for edge in node.edges)
    return node.origin is Origin.COMPUTED and node.requires_grad is Fact.MUST and node.leaf is None


def _versions(node: Node) -> set[Node]:
    """Returns the same tensor on each branch, and before each write to it."""
    return ancestors((node,), lambda edge: edge.source.name == node.name)


def last_backward_through(graph: FlowGraph, read: GradRead) -> Backward | None:
    """The call whose gradient the read is after."""
    earlier = (each for each in reversed(graph.all(Backward)) if each.time < read.time)
    return next((each for each in earlier if read.tensor in ancestors((each.root,), is_recorded)), None)
