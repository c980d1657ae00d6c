"""Taking several paths from one state, and joining the states that they end in."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from gradpath.analysis.state.budget import Budget
from gradpath.analysis.state.conditions import Conditions, Truth
from gradpath.analysis.state.graph_builder import GraphBuilder
from gradpath.analysis.state.heap import Arm, Heap, Place
from gradpath.analysis.state.value_builder import CONSTANT, ValueBuilder, contents
from gradpath.analysis.state.values import (
    FALSE,
    NONE,
    TENSORS,
    TRUE,
    Condition,
    Const,
    External,
    Items,
    Key,
    Kind,
    Module,
    OneOf,
    Scope,
    Seq,
    Symbol,
    Value,
    alternatives,
    identity,
    shared_lead,
)
from gradpath_rules.flow.moment import ALWAYS, Guard, compatible
from gradpath_rules.flow.nodes import Arithmetic, Edge, Fact, Flow, Origin
from gradpath_rules.queries.walks import leaf_of

MOST_OPTIONS = 6
MOST_SAMPLES = 24
_MOST_UNWIDENED = 4 * MOST_SAMPLES
_LONGEST_GUARD = 8
_JOINS_A_STEP = 2
# Looking up a member of an enum is slow, and these are read for every joined variable.
_VERSION, _ITEMS = Key.VERSION, Key.ITEMS

Path = Callable[[], Value | None]
"""Follows one path. It gives None if control does not reach the path's end."""


