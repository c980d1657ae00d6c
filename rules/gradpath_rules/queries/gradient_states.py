"""The state of each node's gradient, in the terms that predictions, runs, hovers and the picture share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from typing import NamedTuple

from gradpath_rules.flow.events import Backward, Output
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Flow, Node, Origin
from gradpath_rules.span import Span


class State(Enum):
    """The states of a gradient, in order of precedence for a name that was given several tensors."""

    NONFINITE = "nonfinite"
    GRADIENT = "gradient"
    ZERO = "zero"
    CUT = "cut"
    """The tensor reaches the loss only through a cut, or was itself computed through one."""
    FROZEN = "frozen"
    UNUSED = "unused"
    """The tensor requires grad, and no loss depends on it."""
    NOT_REACHED = "not reached"
    """The tensor requires grad, and the run ended before a backward call could show more."""
    CONSTANT = "constant"


PRECEDENCE = list(State)


class Gradient(NamedTuple):
    """The gradient that a tensor or a module got, or is predicted to get."""

    state: State
    norm: float | None = None
    cause: Span | None = None
    """The code that cut, zeroed or froze the gradient."""


def combined(gradients: Sequence[Gradient]) -> Gradient:
    """The gradient of a module's parameters as a whole. One that is cut matters more than those that learn."""
    worst = min(gradients, key=lambda gradient: (gradient.state is not State.CUT, PRECEDENCE.index(gradient.state)))
    norms = [gradient.norm for gradient in gradients if gradient.norm is not None]
    return worst._replace(norm=math.hypot(*norms) if norms else None)


def losses(graph: FlowGraph) -> list[Node]:
    return [event.root for event in graph.events if isinstance(event, (Backward, Output))]


def obstacles(
    graph: FlowGraph, drops: Callable[[Node, Node], bool] | None = None, roots: Iterable[Node] = ()
) -> dict[Node, Node | None]:
    """The first cut on the best path to a loss, or None if that is clear, for each node that a loss depends on.

    `drops` says whether a node kept gradient from one of its sources, although the edge could carry it.
    """
    best: dict[Node, tuple[int, Node | None]] = dict.fromkeys(roots or losses(graph), (0, None))
    for node in reversed(graph.nodes):
        if (onward := best.get(node)) is None:
            continue
        for source, flow, *_ in node.edges:
            if flow is Flow.SHAPE:
                continue
            path = onward
            if flow in (Flow.CUT, Flow.ZERO):  # Any number of zeros is better than one cut.
                path = onward[0] + (1 if flow is Flow.ZERO else len(graph.nodes)), node
            elif drops and onward[1] is None and drops(node, source):
                path = 1, node
            if source not in best or path[0] < best[source][0]:
                best[source] = path
    return {node: obstacle for node, (_, obstacle) in best.items()}


def predicted_gradients(graph: FlowGraph) -> dict[Node, Gradient]:
    """The gradient of each leaf, and of each node that a loss depends on, judged from the graph alone."""
    blocked = obstacles(graph)
    gradients = {node: Gradient(State.UNUSED) for node in graph.nodes if node.origin is Origin.LEAF}
    for node, cut in blocked.items():
        if cut is None:
            gradients[node] = Gradient(State.GRADIENT if node.requires_grad else State.CUT)
        else:
            zeroes = any(edge.flow is Flow.ZERO for edge in cut.edges)
            state = State.FROZEN if cut.cut is Cut.FROZEN else State.ZERO if zeroes else State.CUT
            gradients[node] = Gradient(state, None, cut.cause or cut.span)
    return gradients
