"""Tensors that change between being saved for backward and being needed by it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from gradpath_rules.flow.events import Backward, Event, Output, Write
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.moment import compatible
from gradpath_rules.flow.nodes import Fact, Node, Origin
from gradpath_rules.queries.walks import ancestors, in_order, is_recorded, surely_walked


class Overwrite(NamedTuple):
    write: Write
    tensor: Node
    user: Node
    sink: Backward | Output


class Need(NamedTuple):
    user: Node
    """An operation that saved a tensor."""
    sink: Backward | Output


def savers(graph: FlowGraph) -> dict[Node, list[Node]]:
    """Returns, for each tensor, the operations that keep it for backward."""
    found: dict[Node, list[Node]] = {}
    recorded = ancestors((sink.root for sink in _sinks(graph)), is_recorded)
    presumed = _given_a_graph(graph, recorded)
    for node in recorded:
        if node.requires_grad is Fact.MUST or node in presumed:
            for tensor in _saved_by(node):
                for viewed in _with_bases(tensor):
                    found.setdefault(viewed, []).append(node)
    return found


def _given_a_graph(graph: FlowGraph, recorded: set[Node]) -> set[Node]:
    """The values that have a graph in training, although the caller that gives them one is out of sight.

    They are computed from the entry's first tensor, a prediction or an activation, or from a submodule's result.
    """
    if not graph.has(Output):
        return set()
    found = set(islice((node for node in graph.nodes if node.time > graph.began and node.origin is Origin.INPUT), 1))
    for node in in_order(each for each in recorded if each.requires_grad is Fact.MAY):
        if node.origin is Origin.UNKNOWN:
            is_given = any(edge.source.origin is Origin.LEAF and edge.source.time < graph.began for edge in node.edges)
        else:
            sources = [edge.source for edge in node.edges if is_recorded(edge)]
            is_given = node.origin is Origin.COMPUTED and bool(sources) and found.issuperset(sources)
        if is_given:
            found.add(node)
    return found


def _saved_by(node: Node) -> list[Node]:
    if (node.operator or "").startswith("adaptive_avg_pool") and dict(node.constants).get("output_size", 1) == 1:
        return []  # Pooling to one value, as nearly all code does, is a mean and needs no input.
    inputs = [edge.source for edge in node.edges if edge.saved]
    return [*inputs, node] if node.saves_result else inputs


def _with_bases(tensor: Node) -> list[Node]:
    return [tensor, *_with_bases(tensor.base)] if tensor.base else [tensor]


def _sinks(graph: FlowGraph) -> list[Backward | Output]:
    return [*(each for each in graph.all(Backward) if not each.inputs), *graph.all(Output)]


def _last_visits(graph: FlowGraph) -> dict[Node, int]:
    """When backward may last visit each node. One pass spares a walk from every later sink for every change."""
    times: dict[Node, int] = {}
    for sink in sorted(_sinks(graph), key=lambda each: -each.time):
        visited = ancestors((sink.root,), lambda edge: is_recorded(edge) and edge.source not in times)
        times.update({node: sink.time for node in visited if node not in times})
    return times


def needed_after(graph: FlowGraph, change: Event, users: list[Node]) -> Need | None:
    """Returns an operation that ran before the change, and that a later backward call surely visits."""
    guard, last_visit = change.moment.guard, graph.ask(_last_visits)
    pending = (user for user in users if user.time < change.time < last_visit.get(user, 0))
    earlier = in_order(user for user in pending if compatible(user.moment.guard, guard))
    if not earlier:
        return None
    for sink in _sinks(graph):
        if sink.time > change.time and compatible(sink.moment.guard, guard):
            reached = ancestors((sink.root,), lambda edge: is_recorded(edge) and edge.source.time >= earlier[0].time)
            for user in earlier:
                if user in reached and user in surely_walked(sink.root, guard | sink.moment.guard | user.moment.guard):
                    return Need(user, sink)
    return None


def overwrites(graph: FlowGraph) -> Iterator[Overwrite]:
    if not _sinks(graph):
        return
    for write in graph.all(Write):
        for tensor in write.overwritten:
            if tensor.origin is Origin.LEAF and write.with_grad:
                continue  # The write itself raises.
            if need := needed_after(graph, write, graph.ask(savers).get(tensor, [])):
                yield Overwrite(write, tensor, need.user, need.sink)
