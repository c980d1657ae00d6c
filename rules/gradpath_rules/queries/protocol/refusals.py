"""Operations that autograd refuses on the spot."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gradpath_rules.flow.events import Backward, Output, Write
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import FlagSwitched
from gradpath_rules.flow.nodes import Fact, Node, Origin
from gradpath_rules.span import Span


class LeafWrite(NamedTuple):
    write: Write
    leaf: Node


class InferenceUse(NamedTuple):
    tensor: Node
    user: Node
    scope: Span
    """The `inference_mode()` under which the tensor was made."""


def leaf_writes(graph: FlowGraph) -> Iterator[LeafWrite]:
    """Yields the in-place changes to a leaf that requires grad, while gradients are recorded."""
    for write in graph.all(Write):
        leaf = next(filter(_is_trainable, write.overwritten), None)
        if leaf and write.with_grad and (graph.is_program or _expects_gradients(graph, leaf)):
            yield LeafWrite(write, leaf)


def presumed_leaf_writes(graph: FlowGraph) -> Iterator[LeafWrite]:
    """Yields the changes to a view of the `weight` or `bias` of a layer whose class is not known."""
    if not graph.is_constructor or any(not each.is_on for each in graph.all(FlagSwitched)):
        return
    for write in graph.all(Write):
        view, *bases = write.overwritten
        if write.with_grad and bases and view.is_tensor and _is_named_as_parameter(bases[0]):
            yield LeafWrite(write, bases[0])


def _is_named_as_parameter(node: Node) -> bool:
    return node.operation in ("weight", "bias") and node.operator is None and node.requires_grad is Fact.MAY


def _is_trainable(node: Node) -> bool:
    return node.origin is Origin.LEAF and node.requires_grad is Fact.MUST


def _expects_gradients(graph: FlowGraph, leaf: Node) -> bool:
    """A caller that is out of sight may switch gradients off, as for a function that converts one layer to another."""
    if leaf.time <= graph.began or leaf.cut:
        return False
    return leaf.layer is None or graph.is_constructor or graph.has(Backward, Output)


def inference_uses(graph: FlowGraph) -> Iterator[InferenceUse]:
    """Operations that must save an inference tensor for backward."""
    if not graph.inference_tensors or not graph.is_program:
        return
    for user in graph.nodes:
        for edge in user.edges:
            scope = graph.inference_tensors.get(edge.source)
            if scope and edge.saved and user.requires_grad is Fact.MUST:
                yield InferenceUse(edge.source, user, scope)