class Branches:
    def __init__(
        self, heap: Heap, conditions: Conditions, builder: GraphBuilder, values: ValueBuilder, budget: Budget
    ) -> None:
        self._heap = heap
        self._conditions = conditions
        self._builder = builder
        self._values = values
        self._budget = budget
        self.open_forks = 0

    def arm(self, mark: int, result: Value | None = None, leaving: Scope | None = None) -> Arm:
        return Arm(self._conditions.guard, self._builder.time, self._heap.changes(mark, leaving), result)

    def fork(self, paths: Iterable[tuple[Guard, Path]]) -> Value | None:
        """Follow each path under its guard, and go on from the join of those that end."""
        mark, outer, arms = len(self._heap.trail), self._conditions.guard, []
        self.open_forks += 1
        for guard, path in paths:
            self._conditions.guard = guard
            result = path()
            if result is not None:
                arms.append(self.arm(mark, result))
            self._heap.undo(mark)
        self.open_forks -= 1
        self._conditions.guard = outer
        return self.join(arms) if arms else None

    def either(self, literal: int, if_true: Path, if_false: Path) -> Value | None:
        return self.fork(
            ((self._conditions.assuming(literal), if_true), (self._conditions.assuming(-literal), if_false))
        )

    def for_each(self, choice: OneOf, action: Callable[[Value], Value | None]) -> Value:
        """Do something to whichever option it is."""
        outer = self._conditions.guard
        paths = [(outer | guard, _applied(action, option)) for guard, option in choice.options]
        result = self.fork(paths)
        self._conditions.guard = outer
        return result or self._values.plain()

    def join(self, arms: Sequence[Arm]) -> Value | None:
        """Apply the arms' changes to the state that they started from."""
        write = self._heap.write
        if len(arms) == 1:
            self._conditions.guard = arms[0].guard
            for (store, key), (value, site) in arms[0].changes.items():
                write(store, key, value, site)
            return arms[0].result
        shared = frozenset.intersection(*[arm.guard for arm in arms])
        if not shared <= self._conditions.guard:
            self._conditions.guard |= shared
        guards = [arm.guard - shared for arm in arms]
        sites = {place: site for arm in arms for place, (_, site) in arm.changes.items()}
        self._budget.charge(len(sites) // _JOINS_A_STEP)
        for place, site in sites.items():
            write(place[0], place[1], self._joined_at(place, arms, guards), site)
        results = [(guard, arm.result) for guard, arm in zip(guards, arms, strict=True) if arm.result is not None]
        return self.choice(results) if results else None

    def _joined_at(self, place: Place, arms: Sequence[Arm], guards: list[Guard]) -> Value:
        store, key = place
        before = store.fields.get(key)
        if before is None and key is _VERSION and isinstance(store, Symbol):
            before = Symbol(store.node, store.kind)
        elif before is None and key is _ITEMS:
            before = Items((), True)
        options, is_absent_somewhere = [], False
        for guard, arm in zip(guards, arms, strict=True):
            if change := arm.changes.get(place):
                options.append((guard, change[0]))
            elif store.born <= arm.time and compatible(store.guard, arm.guard):
                if before is None:
                    is_absent_somewhere = True
                else:
                    options.append((guard, before))
        if key is _ITEMS:
            return self._joined_items([(guard, items) for guard, items in options if isinstance(items, Items)])
        value = self.choice(options)
        if type(store) is Module and type(value) is Symbol and _loses_parameters(value, options):
            self._heap.edit(store.layer).is_prepared = True  # Its `parameters()` no longer lists them all.
        if is_absent_somewhere and type(store) is not Scope and type(value) is not OneOf:
            # A choice of one says "this, or nothing".
            return OneOf(((ALWAYS, value),))
        return value

    def _joined_items(self, options: list[tuple[Guard, Items]]) -> Items:
        lengths = {len(items.values) for _, items in options}
        if len(lengths) == 1 and all(items.exact for _, items in options):
            columns = range(lengths.pop())
            return Items(tuple(self.choice([(g, items.values[i]) for g, items in options]) for i in columns), True)
        holders: dict[Value, list[Guard]] = {}
        for guard, items in options:
            for value in dict.fromkeys(items.values):
                holders.setdefault(value, []).append(guard)
        joined = self.samples(
            value if len(guards) == len(options) else self._optional(value, frozenset.intersection(*guards))
            for value, guards in holders.items()
        )
        lead = options[0][1].values[: shared_lead([items for _, items in options])] if options else ()
        return Items(joined.values, False, lead=len(lead) if joined.values[: len(lead)] == lead else 0)

    def _optional(self, value: Value, guard: Guard) -> Value:
        """An item that only some paths have kept cannot make it certain that the whole has a graph."""
        if type(value) is Seq and value.type == "tuple" and value.items.exact and not value.names:
            members = tuple(self._optional(each, guard) for each in value.items.values)
            return value if members == value.items.values else self._values.sequence("tuple", members)
        if type(value) is not Symbol:
            return value
        node = self._values.node_of(value)
        edge = Edge(node, guard=guard)
        if node.origin is Origin.COMPUTED and len(node.edges) == 1 and node.edges[0].guard:
            if guard <= node.edges[0].guard or node.edges[0].flow is Flow.OPAQUE:
                return value
            edge = edge._replace(flow=Flow.OPAQUE)  # It was optional already, and more guards would cost too much.
        elif node.requires_grad is not Fact.MUST or leaf_of(node):
            return value
        maybe = self._builder.node(node.span, node.operation, Origin.COMPUTED, (edge,), Fact.MAY)
        maybe.name, maybe.arithmetic, maybe.is_tensor = node.name, Arithmetic.SAME, node.is_tensor
        return Symbol(maybe, value.kind)

    def samples(self, values: Iterable[Value]) -> Items:
        kept = tuple(values)
        if len(kept) > _MOST_UNWIDENED:
            kept = (*kept[:MOST_SAMPLES], self._widened([(ALWAYS, value) for value in kept[MOST_SAMPLES:]]))
        return Items(kept, False)

    def choice(self, options: Sequence[tuple[Guard, Value]]) -> Value:
        """Returns one value that stands for whichever of these holds."""
        first = options[0][1]
        if options[-1][1] is first and all(value is first for _, value in options):
            return first
        guards: dict[object, tuple[Guard, Value]] = {}
        for guard, value in options:
            for inner, option in value.options if type(value) is OneOf else ((ALWAYS, value),):
                if inner and not compatible(guard, inner):
                    continue
                key, both = _identity(option), guard | inner if len(inner) < _LONGEST_GUARD else guard
                guards[key] = (both & guards[key][0] if key in guards else both, option)
        flat = list(guards.values())
        if len(flat) <= 1:
            return flat[0][1] if flat else first
        if all(type(value) is Symbol and value.node is CONSTANT and value.kind is Kind.PLAIN for _, value in flat):
            return self._values.plain()
        return OneOf(tuple(flat)) if len(flat) <= MOST_OPTIONS else self._widened(flat)

    def any_of(self, values: Sequence[Value]) -> Value:
        self._budget.charge(len(values) // MOST_OPTIONS)
        picks = [self._conditions.fresh() for _ in values]
        self._conditions.picks.update(picks)
        return self.choice([(frozenset((pick,)), value) for pick, value in zip(picks, values, strict=True)])

    def _widened(self, options: list[tuple[Guard, Value]]) -> Symbol:
        """The options are too many to tell apart, so only their provenance is kept."""
        node = self._values.node_of(OneOf(tuple(options)))
        for inner in (inner for _, value in options if type(value) is Module for inner in contents(value)):
            if type(inner) is Module:
                self._heap.edit(inner.layer).is_prepared = True  # Who holds it, or loads it, is no longer seen.
        kinds = {value.kind if type(value) is Symbol else type(value) for _, value in options}
        if kinds <= {Const, Kind.PLAIN}:
            return Symbol(node, Kind.PLAIN)
        if node is CONSTANT:
            return self._values.untracked()
        if kinds <= {*TENSORS, Const, Kind.UNKNOWN, Kind.PLAIN} and kinds & TENSORS:
            return Symbol(node, Kind.LIKELY_TENSOR)
        merged = self._values.unknown(node.span, "merge", [Symbol(node, Kind.UNKNOWN)])
        if Module in kinds and kinds <= {Module, Kind.MODULE, Const}:
            # Whoever registers it has parameters that can no longer be listed.
            merged.kind, merged.fields[Key.OPEN] = Kind.MODULE, NONE
        return merged

    def boolean(self, truth: Truth) -> Value:
        return TRUE if truth is True else FALSE if truth is False else Condition(truth)

    @contextmanager
    def dry_run(self) -> Iterator[None]:
        """Runs the block for its local events alone."""
        mark, saved = len(self._heap.trail), (self._conditions.guard, self._builder.is_dry_run)
        self._builder.is_dry_run = True
        self.open_forks += 1
        yield
        self.open_forks -= 1
        self._heap.undo(mark)
        self._conditions.guard, self._builder.is_dry_run = saved


def _loses_parameters(joined: Symbol, options: list[tuple[Guard, Value]]) -> bool:
    held = (each for _, option in options for each in alternatives(option))
    return not joined.is_parameter and any(type(each) is Symbol and each.is_parameter for each in held)


def _applied(action: Callable[[Value], Value | None], option: Value) -> Path:
    return lambda: action(option) or NONE


def _identity(value: Value) -> object:
    return value.name if type(value) is External else identity(value)
