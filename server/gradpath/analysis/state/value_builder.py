"""Making values, and finding the node that each has at present."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from gradpath.analysis.state.budget import Budget
from gradpath.analysis.state.conditions import Conditions
from gradpath.analysis.state.graph_builder import GradModes, GraphBuilder
from gradpath.analysis.state.heap import Heap
from gradpath.analysis.state.picks import Picks
from gradpath.analysis.state.values import (
    TENSORS,
    Condition,
    Const,
    GradMode,
    Instance,
    Items,
    Key,
    Kind,
    Mapping,
    OneOf,
    Seq,
    Symbol,
    Value,
)
from gradpath_rules.flow.moment import Moment
from gradpath_rules.flow.nodes import Edge, Fact, Flow, Node, Origin
from gradpath_rules.queries.walks import leaf_of
from gradpath_rules.span import Span

CONSTANT = Node(0, Span("", 0, 0, 0, 0), Moment(), "constant", Origin.COMPUTED, (), Fact.NO)
"""It stands for every value that owes nothing to a tensor."""
HOLDERS = (Seq, Mapping, Instance, OneOf)

_ITEMS_A_STEP = 8
# Looking up a member of an enum is slow, and these are read for every value.
_MAY, _GRADIENT, _OPAQUE, _COMPUTED = Fact.MAY, Flow.GRADIENT, Flow.OPAQUE, Origin.COMPUTED
_VERSION, _TENSOR, _PLAIN, _UNKNOWN = Key.VERSION, Kind.TENSOR, Kind.PLAIN, Kind.UNKNOWN


class ValueBuilder:
    def __init__(
        self, heap: Heap, conditions: Conditions, builder: GraphBuilder, grad_mode: GradModes, budget: Budget
    ) -> None:
        self._heap = heap
        self._conditions = conditions
        self._builder = builder
        self._grad_mode = grad_mode
        self._budget = budget
        self.frozen: list[Symbol] = []
        """The parameters that were frozen, and that unknown code could unfreeze."""
        self.picks = Picks(heap)
        self.trainable_changes = 0
        """How often a trainable has been frozen, unfrozen, or given to a module that was already built."""

    def tensor(self, node: Node) -> Symbol:
        node.is_tensor = True
        self.note_if_inference(node)
        return Symbol(node, _TENSOR)

    def note_if_inference(self, node: Node) -> None:
        mode = self._grad_mode.scoped
        if type(mode) is GradMode and mode.is_inference and mode.span:
            self._builder.graph.inference_tensors[node] = mode.span

    def plain(self) -> Symbol:
        return Symbol(CONSTANT, _PLAIN)

    def untracked(self) -> Symbol:
        """A value of unknown type that has no graph, such as a setting or a batch."""
        return Symbol(CONSTANT, _UNKNOWN)

    def unknown(self, span: Span, operation: str, inputs: Iterable[Value] = (), kind: Kind = Kind.UNKNOWN) -> Symbol:
        """A value from code that was not followed. It keeps the provenance of what that code was given."""
        edges = tuple([Edge(node, _OPAQUE) for value in inputs for node in self.nodes_in(value)])
        return Symbol(self._builder.node(span, operation, Origin.UNKNOWN, edges, _MAY), kind)

    def copy_of(self, symbol: Symbol) -> Symbol:
        """Another object of the same provenance, which takes its own name and its own writes."""
        node = self.node_of(symbol)
        if node is not CONSTANT:
            node = self._builder.node(node.span, node.operation, _COMPUTED, (Edge(node),), node.requires_grad)
            node.is_tensor = symbol.kind is _TENSOR
        return Symbol(node, symbol.kind)

    def sequence(self, type: str, values: Iterable[Value], exact: bool = True, site: Span | None = None) -> Seq:
        return Seq(self._builder.tick(), self._conditions.guard, type, Items(tuple(values), exact), site)

    def several(self, type: str, make: Callable[[], Value]) -> Seq:
        """Any number of such values. Two samples let a loop tell one round from the next."""
        return Seq(self._builder.tick(), self._conditions.guard, type, Items((make(), make()), False, True))

    def mapping(self, site: Span | None = None) -> Mapping:
        return Mapping(self._builder.tick(), self._conditions.guard, site)

    def present(self, value: Value) -> Value:
        """Returns a stored value as the present path sees it."""
        if type(value) is not OneOf:
            return value
        return value.options[0][1] if len(value.options) == 1 else self._conditions.narrow(value)

    def as_symbol(self, value: Value) -> Symbol | None:
        """Returns a number, a tensor or a choice between them as one symbol, where its identity does not matter."""
        if type(value) is Symbol:
            return value
        if type(value) is Const:
            number = self.plain()
            number.literal = value
            return number
        if type(value) is not OneOf:
            return self.plain() if type(value) is Condition else None
        options = [each for each in value.options if not (type(each[1]) is Const and each[1].value is None)]
        if not options or not all(isinstance(option, (Symbol, Const, Condition)) for _, option in options):
            return None
        if len(options) == 1:
            return self.as_symbol(options[0][1])
        kinds = {option.kind if type(option) is Symbol else Kind.PLAIN for _, option in options}
        if len(kinds) > 1:
            kinds = {Kind.LIKELY_TENSOR if kinds & TENSORS else Kind.UNKNOWN}
        return Symbol(self.node_of(value if len(options) == len(value.options) else OneOf(tuple(options))), kinds.pop())

    def node_of(self, value: Value) -> Node:
        """The present version of a symbol, or of a choice between symbols."""
        if type(value) is Symbol:
            version = value.fields.get(_VERSION)
            node = value.node if version is None else self.node_of(version)
            return node if value.base is None else self._refreshed(value, value.base, node)
        if type(value) is OneOf:
            narrowed = self._conditions.narrow(value)
            return self._merged(narrowed) if type(narrowed) is OneOf else self.node_of(narrowed)
        return CONSTANT

    def set_version(self, symbol: Symbol, node: Node, site: Span | None = None) -> None:
        if node is not CONSTANT:  # Every analysis shares that one.
            self._heap.edit(node).is_tensor = node.is_tensor or symbol.kind is _TENSOR
            node.name = node.name or symbol.node.name
        self.trainable_changes += symbol.is_parameter
        self._heap.write(symbol, _VERSION, Symbol(node, symbol.kind), site)

    def nodes_in(self, value: Value) -> list[Node]:
        """Returns the node of the value itself, or those of all that it contains."""
        if type(value) is Symbol:
            node = self.node_of(value)
            return [] if node is CONSTANT else [node]
        if _is_simple_choice(value):
            return [self.node_of(value)]
        if not isinstance(value, HOLDERS):
            return []
        if type(value) is Seq and all(type(each) is Symbol or _is_simple_choice(each) for each in value.items.values):
            self._budget.charge(len(value.items.values) // _ITEMS_A_STEP)
            return [node for node in dict.fromkeys(map(self.node_of, value.items.values)) if node is not CONSTANT]
        inside = list(contents(value))
        self._budget.charge(len(inside) // _ITEMS_A_STEP)
        nodes = dict.fromkeys(self.node_of(inner) for inner in inside if type(inner) is Symbol)
        return [node for node in nodes if node is not CONSTANT]

    def _refreshed(self, view: Symbol, base: Symbol, node: Node) -> Node:
        """A view shares what has been written to its base since."""
        if _VERSION not in base.fields or (written := self.node_of(base)).time <= node.time:
            return node
        has_graph = max(node.requires_grad, min(written.requires_grad, _MAY))
        refreshed = self._builder.node(
            node.span, node.operation, _COMPUTED, (Edge(node), Edge(written, _OPAQUE)), has_graph
        )
        self.set_version(view, refreshed)
        return refreshed

    def _merged(self, choice: OneOf) -> Node:
        edges = tuple(Edge(self._node_for_option(option), _GRADIENT, guard) for guard, option in choice.options)
        if (merged := choice.merged) is None or merged.edges != edges:
            sources = [edge.source for edge in edges]
            latest = max(sources, key=lambda source: source.time)
            if all(source is latest for source in sources):
                return latest
            facts = {source.requires_grad for source in sources}
            merged = self._builder.node(
                latest.span, "merge", Origin.MERGE, edges, facts.pop() if len(facts) == 1 else _MAY
            )
            merged.name, merged.is_tensor = latest.name, all(source.is_tensor for source in sources)
            leaves = {leaf_of(source) for source in sources}
            merged.leaf = leaves.pop() if len(leaves) == 1 else None
            self._heap.edit(choice).merged = merged
        return merged

    def _node_for_option(self, option: Value) -> Node:
        if isinstance(option, (Seq, Mapping, Instance)) and (nodes := self.nodes_in(option)):
            return self._builder.computed(nodes[0].span, "contents", [Edge(node, _OPAQUE) for node in nodes])
        return self.node_of(option)


def _is_simple_choice(value: Value) -> bool:
    return type(value) is OneOf and not any(isinstance(option, HOLDERS) for _, option in value.options)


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
        if type(value) is Symbol or type(value) is Const:  # Nearly all are, and `isinstance` is slow to say no.
            continue
        if isinstance(value, (Seq, Mapping, Instance)):
            pending.extend(reversed(value.fields.values()))
        elif isinstance(value, Items):
            pending.extend(reversed(value.values))
        elif isinstance(value, OneOf):
            pending.extend(option for _, option in value.options)
