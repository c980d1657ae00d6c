"""Following a number from `.item()` back into torch. A run cannot, so the static graph lends the missing edges."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property

from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Flow, Node
from gradpath_rules.span import Span


class Bridges:
    def __init__(self, predict: Callable[[], Iterable[FlowGraph]]) -> None:
        self._predict = predict
        self._exports: dict[Span, list[Node]] = {}
        self._taken: dict[tuple[Span, Span], int] = {}
        self._origins: dict[tuple[Span, bool], set[Span]] = {}

    def leave(self, export: Node) -> None:
        self._exports.setdefault(export.span, []).append(export)

    def into(self, span: Span, anywhere: bool) -> list[Node]:
        """The observed exports that feed the operation here: those since it last ran, or else the latest.

        With `anywhere`, the operation is somewhere inside the span.
        """
        found: list[Node] = []
        if not self._exports:
            return found
        # An export inside the expression itself needs no prediction, which may be blind to this code.
        for origin in sorted(self._origins_of(span, anywhere).union(filter(span.contains, self._exports))):
            if exports := self._exports.get(origin):
                found += exports[self._taken.get((span, origin), 0) :] or exports[-1:]
                self._taken[span, origin] = len(exports)
        return found

    @cached_property
    def _predicted(self) -> dict[Span, list[Node]]:
        nodes: dict[Span, list[Node]] = {}
        for graph in self._predict():
            for node in graph.nodes:
                nodes.setdefault(node.span, []).append(node)
        return nodes

    def _origins_of(self, span: Span, anywhere: bool) -> set[Span]:
        """The exports that reach this place through plain Python values alone."""
        if (span, anywhere) not in self._origins:
            origins = self._origins[span, anywhere] = set()
            places = filter(span.contains, self._predicted) if anywhere else [span]
            pending = [node for place in places for node in self._predicted.get(place, ())]
            seen: set[Node] = set()
            while pending:
                for source, flow, *_ in pending.pop().edges:
                    if flow is Flow.SHAPE or source in seen:
                        continue
                    seen.add(source)
                    if source.cut is Cut.TO_PYTHON:
                        origins.add(source.span)
                    if not source.is_tensor and not source.requires_grad:
                        pending.append(source)
        return self._origins[span, anywhere]
