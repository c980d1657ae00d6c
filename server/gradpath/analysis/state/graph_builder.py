"""The flow graph under construction: a node for each value, and an event for each thing done with one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeVar

from gradpath.analysis.state.conditions import Conditions
from gradpath.analysis.state.heap import Heap
from gradpath.analysis.state.stack import CallStack
from gradpath.analysis.state.values import GradMode, Key, OneOf, Store, Value
from gradpath_rules.flow.events import Backward, Event
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import LocalEvent
from gradpath_rules.flow.moment import Moment
from gradpath_rules.flow.nodes import Cut, Edge, Fact, Flow, Layer, Node, Origin
from gradpath_rules.span import Span

E = TypeVar("E", bound=Event)

ENABLED, UNCERTAIN = GradMode(True), GradMode(None)

# Looking up a member of an enum is slow, and these are read for every node.
_NO, _MAY, _GRADIENT, _OPAQUE, _ZERO = Fact.NO, Fact.MAY, Flow.GRADIENT, Flow.OPAQUE, Flow.ZERO
_COMPUTED = Origin.COMPUTED


class GradModes:
    """The grad mode: that of a `with` block or a decorator, or else the one that was last switched to."""

    def __init__(self, heap: Heap, conditions: Conditions) -> None:
        self._heap = heap
        self._conditions = conditions
        self._switch = Store()
        self._switch.fields[Key.GRAD_MODE] = ENABLED
        self.scoped: Value | None = None
        """Whoever sets it restores it, however the block is left."""

    def current(self) -> GradMode:
        mode = self.scoped or self._switch.fields[Key.GRAD_MODE]
        if isinstance(mode, OneOf):
            mode = self._conditions.narrow(mode)
        return mode if isinstance(mode, GradMode) else UNCERTAIN

    def switch(self, mode: Value) -> None:
        if self.scoped:
            self.scoped = mode
        else:
            self._heap.write(self._switch, Key.GRAD_MODE, mode)


class GraphBuilder:
    def __init__(self, conditions: Conditions, stack: CallStack, grad_mode: GradModes) -> None:
        self._conditions = conditions
        self._stack = stack
        self._grad_mode = grad_mode
        self._moment = Moment()
        self.graph = FlowGraph("<module>")
        self.time = 0
        self.is_dry_run = False
        """The code does not run here, so only its local events are recorded."""
        self.backward_calls = 0
        self.evaluating: frozenset[Layer] = frozenset()
        """The modules that were last switched to evaluation, on any branch."""
        self.last_backward: tuple[Backward, bool] | None = None
        """The flag says whether it may have given the gradients a graph."""

    def give_up_completeness(self) -> None:
        """Part of the program is skipped, so that nothing can be said never to happen."""
        self.graph.complete &= self.is_dry_run

    def tick(self) -> int:
        self.time += 1
        return self.time

    def moment(self) -> Moment:
        last, guard, stack = self._moment, self._conditions.guard, self._stack
        if last.guard is not guard or last.calls is not stack.calls or last.rounds is not stack.rounds:
            last = self._moment = Moment(guard, stack.calls, stack.rounds)
        return last

    def emit(self, kind: type[E], span: Span, *details: Any, **named: Any) -> E:
        event = kind(self.tick(), span, self.moment(), *details, **named)
        if not self.is_dry_run or isinstance(event, LocalEvent):
            self.graph.events.append(event)
        else:
            self.graph.dormant.add(kind)
        return event

    def node(self, span: Span, operation: str, origin: Origin, edges: tuple[Edge, ...], requires_grad: Fact) -> Node:
        self.time += 1
        node = Node(self.time, span, self.moment(), operation, origin, edges, requires_grad)
        self.graph.nodes.append(node)
        if self.is_dry_run:
            self.graph.unrun.add(node)
        return node

    def computed(self, span: Span, operation: str, edges: Iterable[Edge], origin: Origin = _COMPUTED) -> Node:
        """The result of an operation, under the present grad mode."""
        edges = tuple(edges)
        has_graph = _NO if origin is _COMPUTED else _MAY
        for edge in edges:
            flow, theirs = edge.flow, edge.source.requires_grad
            if theirs > has_graph:
                if flow is _GRADIENT or flow is _ZERO:
                    has_graph = theirs
                elif flow is _OPAQUE:
                    has_graph = _MAY
        mode = self._grad_mode.current() if has_graph else ENABLED
        if mode.enabled is not False:
            return self.node(span, operation, origin, edges, has_graph if mode.enabled else _MAY)
        if origin is not _COMPUTED:
            edges = (*edges, Edge(self.node(span, operation, origin, (), _MAY)))
        cut_off = tuple(edge if edge.flow is Flow.SHAPE else edge._replace(flow=Flow.CUT) for edge in edges)
        node = self.node(span, operation, _COMPUTED, cut_off, _NO)
        node.cut, node.cause = Cut.NO_GRAD, mode.span
        return node

    def cut(self, span: Span, operation: str, cut: Cut, sources: Iterable[Node], leaf: Fact = _NO) -> Node:
        """A value without its sources' graph. With `leaf`, it starts a graph of its own."""
        edges = tuple(Edge(source, Flow.CUT) for source in sources if _has_history(source))
        node = self.node(span, operation, Origin.LEAF if leaf else _COMPUTED, edges, leaf)
        node.cut = cut if edges else None
        return node


def _has_history(node: Node) -> bool:
    return bool(node.requires_grad or node.edges)
