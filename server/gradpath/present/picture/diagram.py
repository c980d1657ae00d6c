"""Condensing a flow graph to what a person follows: layers, named tensors, cuts, blamed operations and losses."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Mapping

from gradpath.present.picture.owners import Owners
from gradpath.present.picture.parts import Kind, Part
from gradpath.present.picture.paths import on_paths, sources
from gradpath.present.picture.second_calls import SecondCalls
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Layer, Node, Origin
from gradpath_rules.queries.gradient_states import Gradient, State, losses
from gradpath_rules.queries.naming import full_name
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

_ROOM_FOR_TENSORS = 12
_ROOM_AROUND_A_FOCUS = 26
_LONGEST_LOSS = 36
_AGAIN = ", used again"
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


def condense(
    graph: FlowGraph, gradients: Mapping[Node, Gradient], code: Code, blamed: Collection[Span], focus: Collection[Node]
) -> list[Part]:
    """The smallest parts of a graph, joined up. Named tensors are among them only if there is room."""
    nodes = on_paths(graph, focus)
    shown = set(nodes)
    leaves = [node for node in gradients if node.layer and node.origin is Origin.LEAF and (node in shown or not focus)]
    for with_tensors in (True, False):
        parts = _Condenser(graph, nodes, gradients, code, blamed, with_tensors).parts(leaves)
        if len(parts) <= (_ROOM_AROUND_A_FOCUS if focus else _ROOM_FOR_TENSORS):
            break
    return parts


class _Condenser:
    """A mapping of nodes to parts, on which all steps of training coincide.

    Sets of parts are bit masks, since a residual stream joins every block to every later one.
    """

    def __init__(
        self,
        graph: FlowGraph,
        nodes: list[Node],
        gradients: Mapping[Node, Gradient],
        code: Code,
        blamed: Collection[Span],
        with_tensors: bool,
    ) -> None:
        self._nodes, self._gradients, self._code, self._with_tensors = nodes, gradients, code, with_tensors
        self._losses, self._owners = set(losses(graph)), Owners(nodes, code)
        self._operations = _single_operations(nodes, blamed)
        self._parts: list[Part] = []
        self._numbers: dict[Hashable, int] = {}
        self._module_of: dict[Node, int] = {}
        self._sources: list[int] = []
        self._above: list[int] = []
        self._met: dict[int, None] = {}
        self._second_calls = SecondCalls(graph, gradients)
        self._starved = self._calls = 0

    def parts(self, leaves: list[Node]) -> list[Part]:
        """They are in order of first use, and those that no loss depends on come last."""
        self._add_modules(leaves)
        nearest: dict[Node, int] = {}
        pending: dict[Node, int | None] = {}
        for node in self._nodes:
            if (module := self._module_of.get(node.leaf or node)) is not None:
                if _is_cut(node):  # A parameter made from a computed value.
                    self._join(self._join(self._behind(node, None, nearest, pending), self._cut(node)), module)
                nearest[node] = 1 << module
                continue
            # All under one `no_grad()` shares a cut, which is drawn where the values leave that block.
            blocks = {pending.get(source) for source in sources(node) if source in nearest}
            block = self._cut(node) if _is_cut(node) and node.cause else blocks.pop() if len(blocks) == 1 else None
            behind = self._behind(node, block, nearest, pending)
            modules = (self._module_of.get(source.leaf or source) for source in sources(node))
            if (module := next((each for each in modules if each is not None), None)) is not None:
                behind = self._through(node, module, behind)
            for mark in self._marks(node, may_name=module is None and block is None and not behind & self._calls):
                behind, block = self._join(behind if block is None else self._join(behind, block), mark), None
            nearest[node], pending[node] = behind, block
        self._drop_shortcuts()
        used = [self._parts[number] for number in self._met]
        return used + [p for number, p in enumerate(self._parts) if number not in self._met and p.kind is Kind.MODULE]

    def _add_modules(self, leaves: list[Node]) -> None:
        """A layer is one part. A parameter is a part of its own if its module holds layers, or is not drawn whole."""
        every = [(node, node.layer) for node in self._gradients if node.layer and node.origin is Origin.LEAF]
        drawn = set(leaves)
        holders = {holder for leaf, layer in every for holder in layer.lineage[1 if leaf in drawn else 0 :]}
        for leaf in leaves:
            layer = leaf.layer
            assert layer
            if layer in holders:
                name = full_name(leaf) or layer.kind
                number = self._part(leaf, Part(Kind.MODULE, name, "Parameter", leaf.span, layer))
            else:
                number = self._part(layer, Part(Kind.MODULE, layer.full_name, layer.kind, layer.span, layer.parent))
            self._module_of[leaf] = number
            self._parts[number].gradients[leaf] = self._gradients[leaf]
            self._starved |= (self._gradients[leaf].state is State.CUT) << number

    def _through(self, node: Node, module: int, behind: int) -> int:
        """Leads the parts into the module's box, or into that of a call which is cut off while the module learns."""
        others = behind & ~(1 << module)
        follows_starved = any((1 << each | self._above[each]) & self._starved for each in _bits(others))
        if follows_starved and (call := self._second_calls.part_for(node, self._parts[module])):
            self._calls |= 1 << (number := self._part(call, call))
            return self._join(others, number)
        return self._join(behind, module)

    def _behind(self, node: Node, block: int | None, nearest: dict[Node, int], pending: dict[Node, int | None]) -> int:
        behind = 0
        for source in sources(node):
            left = pending.get(source)
            behind |= nearest.get(source, 0) if left is None or left == block else self._join(nearest[source], left)
        return behind

    def _marks(self, node: Node, may_name: bool) -> Iterator[int]:
        """The parts other than layers that a node passes through."""
        is_start = node.origin in (Origin.LEAF, Origin.INPUT) and not node.cut
        is_named = may_name and self._with_tensors and node.name and not node.leaf and not _is_cut(node)
        if _is_cut(node) and not node.cause:
            yield self._cut(node)
        elif node in self._operations:
            yield self._mark(Kind.OPERATION, node, node.span, None, node.operator or node.operation)
            is_named = False
        if node in self._losses or is_start or is_named:
            kind, detail = (Kind.LOSS, "loss") if node in self._losses else (Kind.TENSOR, node.operation)
            yield (number := self._mark(kind, node, node.span, node.name, detail))
            if node in self._gradients:
                self._parts[number].gradients = {node: self._gradients[node]}

    def _cut(self, node: Node) -> int:
        assert node.cut
        return self._mark(Kind.CUT, node, node.cause or node.span, None, _WHY[node.cut])

    def _mark(self, kind: Kind, node: Node, span: Span, name: str | None, detail: str) -> int:
        owner: Layer | None = None if kind is Kind.LOSS else self._owners.of(node)
        if (key := (kind, span, name, owner)) in self._numbers:
            return self._numbers[key]
        label = name or self._code.quote(span) or node.operation
        # A loss that a library computes has only the user's call to quote, of which a scrap says nothing.
        label = detail if kind is Kind.LOSS and not name and len(label) > _LONGEST_LOSS else label
        return self._part(key, Part(kind, label, detail, span, owner))

    def _part(self, key: Hashable, part: Part) -> int:
        if key not in self._numbers:
            self._numbers[key] = len(self._parts)
            self._parts.append(part)
            self._sources.append(0)
            self._above.append(0)
        return self._numbers[key]

    def _join(self, behind: int, number: int) -> int:
        """Leads the parts into another, and returns those that are then nearest."""
        self._met[number] = None
        nearest = bit = 1 << number
        for source in _bits(behind & ~bit & ~self._sources[number]):
            is_reuse = self._above[source] & bit and self._parts[number].kind is Kind.MODULE
            if is_reuse and self._parts[source].kind is not Kind.CUT:
                nearest |= 1 << source  # An arrow back to tied weights would turn the picture upside down.
                self._parts[number].detail = self._parts[number].detail.removesuffix(_AGAIN) + _AGAIN
            else:
                self._sources[number] |= 1 << source
                self._above[number] |= self._above[source] | 1 << source
        return nearest

    def _drop_shortcuts(self) -> None:
        """Keeps only the arrows that no path without a cut repeats."""
        intact: dict[int, int] = {}
        earlier = 0
        for number in self._met:
            direct, indirect = self._sources[number], 0
            for source in _bits(direct & earlier):
                indirect |= 0 if self._parts[source].kind is Kind.CUT else intact[source]
            intact[number] = indirect | direct & earlier
            earlier |= 1 << number
            self._parts[number].sources = [self._parts[source] for source in _bits(direct & ~indirect)]


def _is_cut(node: Node) -> bool:
    return node.cut not in (None, Cut.FROZEN)


def _single_operations(nodes: list[Node], spans: Collection[Span]) -> set[Node]:
    """The nodes at those spans that hold just one operation, unlike the call of a library's model."""
    found: dict[Span, list[Node]] = {span: [] for span in spans}
    for node in nodes:
        if node.span in found and node.origin is Origin.COMPUTED and not node.leaf:
            found[node.span].append(node)
    return {node for group in found.values() if len({each.operation for each in group}) == 1 for node in group}


def _bits(mask: int) -> Iterator[int]:
    while mask:
        yield (lowest := mask & -mask).bit_length() - 1
        mask ^= lowest
