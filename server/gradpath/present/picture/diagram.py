"""Condensing a flow graph to what a person follows: modules, named tensors, cuts and losses."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum

from gradpath.present.picture.groups import Group, group_parameters
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Flow, Node, Origin
from gradpath_rules.queries.gradient_states import Gradient, combined, losses
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

_ROOM_FOR_DETAIL = 26
_WHY = {
    Cut.DATA: "unwraps the graph",
    Cut.REWRAP: "starts a new graph",
    Cut.FORCED_FLAG: "starts a new graph",
    Cut.TO_PYTHON: "leaves torch",
    Cut.NON_DIFFERENTIABLE: "not differentiable",
    Cut.DETACH: "detached",
    Cut.NO_GRAD: "gradients are off",
    Cut.STATE_DICT: "detached copies",
    Cut.SAMPLE: "not reparameterised",
    Cut.CHECKPOINT: "no input needs grad",
    Cut.FIRST_ORDER: "no create_graph",
}


class Kind(Enum):
    MODULE = "module"
    TENSOR = "tensor"
    CUT = "severed"
    LOSS = "loss"


@dataclass(eq=False)
class Box:
    kind: Kind
    title: str
    detail: str
    span: Span
    gradient: Gradient | None
    sources: dict[Box, None] = field(default_factory=dict)
    """The boxes whose arrows lead here, as an ordered set."""


def condense(graph: FlowGraph, gradients: Mapping[Node, Gradient], code: Code, focus: Node | None) -> list[Box]:
    """The boxes of a graph. Each comes after its sources, unless they form a loop."""
    nodes = _on_paths(graph, focus)
    shown = set(nodes)
    groups = group_parameters(
        {n: gradient for n, gradient in gradients.items() if _is_parameter(n) and (n in shown or not focus)}
    )
    if not any(group.can_open for group in groups):  # Or tensors from inside a box would be drawn outside it.
        boxes = _Condenser(graph, gradients, code, groups, detailed=True).boxes(nodes)
        if len(boxes) <= _ROOM_FOR_DETAIL:
            return boxes
    return _Condenser(graph, gradients, code, groups, detailed=False).boxes(nodes)


def drop_shortcuts(boxes: list[Box]) -> None:
    """A residual stream joins every block to every later one. Keep only the arrows that no intact path repeats."""
    behind: dict[Box, set[Box]] = {}
    for box in boxes:
        earlier = [source for source in box.sources if source in behind]
        indirect = {far for source in earlier if source.kind is not Kind.CUT for far in behind[source]}
        behind[box] = indirect.union(earlier)
        box.sources = {source: None for source in box.sources if source not in indirect}


def _is_parameter(node: Node) -> bool:
    return node.layer is not None and node.origin is Origin.LEAF


def _sources(node: Node) -> Iterator[Node]:
    return (edge.source for edge in node.edges if edge.flow is not Flow.SHAPE)


def _on_paths(graph: FlowGraph, focus: Node | None) -> list[Node]:
    """The nodes between something that could learn and a loss, or those on a path through the focus."""
    ends = {*losses(graph)}
    from_trainables = _downstream(graph, {node for node in graph.nodes if node.origin in (Origin.LEAF, Origin.INPUT)})
    if focus:
        onward = _downstream(graph, {focus.leaf or focus})
        kept = (onward & _upstream(graph, ends) or onward) | (from_trainables & _upstream(graph, {focus})) | {focus}
    else:
        kept = (from_trainables & _upstream(graph, ends)) | ends if ends else from_trainables
    return [node for node in graph.nodes if node in kept]


def _downstream(graph: FlowGraph, starts: set[Node]) -> set[Node]:
    found = set(starts)
    for node in graph.nodes:
        if not found.isdisjoint(_sources(node)):
            found.add(node)
    return found


def _upstream(graph: FlowGraph, ends: set[Node]) -> set[Node]:
    found = set(ends)
    for node in reversed(graph.nodes):
        if node in found:
            found.update(_sources(node))
    return found


class _Condenser:
    """A mapping of nodes to boxes, on which all steps of training coincide.

    With detail, a line that runs once a layer gets a box each time.
    """

    def __init__(
        self, graph: FlowGraph, gradients: Mapping[Node, Gradient], code: Code, groups: list[Group], detailed: bool
    ) -> None:
        self._gradients, self._code, self._detailed = gradients, code, detailed
        self._losses = set(losses(graph))
        self._group_boxes = {group: _module_box(group, gradients) for group in groups}
        self._module_of = {leaf: box for group, box in self._group_boxes.items() for leaf in group.leaves}
        self._known: dict[Hashable, Box] = {}

    def boxes(self, nodes: list[Node]) -> list[Box]:
        nearest: dict[Node, frozenset[Box]] = {}
        for node in nodes:
            behind = frozenset().union(*(nearest.get(source, ()) for source in _sources(node)))
            if module := self._module_of.get(node.leaf or node):
                nearest[node] = frozenset([module])
                if node.cut and node.cut is not Cut.FROZEN:  # A parameter made from a computed value.
                    self._join(behind, [self._cut_box(node, behind), module])
                continue
            chain = self._boxes_for(node, behind)
            if chain and chain[-1].kind in (Kind.TENSOR, Kind.LOSS):
                chain[-1].gradient = self._gradients.get(node, chain[-1].gradient)
            self._join(behind, chain)
            nearest[node] = frozenset(chain[-1:]) or behind
        return _sources_first([*self._known.values(), *self._group_boxes.values()])

    def _boxes_for(self, node: Node, behind: frozenset[Box]) -> list[Box]:
        """The boxes that a node passes through. An operation belongs to the module whose parameters it reads."""
        chain: list[Box] = []
        modules = (self._module_of.get(source.leaf or source) for source in _sources(node))
        if (module := next(filter(None, modules), None)) and not self._feeds_itself(module, behind):
            chain.append(module)
        if node.cut and node.cut is not Cut.FROZEN:
            chain.append(self._cut_box(node, behind))
        if node in self._losses:
            chain.append(self._tensor_box(Kind.LOSS, node, None))
        elif node.origin in (Origin.LEAF, Origin.INPUT) and not node.cut:
            chain.append(self._tensor_box(Kind.TENSOR, node, None))
        elif node.name and self._detailed and not chain and not node.leaf:
            running_total = [box for box in behind if (box.span, box.title) == (node.span, node.name)]
            chain.append(running_total[0] if running_total else self._tensor_box(Kind.TENSOR, node, behind))
        return chain

    def _join(self, behind: frozenset[Box], chain: list[Box]) -> None:
        for box in chain:
            box.sources.update(dict.fromkeys(behind - {box}))
            behind = frozenset([box])

    def _feeds_itself(self, module: Box, behind: frozenset[Box]) -> bool:
        """Returns whether the module's own output has led here by way of other modules, as with tied weights."""
        pending = [box for box in behind if box.kind is Kind.MODULE and box is not module and box not in module.sources]
        seen = set(pending)
        while pending and module not in seen:
            fresh = [box for box in pending.pop().sources if box not in seen]
            seen.update(fresh)
            pending += fresh
        return module in seen

    def _cut_box(self, node: Node, behind: frozenset[Box]) -> Box:
        assert node.cut
        span = node.cause or node.span
        key = Kind.CUT, span, behind if self._detailed and not node.cause else None
        if key not in self._known:
            self._known[key] = Box(Kind.CUT, self._code.quote(span) or node.operation, _WHY[node.cut], span, None)
        return self._known[key]

    def _tensor_box(self, kind: Kind, node: Node, behind: frozenset[Box] | None) -> Box:
        key = kind, node.span, node.name, behind
        if key not in self._known:
            title = node.name or self._code.quote(node.span) or node.operation
            self._known[key] = Box(kind, title, "loss" if kind is Kind.LOSS else node.operation, node.span, None)
        return self._known[key]


def _sources_first(boxes: list[Box]) -> list[Box]:
    rank = {box: number for number, box in enumerate(boxes)}
    for box in boxes:
        box.sources = dict.fromkeys(sorted(box.sources, key=rank.__getitem__))
    ordered: dict[Box, None] = {}
    entered: set[Box] = set()
    pending = sorted(boxes, key=lambda box: (box.kind is Kind.LOSS, -rank[box]))
    while pending:
        if (box := pending[-1]) in entered:
            ordered[pending.pop()] = None
        else:
            entered.add(box)
            pending += (source for source in reversed(box.sources) if source not in entered)
    return list(ordered)


def _module_box(group: Group, gradients: Mapping[Node, Gradient]) -> Box:
    first, count = group.layers[0], len(group.layers)
    kinds = {layer.kind for layer in group.layers}
    detail = first.kind if count == 1 else f"{count} {first.kind if len(kinds) == 1 else 'module'}s"
    return Box(Kind.MODULE, group.name, detail, first.span, combined([gradients[leaf] for leaf in group.leaves]))
