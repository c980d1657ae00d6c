"""Each node's gradient in a run: from autograd's hooks where one arrived, and from the graph where none did."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

from gradpath.runtime.results.histories import History, histories
from gradpath.runtime.results.observation import Observation
from gradpath_rules.flow.events import Backward, Step
from gradpath_rules.flow.nodes import Cut, Flow, Node
from gradpath_rules.queries.gradient_states import PRECEDENCE, Gradient, State, obstacles
from gradpath_rules.queries.protocol.ledger import site_of
from gradpath_rules.queries.runs.zeros import blockages
from gradpath_rules.queries.structure import place_of
from gradpath_rules.span import Span


class ObservedGradients:
    def __init__(self, seen: Observation) -> None:
        self._seen = seen
        self._downstream = obstacles(seen.graph, lambda node, source: _lost_in(node, source, seen))
        self._upstream = _last_cuts(seen.graph.nodes)

    def of(self, nodes: Sequence[Node]) -> Gradient:
        """The gradient of a name, from the tensors that it held, in order."""
        gradients = [self._of(node) for node in nodes]
        if arrived := [
            gradient.norm for gradient in gradients if gradient.state in (State.NONFINITE, State.GRADIENT, State.ZERO)
        ]:
            state, norm = _state_of_norms(arrived)
            return Gradient(state, norm, next(f.cause for f in reversed(gradients) if f.state is state))
        return min(reversed(gradients), key=lambda gradient: PRECEDENCE.index(gradient.state))

    def cut_behind(self, node: Node) -> Node | None:
        """The cut that left a value without a graph."""
        return self._upstream.get(node)

    def _of(self, node: Node) -> Gradient:
        node = node.leaf or node
        obstacle = self._downstream.get(node)
        history = self._seen.graph.ask(histories).get(node, History())
        if history.state:
            return Gradient(history.state, history.norm, self._cause_of_state(node, history.state, obstacle))
        if history.since:
            obstacle = self._latest_obstacles.get(node)
        elif norms := self._seen.graph.norms.get(node):
            state, norm = _state_of_norms(norms)
            return Gradient(state, norm, self._cause_of_state(node, state, obstacle))
        parameter = self._seen.parameters.get(node)
        if parameter and parameter.frozen:
            obstacle = parameter.frozen
        elif not node.requires_grad:
            obstacle = self._upstream.get(node)
        if obstacle is None:
            if not node.requires_grad:
                return Gradient(State.CONSTANT)
            return Gradient(State.UNUSED if self._backward_could_reach(node) else State.NOT_REACHED)
        return Gradient(State.FROZEN if obstacle.cut is Cut.FROZEN else State.CUT, None, _cause_of(obstacle))

    def _cause_of_state(self, leaf: Node, state: State, obstacle: Node | None) -> Span | None:
        graph = self._seen.graph
        if state is State.NONFINITE:
            return next((each.origin.place.span for each in graph.measured.nonfinite if each.origin), None)
        if state is not State.ZERO:
            return None
        blocked = (place_of(graph, each.node) for each in graph.ask(blockages) if leaf in each.victims)
        return _cause_of(obstacle) if obstacle else next(blocked, None)

    @cached_property
    def _latest_obstacles(self) -> dict[Node, Node | None]:
        """Those of the last call at each place, for a parameter that has stopped getting gradient."""
        graph = self._seen.graph
        return obstacles(graph, roots={site_of(each): each.root for each in graph.all(Backward)}.values())

    def _backward_could_reach(self, node: Node) -> bool:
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


def _cause_of(cut: Node) -> Span:
    return cut.cause or cut.span


def _state_of_norms(norms: Sequence[float | None]) -> tuple[State, float | None]:
    """A GradScaler's early overflows and an adapter's early zeros give way to what follows them."""
    last = next((norm for norm in reversed(norms) if norm != 0), 0.0)
    if last == 0:
        return State.ZERO, 0.0
    return State.GRADIENT if last is None or math.isfinite(last) else State.NONFINITE, last


def _lost_in(function: Node, source: Node, seen: Observation) -> bool:
    """Returns whether gradient went into a custom `backward` and none was seen to come out."""
    return (
        function in seen.functions
        and any(seen.graph.norms.get(function, ()))
        and not any(seen.graph.norms.get(source, ()))
    )


def _last_cuts(nodes: Iterable[Node]) -> dict[Node, Node]:
    """The cut at which each value without a graph lost it. Any other kind says more than a freeze."""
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
