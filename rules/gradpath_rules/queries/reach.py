"""Which trainables each value owes gradient to, and which it would owe it to but for cuts. Sets are bit masks."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntFlag

from gradpath_rules.flow.events import Backward, GradRead, NamedLoss, Output
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Arithmetic, Cut, Edge, Flow, Node, Origin
from gradpath_rules.queries.escapes import escaped_nodes
from gradpath_rules.queries.intent import is_named_as_target
from gradpath_rules.queries.walks import ancestors, in_order, is_broken, is_open, leaf_of, see_through

UNKNOWN = 1
"""The bit of every trainable that is out of sight."""
_FIRST_LEAF = UNKNOWN << 1
_OUT_OF_SIGHT = (Origin.INPUT, Origin.UNKNOWN)
_OPEN = (Flow.GRADIENT, Flow.OPAQUE)


class Through(IntFlag):
    """The kinds of obstacle that a path may cross."""

    NOTHING = 0
    ACCIDENT = 1
    """Cuts that are seldom written for their effect on gradients: `.data`, `.item()`, a rewrap."""
    STEP_FUNCTION = 2
    INTENT = 4
    """Cuts that say "I mean it": `detach()`, `no_grad`."""
    FREEZE = 8
    INDEX = 16
    TARGET = 32
    """A loss's target, where a cut is usual."""
    TARGET_NAME = 64
    """A value that is only named as a target. A cut behind it is blamed if no other can be."""
    BUT_NO_TARGET_NAME = 128
    """Such a name shields an accident too. It serves only to choose between two cuts, either of which would do."""


_NAMES = Through.INTENT | Through.TARGET_NAME
"""A name shields only where a deliberate cut may be blamed. It never excuses an accident."""
_OBSTACLES = {
    Cut.NON_DIFFERENTIABLE: Through.STEP_FUNCTION,
    Cut.DETACH: Through.INTENT,
    Cut.NO_GRAD: Through.INTENT,
    Cut.FROZEN: Through.FREEZE,
}


class Reach:
    def __init__(self, graph: FlowGraph) -> None:
        roots = [event.root for event in graph.all(Backward)] + [event.root for event in graph.all(Output)]
        named = (event.node for event in graph.all(NamedLoss))
        self.nodes = in_order(ancestors([*roots, *named, *escaped_nodes(graph)]))
        self._leaves = [node for node in self.nodes if node.origin is Origin.LEAF]
        self._bits = {leaf: _FIRST_LEAF << index for index, leaf in enumerate(self._leaves)}
        self.obstacles = {node: _OBSTACLES.get(node.cut, Through.ACCIDENT) for node in self.nodes if node.cut}
        self._reconsider(graph)
        self._masks: dict[Through, dict[Node, int]] = {}
        self.live = self.through(Through.NOTHING)

    def _reconsider(self, graph: FlowGraph) -> None:
        """A `detach()` that only serves `.numpy()` means nothing, and a new leaf whose gradient is used is meant."""
        used = {leaf_of(event.tensor) for event in graph.all(GradRead)}
        used.update(leaf_of(node) for event in graph.all(Backward) for node in event.inputs)
        used.update(leaf for optimizer in graph.optimizers for leaf in optimizer.parameters)
        for node in self.obstacles:
            if node in used:
                self.obstacles[node] = Through.INTENT
            elif node.cut is Cut.TO_PYTHON and len(node.edges) == 1:
                source = see_through(node.edges[0].source, lambda each: each.arithmetic is Arithmetic.SAME)
                if source.cut is Cut.DETACH and node.span.contains(source.span):
                    self.obstacles[source] = Through.ACCIDENT

    def mask(self, nodes: Iterable[Node]) -> int:
        """Returns the mask of the leaves that these nodes are states of."""
        mask = 0
        for node in nodes:
            mask |= self._bits.get(node.leaf or node, 0)
        return mask

    def leaves(self, mask: int) -> list[Node]:
        return [leaf for leaf in self._leaves if self._bits[leaf] & mask]

    def fed_by(self, roots: Iterable[Node]) -> int:
        """The leaves that get gradient from any of these."""
        mask = 0
        for root in roots:
            mask |= self.live[root]
        return mask

    def started_by_cuts(self) -> int:
        """The new leaves that cuts make, such as `nn.Parameter(loss)`."""
        return self.mask(node for node in self.obstacles if node.leaf is None)

    def through(self, allowed: Through) -> dict[Node, int]:
        """Returns, for each node, the leaves that would get gradient from it if these obstacles let it pass."""
        if allowed not in self._masks:
            masks = self._masks[allowed] = {}
            live = self._masks[Through.NOTHING]
            for node in self.nodes:
                mask = self._bits.get(node, 0) | (UNKNOWN if node.origin in _OUT_OF_SIGHT else 0)
                for edge in node.edges:
                    if theirs := masks[edge.source]:  # Nothing passes from a source that has nothing.
                        is_plain = edge.flow in _OPEN and theirs == live[edge.source]  # Nearly every edge is.
                        mask |= theirs if is_plain else self.passed(node, edge, allowed)
                masks[node] = mask
        return self._masks[allowed]

    def passed(self, node: Node, edge: Edge, allowed: Through) -> int:
        """Returns what reaches the node along this edge."""
        source = edge.source
        mask = self._masks[allowed][source]
        if not allowed:
            return mask if is_open(edge) else 0
        live = self.live[source]
        if mask != live and Through.TARGET not in allowed:
            is_shielding = allowed & _NAMES == Through.INTENT or Through.BUT_NO_TARGET_NAME in allowed
            is_named = is_shielding and is_named_as_target(source)
            mask = live if edge.is_target or is_named else mask
        if edge.flow is Flow.SHAPE:
            return mask & ~live if Through.INDEX in allowed else 0
        if node.cut and is_broken(edge) and self.obstacles[node] not in allowed:
            return 0
        return mask
