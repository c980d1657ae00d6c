"""Which module's `forward` ran an operation. The graph does not say, so it is worked out from the neighbours."""

from __future__ import annotations

import ast
from bisect import bisect_right
from itertools import pairwise

from gradpath_rules.flow.nodes import Layer, Node
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


class Owners:
    def __init__(self, nodes: list[Node], code: Code) -> None:
        self._code = code
        self._uses = [(node, layer) for node in nodes if (layer := _layer_used_by(node))]
        self._times = [node.time for node, _ in self._uses]
        self._methods: dict[Span, tuple[str, Span] | None] = {}

    def of(self, node: Node) -> Layer | None:
        """The instance of the class in which the node's code stands, whose weights were used just before or after."""
        span = node.cause or node.span
        if span not in self._methods:
            self._methods[span] = self._method_at(span)
        if (method := self._methods[span]) is None:
            return None
        kind, body = method
        index = bisect_right(self._times, node.time)
        near = self._uses[max(index - 1, 0) : index + 1]
        if near and not node.cause and not _comes_before(near[0][0], span, body):
            near.reverse()  # The last use was in an earlier call of the method, so perhaps in another block.
        lineages = [layer.lineage for _, layer in near]
        named = (layer for lineage in lineages for layer in lineage if layer.kind == kind)
        shared = (layer for lineage in lineages[:1] for layer in lineage[1:] if layer in lineages[-1])
        return next(named, None) or next(shared, None)

    def _method_at(self, span: Span) -> tuple[str, Span] | None:
        ancestry = self._code.ancestry(span)
        for inner, outer in pairwise(ancestry):
            if isinstance(inner, ast.FunctionDef) and isinstance(outer, ast.ClassDef):
                return outer.name, Span.of(span.path, inner)
        return None


def _layer_used_by(node: Node) -> Layer | None:
    layers = ((edge.source.leaf or edge.source).layer for edge in node.edges)
    return None if node.leaf else next(filter(None, layers), None)


def _comes_before(use: Node, span: Span, body: Span) -> bool:
    return any(body.contains(site) and site.end <= span.end for site in (*use.moment.calls, use.span))
