"""What became of each node's gradient: by autograd's hooks where one arrived, and by the graph where none did."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from gradpath.runtime.results.observation import Observation
from gradpath.runtime.results.result import State, TensorResult
from gradpath_rules.flow.events import Backward, Output, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Flow, Node
from gradpath_rules.span import Span

_PRECEDENCE = list(State)


class Fate(NamedTuple):
    state: State
    norm: float | None = None
    cause: Span | None = None


class Fates:
    def __init__(self, seen: Observation) -> None:
        self._seen = seen
        self._downstream = obstacles(seen.graph, lambda node, source: _lost_in(node, source, seen))
        self._upstream = _last_cuts(seen.graph.nodes)

    def of(self, nodes: Sequence[Node]) -> Fate:
        """For the tensors that one name held, in order."""
        fates = [self._of(node) for node in nodes]
        if arrived := [fate.norm for fate in fates if fate.state in (State.NONFINITE, State.GRADIENT, State.ZERO)]:
            state, norm = _judge(arrived)
            return Fate(state, norm, next(f.cause for f in reversed(fates) if f.state is state))
        return min(reversed(fates), key=lambda fate: _PRECEDENCE.index(fate.state))

    def cut_behind(self, node: Node) -> Node | None:
        """Why a value has no graph."""
        return self._upstream.get(node)

    def _of(self, node: Node) -> Fate:
        node = node.leaf or node
        obstacle = self._downstream.get(node)
        if norms := self._seen.norms.get(node):
            state, norm = _judge(norms)
            return Fate(state, norm, _place(obstacle) if obstacle and state is State.ZERO else None)
        parameter = self._seen.parameters.get(node)
        if parameter and parameter.frozen:
            obstacle = parameter.frozen
        elif not node.requires_grad:
            obstacle = self._upstream.get(node)
        if obstacle is None:
            if not node.requires_grad:
                return Fate(State.CONSTANT)
            return Fate(State.UNUSED if self._had_its_chance(node) else State.NOT_REACHED)
        return Fate(State.FROZEN if obstacle.cut is Cut.FROZEN else State.CUT, None, _place(obstacle))

    def _had_its_chance(self, node: Node) -> bool:
        seen = self._seen
        if not seen.was_cut_short:
            return seen.last_backward > 0
        return node.time < seen.last_backward and node not in self._awaiting

    @cached_property
    def _awaiting(self) -> set[Node]:
        """The leaves that were in use when the run ended, or whose optimizer's turn had not come."""
        seen, graph = self._seen, self._seen.graph
        waiting = {edge.source for node in graph.nodes if node.time > seen.last_backward for edge in node.edges}
        stepped = {step.optimizer for step in graph.all(Step)}
        for optimizer in graph.optimizers:
            if optimizer not in stepped:
                waiting.update(leaf for group in optimizer.groups for leaf in group)
        return waiting - {leaf for optimizer in stepped for group in optimizer.groups for leaf in group}


def fate_of(tensor: TensorResult) -> Fate:
    return Fate(tensor.state, tensor.grad_norm, tensor.cause)


def together(fates: Sequence[Fate]) -> Fate:
    """For a module's parameters, where one that is cut matters more than those that learn."""
    worst = min(fates, key=lambda fate: (fate.state is not State.CUT, _PRECEDENCE.index(fate.state)))
    norms = [fate.norm for fate in fates if fate.norm is not None]
    return worst._replace(norm=math.hypot(*norms) if norms else None)


def _place(cut: Node) -> Span:
    return cut.cause or cut.span


def _judge(norms: Sequence[float | None]) -> tuple[State, float | None]:
    """A GradScaler's early overflows and an adapter's early zeros give way to what follows them."""
    last = next((norm for norm in reversed(norms) if norm != 0), 0.0)
    if last == 0:
        return State.ZERO, 0.0
    return State.GRADIENT if last is None or math.isfinite(last) else State.NONFINITE, last


def losses(graph: FlowGraph) -> list[Node]:
    return [event.root for event in graph.events if isinstance(event, (Backward, Output))]


def obstacles(graph: FlowGraph, swallows: Callable[[Node, Node], bool] | None = None) -> dict[Node, Node | None]:
    """For each node that a loss depends on, the first cut on its best path there; None if the way is clear.

    `swallows` says whether a node kept gradient from one of its sources, although the edge could carry it.
    """
    best: dict[Node, tuple[int, Node | None]] = dict.fromkeys(losses(graph), (0, None))
    for node in reversed(graph.nodes):
        if (onward := best.get(node)) is None:
            continue
        for source, flow, *_ in node.edges:
            if flow is Flow.SHAPE:
                continue
            path = onward
            if flow in (Flow.CUT, Flow.ZERO):  # Any number of zeros is better than one cut.
                path = onward[0] + (1 if flow is Flow.ZERO else len(graph.nodes)), node
            elif swallows and onward[1] is None and swallows(node, source):
                path = 1, node
            if source not in best or path[0] < best[source][0]:
                best[source] = path
    return {node: obstacle for node, (_, obstacle) in best.items()}


def _lost_in(function: Node, source: Node, seen: Observation) -> bool:
    """Gradient went into a custom `backward`, and none is known to have come out."""
    return function in seen.functions and any(seen.norms.get(function, ())) and not any(seen.norms.get(source, ()))


def _last_cuts(nodes: Iterable[Node]) -> dict[Node, Node]:
    """For each value without a graph, the cut at which it lost one. Any other kind says more than a freeze."""
    cuts: dict[Node, Node] = {}
    for node in nodes:
        if node.requires_grad:
            continue
        sources = [edge.source for edge in node.edges if edge.flow is not Flow.SHAPE]
        if node.cut and any(source.requires_grad for source in sources):
            cuts[node] = node
        elif earlier := [cuts[source] for source in sources if source in cuts]:
            cuts[node] = max(earlier, key=lambda cut: (cut.cut is not Cut.FROZEN, cut.time))
    return cuts
