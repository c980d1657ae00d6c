"""Builds the flow graph: a node for each value, and an event for each thing done with one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from gradpath.analysis.core.conditions import Conditions
from gradpath.analysis.core.heap import Heap
from gradpath.analysis.core.values import (
    GradMode,
    Instance,
    Items,
    Key,
    Kind,
    Mapping,
    OneOf,
    Seq,
    Store,
    Symbol,
    Value,
)
from gradpath_rules.flow.events import Event
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.moment import Moment, Round
from gradpath_rules.flow.nodes import Cut, Edge, Fact, Flow, Node, Origin
from gradpath_rules.flow.slips import Slip
from gradpath_rules.queries.walks import leaf_of
from gradpath_rules.span import Span

E = TypeVar("E", bound=Event)

ENABLED, UNCERTAIN = GradMode(True), GradMode(None)
CONSTANT = Node(0, Span("", 0, 0, 0, 0), Moment(), "constant", Origin.COMPUTED, (), Fact.NO)
"""Stands for every value that owes nothing to a tensor."""
HOLDERS = (Seq, Mapping, Instance, OneOf)

_ITEMS_A_STEP = 8
# Looking up a member of an enum is slow, and these are read for every node.
_NO, _MAY, _GRADIENT, _OPAQUE, _ZERO = Fact.NO, Fact.MAY, Flow.GRADIENT, Flow.OPAQUE, Flow.ZERO
_COMPUTED, _VERSION, _TENSOR = Origin.COMPUTED, Key.VERSION, Kind.TENSOR


class Recorder(Conditions):
    def __init__(self) -> None:
        super().__init__()
        self.heap = Heap()
        self.graph = FlowGraph("<module>")
        self.time = 0
        self.steps = 0
        """Work done, in units of about one simple statement."""
        self.calls: tuple[Span, ...] = ()
        self.rounds: tuple[Round, ...] = ()
        self.switches = Store()
        self.switches.fields[Key.GRAD_MODE] = ENABLED
        self.scoped_mode: Value | None = None
        """Set by `with` or a decorator, and so restored however the block is left."""
        self.in_shadow = False
        """In code that does not run here, where only slips are of interest."""
        self._moment = Moment()

    def tick(self) -> int:
        self.time += 1
        return self.time

    def moment(self) -> Moment:
        last = self._moment
        if last.guard is not self.guard or last.calls is not self.calls or last.rounds is not self.rounds:
            last = self._moment = Moment(self.guard, self.calls, self.rounds)
        return last

    def emit(self, kind: type[E], span: Span, *details: Any) -> E:
        event = kind(self.tick(), span, self.moment(), *details)
        if not self.in_shadow or isinstance(event, Slip):
            self.graph.events.append(event)
        else:
            self.graph.dormant.add(kind)
        return event

    def grad_mode(self) -> GradMode:
        mode = self.scoped_mode or self.switches.fields[Key.GRAD_MODE]
        if isinstance(mode, OneOf):
            mode = self.narrow(mode)
        return mode if isinstance(mode, GradMode) else UNCERTAIN

    def node(self, span: Span, operation: str, origin: Origin, edges: tuple[Edge, ...], requires_grad: Fact) -> Node:
        self.time += 1
        node = Node(self.time, span, self.moment(), operation, origin, edges, requires_grad)
        self.graph.nodes.append(node)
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
        mode = self.grad_mode() if has_graph else ENABLED
        if mode.enabled is not False:
            return self.node(span, operation, origin, edges, has_graph if mode.enabled else _MAY)
        if origin is not _COMPUTED:
            edges = (*edges, Edge(self.node(span, operation, origin, (), _MAY)))
        severed = tuple(edge if edge.flow is Flow.SHAPE else edge._replace(flow=Flow.CUT) for edge in edges)
        node = self.node(span, operation, _COMPUTED, severed, _NO)
        node.cut, node.cause = Cut.NO_GRAD, mode.span
        return node

    def cut(self, span: Span, operation: str, cut: Cut, sources: Iterable[Node], leaf: Fact = _NO) -> Node:
        """A value without its sources' graph. With `leaf`, it starts a graph of its own."""
        edges = tuple(Edge(source, Flow.CUT) for source in sources if _has_history(source))
        node = self.node(span, operation, Origin.LEAF if leaf else _COMPUTED, edges, leaf)
        node.cut = cut if edges else None
        return node

    def tensor(self, node: Node) -> Symbol:
        node.is_tensor = True
        self.note_if_inference(node)
        return Symbol(node, _TENSOR)

    def note_if_inference(self, node: Node) -> None:
        mode = self.scoped_mode
        if type(mode) is GradMode and mode.is_inference and mode.span:
            self.graph.inference_tensors[node] = mode.span

    def plain(self) -> Symbol:
        return Symbol(CONSTANT, Kind.PLAIN)

    def datum(self) -> Symbol:
        """A value of unknown type that has no graph, such as a setting or a batch."""
        return Symbol(CONSTANT, Kind.UNKNOWN)

    def unknown(self, span: Span, operation: str, inputs: Iterable[Value] = (), kind: Kind = Kind.UNKNOWN) -> Symbol:
        """A value from code that was not followed. It keeps the provenance of what that code was given."""
        edges = tuple([Edge(node, _OPAQUE) for value in inputs for node in self.nodes_in(value)])
        return Symbol(self.node(span, operation, Origin.UNKNOWN, edges, _MAY), kind)

    def twin(self, symbol: Symbol) -> Symbol:
        """Another object of the same provenance, which takes its own name and its own writes."""
        node = self.node_of(symbol)
        if node is not CONSTANT:
            node = self.node(node.span, node.operation, _COMPUTED, (Edge(node),), node.requires_grad)
            node.is_tensor = symbol.kind is _TENSOR
        return Symbol(node, symbol.kind)

    def sequence(self, type: str, values: Iterable[Value], exact: bool = True, site: Span | None = None) -> Seq:
        return Seq(self.tick(), self.guard, type, Items(tuple(values), exact), site)

    def several(self, type: str, make: Callable[[], Value]) -> Seq:
        """Any number of such values. Two samples let a loop tell one round from the next."""
        return Seq(self.tick(), self.guard, type, Items((make(), make()), False, True))

    def mapping(self, site: Span | None = None) -> Mapping:
        return Mapping(self.tick(), self.guard, site)

    def node_of(self, value: Value) -> Node:
        """The present version of a symbol, or of a choice between symbols."""
        if type(value) is Symbol:
            version = value.fields.get(_VERSION)
            node = value.node if version is None else self.node_of(version)
            return node if value.base is None else self._refreshed(value, value.base, node)
        if type(value) is OneOf:
            narrowed = self.narrow(value)
            return self._merged(narrowed) if type(narrowed) is OneOf else self.node_of(narrowed)
        return CONSTANT

    def set_version(self, symbol: Symbol, node: Node, site: Span | None = None) -> None:
        node.is_tensor = node.is_tensor or symbol.kind is _TENSOR
        node.name = node.name or symbol.node.name
        self.heap.write(symbol, _VERSION, Symbol(node, symbol.kind), site)

    def nodes_in(self, value: Value) -> list[Node]:
        """Of the value itself, or of all that it contains."""
        if type(value) is Symbol:
            node = self.node_of(value)
            return [] if node is CONSTANT else [node]
        if _is_simple_choice(value):
            return [self.node_of(value)]
        if not isinstance(value, HOLDERS):
            return []
        if type(value) is Seq and all(type(each) is Symbol or _is_simple_choice(each) for each in value.items.values):
            self.steps += len(value.items.values) // _ITEMS_A_STEP
            return [node for node in dict.fromkeys(map(self.node_of, value.items.values)) if node is not CONSTANT]
        inside = list(contents(value))
        self.steps += len(inside) // _ITEMS_A_STEP
        nodes = dict.fromkeys(self.node_of(inner) for inner in inside if type(inner) is Symbol)
        return [node for node in nodes if node is not CONSTANT]

    def _refreshed(self, view: Symbol, base: Symbol, node: Node) -> Node:
        """A view shares what has been written to its base since."""
        if _VERSION not in base.fields or (written := self.node_of(base)).time <= node.time:
            return node
        has_graph = max(node.requires_grad, min(written.requires_grad, _MAY))
        refreshed = self.node(node.span, node.operation, _COMPUTED, (Edge(node), Edge(written, _OPAQUE)), has_graph)
        self.set_version(view, refreshed)
        return refreshed

    def _merged(self, choice: OneOf) -> Node:
        edges = tuple(Edge(self._node_for_option(option), _GRADIENT, guard) for guard, option in choice.options)
        if choice.merged is None or choice.merged.edges != edges:
            sources = [edge.source for edge in edges]
            latest = max(sources, key=lambda source: source.time)
            if all(source is latest for source in sources):
                return latest
            facts = {source.requires_grad for source in sources}
            merged = self.node(latest.span, "merge", Origin.MERGE, edges, facts.pop() if len(facts) == 1 else _MAY)
            merged.name, merged.is_tensor = latest.name, all(source.is_tensor for source in sources)
            leaves = {leaf_of(source) for source in sources}
            merged.leaf = leaves.pop() if len(leaves) == 1 else None
            choice.merged = merged
        return choice.merged

    def _node_for_option(self, option: Value) -> Node:
        if isinstance(option, (Seq, Mapping, Instance)) and (nodes := self.nodes_in(option)):
            return self.computed(nodes[0].span, "contents", [Edge(node, _OPAQUE) for node in nodes])
        return self.node_of(option)


def _is_simple_choice(value: Value) -> bool:
    return type(value) is OneOf and not any(isinstance(option, HOLDERS) for _, option in value.options)


def _has_history(node: Node) -> bool:
    return bool(node.requires_grad or node.edges)


def contents(value: Value) -> Iterator[Value]:
    """The value and all that can be reached from it through containers and attributes, each once."""
    seen: set[Value] = set()
    pending = [value]
    while pending:
        value = pending.pop()
        if value in seen:
            continue
        seen.add(value)
        yield value
        if isinstance(value, (Seq, Mapping, Instance)):
            pending.extend(reversed(value.fields.values()))
        elif isinstance(value, Items):
            pending.extend(reversed(value.values))
        elif isinstance(value, OneOf):
            pending.extend(option for _, option in value.options)
