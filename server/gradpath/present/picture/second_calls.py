"""A layer that learns by one call, and is cut off in another.

With one box for both, whatever feeds the cut call would seem to have a clear path to the loss.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from gradpath.present.picture.parts import Kind, Part
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Flow, Layer, Node
from gradpath_rules.queries.gradient_states import Gradient, State, obstacles
from gradpath_rules.span import Span


class SecondCalls:
    def __init__(self, graph: FlowGraph, gradients: Mapping[Node, Gradient]) -> None:
        self._graph, self._gradients = graph, gradients
        self._calls: dict[tuple[Layer, Span], tuple[Part, Layer]] = {}

    def part_for(self, use: Node, module: Part) -> Part | None:
        """The box of this call, if it needs one. A whole network that is called twice gets one for all its layers."""
        layer = next(iter(module.gradients)).layer
        if not layer or not (cut := self._cut_after(use)) or self._used_freely.isdisjoint(module.gradients):
            return None
        outermost = next((each for each in reversed(layer.lineage) if each not in self._starved), layer)
        span = cut.cause or cut.span
        fresh = Part(Kind.TENSOR, "", "this call", use.span, gradients={use: Gradient(State.CUT, None, span)})
        part, called = self._calls.get((outermost, span), (fresh, layer))
        called = next(each for each in called.lineage if each in layer.lineage)
        part.name, part.owner = called.full_name, called.parent
        self._calls[outermost, span] = part, called
        return part

    def _cut_after(self, use: Node) -> Node | None:
        cut = use if use.cut and use.cause else self._obstacles.get(use)
        return cut if cut and any(edge.flow is Flow.CUT for edge in cut.edges) else None

    @cached_property
    def _obstacles(self) -> dict[Node, Node | None]:
        return obstacles(self._graph)

    @cached_property
    def _used_freely(self) -> set[Node]:
        """The weights, frozen or not, of the calls that have a clear path to a loss."""
        clear = (node for node in self._obstacles if not node.leaf and not self._cut_after(node))
        return {edge.source.leaf or edge.source for node in clear for edge in node.edges}

    @cached_property
    def _starved(self) -> set[Layer]:
        layers = (node.layer for node, gradient in self._gradients.items() if gradient.state is State.CUT)
        return {holder for layer in layers if layer for holder in layer.lineage}
