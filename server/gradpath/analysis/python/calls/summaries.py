"""Summaries of calls, which spare a whole program from running the same code in every round of every loop.

A call that has been followed twice in one context, and that only computed a result, is not followed there again. Its
result then depends on the last one, and on those arguments that the last one depended on.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from gradpath.analysis.state.heap import Place
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.value_builder import CONSTANT
from gradpath.analysis.state.values import (
    Call,
    Condition,
    Const,
    Function,
    Instance,
    Items,
    Key,
    Mapping,
    Module,
    OneOf,
    Optim,
    Seq,
    Store,
    Symbol,
    Value,
    identity,
)
from gradpath_rules.flow.events import (
    Backward,
    Clip,
    Escape,
    GradAssigned,
    GradRead,
    ManualUpdate,
    ModeSet,
    RetainGrad,
    ScalerUpdate,
    SchedulerStep,
    Step,
    Unscale,
    ZeroGrad,
)
from gradpath_rules.flow.nodes import Edge, Fact, Flow, Node, Origin
from gradpath_rules.queries.walks import ancestors, is_open

_FEWEST_STEPS = 12
"""A shorter call is as quick to follow."""
_PROTOCOL = (Backward, Step, ZeroGrad, Clip, Unscale, ScalerUpdate, ManualUpdate, GradRead, GradAssigned, RetainGrad)
_REGIME = (ModeSet, SchedulerStep)


@dataclass
class _Summary:
    runs: int
    result: Value
    arguments: list[list[Node]]
    began: int
    changes: dict[Place, Value]
    """What it leaves in older objects."""


def summarised(m: Machine, function: Function, call: Call, follow: Callable[[], Value]) -> Value:
    is_recording, lazy = m.grad_mode.current().enabled, m.files.lazy
    signature = (_signature(m, value) for value in call.values)
    kind = function.node, function.scope, is_recording, m.values.trainable_changes, *signature
    context = lazy.setdefault((m.stack.context, call.site, kind), object())
    keys = [context]
    if call.args and type(call.args[0]) is Module and not _has_graph(m, call):
        keys.append((kind, min(m.builder.backward_calls, 2)))  # A model that is given only data acts alike anywhere.
    has_lapsed = is_recording and _has_left_training_mode(m, context)
    for summary in () if has_lapsed else filter(None, map(lazy.get, keys)):
        if summary.runs >= 2 or (is_recording is False and all(isinstance(s, Instance) for s, _ in summary.changes)):
            return _replayed(m, summary, call)
    mark, steps, began = len(m.heap.trail), m.budget.steps, m.builder.time
    first_event, trainable_changes = len(m.builder.graph.events), m.values.trainable_changes
    outer, m.stack.context = m.stack.context, context
    result = follow()
    m.stack.context = outer
    if (
        m.budget.steps - steps < _FEWEST_STEPS
        or m.builder.is_dry_run
        or trainable_changes != m.values.trainable_changes
    ):
        return result
    changes = {place: value for place, (value, _) in m.heap.changes(mark).items() if place[0].born <= began}
    if all(map(_is_said_once, m.builder.graph.events[first_event:])) and _is_repeatable(m, result, changes, began):
        changes = {place: value for place, value in changes.items() if type(place[0]) is not Symbol}
        arguments = [_nodes_of(m, value) for value in call.values]
        for key in keys:
            # One that fills its caller's list changes another object each time, and cannot be replayed.
            runs = lazy[key].runs + 1 if key in lazy and lazy[key].changes.keys() == changes.keys() else 1
            lazy[key] = _Summary(runs, result, arguments, began, changes)
    return result


def _has_left_training_mode(m: Machine, context: object) -> bool:
    """A replay has no dropout in it, so a call is followed again once it finds a module in evaluation mode."""
    evaluating, key = m.builder.evaluating, (context, "evaluating")
    known = m.files.lazy.get(key, evaluating)
    m.files.lazy[key] = known | evaluating
    return not evaluating <= known


def _has_graph(m: Machine, call: Call) -> bool:
    return any(node.requires_grad is Fact.MUST for value in call.values for node in _nodes_of(m, value))


def _is_repeatable(m: Machine, result: Value, changes: dict[Place, Value], began: int) -> bool:
    """It builds no object, and writes no graph into a tensor that it was given."""
    written = (value for (store, _), value in changes.items() if type(store) is Symbol)
    if any(node.requires_grad is Fact.MUST for value in written for node in _nodes_of(m, value)):
        return False
    return all(_is_data(value, began) for value in (result, *changes.values()))


def _signature(m: Machine, value: Value) -> object:
    """Returns what a callee may branch on, or train through."""
    if type(value) is Symbol:
        return value if value.weights or value.is_parameter or value.optim else m.values.node_of(value).requires_grad
    if type(value) is Const:
        return None if type(value.value) in (int, float) and value.value not in (0, 1) else identity(value)
    if type(value) is Seq:
        return tuple(_signature(m, each) for each in value.items.values[:8] if type(each) is not Seq)
    if type(value) is OneOf:
        return tuple(_signature(m, each) for _, each in value.options)
    return None if isinstance(value, (Mapping, Condition)) else value.node if type(value) is Function else value


def _is_said_once(event: object) -> bool:
    """Returns whether the event would tell nothing new if it came again."""
    return not isinstance(event, (*_PROTOCOL, *_REGIME)) and not (
        type(event) is Escape and (event.everything or event.optimizers)
    )


def _is_data(value: Value, began: int, depth: int = 0) -> bool:
    """Returns whether it holds nothing new besides tensors, numbers, containers and records."""
    if type(value) is Symbol:
        return value.born <= began or not (value.weights or value.is_parameter or value.node.origin is Origin.LEAF)
    if isinstance(value, (Instance, Optim)) and (value.born <= began or type(value) is not Instance):
        return value.born <= began
    inner = _parts(value)
    return not inner or (depth < 6 and all(_is_data(each, began, depth + 1) for each in inner))


def _parts(value: Value) -> list[Value]:
    if type(value) is OneOf:
        return [option for _, option in value.options]
    if type(value) is Mapping and value.is_settings:
        return []
    if type(value) in (Seq, Mapping, Instance) and isinstance(value, Store):
        return list(value.fields.values())
    return list(value.values) if type(value) is Items else []


def _nodes_of(m: Machine, value: Value) -> list[Node]:
    is_inert = isinstance(value, Instance) or (type(value) is Mapping and value.is_settings)
    return [] if is_inert else m.values.nodes_in(value)


def _replayed(m: Machine, summary: _Summary, call: Call) -> Value:
    span, arguments = m.span(call.site), [_nodes_of(m, value) for value in call.values]

    def again(value: Value) -> Value:
        if type(value) is Items:
            return Items(tuple(map(again, value.values)), value.exact, value.alike)
        if type(value) is OneOf:
            return m.branches.any_of([again(option) for _, option in value.options])
        if isinstance(value, (Seq, Mapping, Instance)) and value.born <= summary.began:
            return value
        if type(value) is Instance:
            record = Instance(m.builder.tick(), m.conditions.guard, value.cls)
            record.fields = {key: again(field) for key, field in value.fields.items()}
            return record
        if type(value) is Seq:
            copy = m.values.sequence(value.type, ())
            copy.fields[Key.ITEMS], copy.names = again(value.items), value.names
            return copy
        if type(value) is Mapping and not value.is_settings:
            table = m.values.mapping()
            table.fields = {key: again(entry) for key, entry in value.fields.items()}
            return table
        if type(value) is Condition:
            return m.values.plain()
        if type(value) is not Symbol or (value.born <= summary.began and (value.weights or value.is_parameter)):
            return value
        old = m.values.node_of(value)
        if old is CONSTANT:
            return Symbol(old, value.kind)
        sources = [old, *_passed_on(summary, old, arguments)]
        edges = tuple(Edge(each, Flow.OPAQUE, is_repeat=each is old and old.time > summary.began) for each in sources)
        node = m.builder.node(span, old.operation, Origin.COMPUTED, edges, old.requires_grad)
        node.is_tensor = old.is_tensor
        return Symbol(node, value.kind)

    m.budget.charge()
    for (store, key), value in summary.changes.items():
        m.heap.write(store, key, again(value))
    return again(summary.result)


def _passed_on(summary: _Summary, result: Node, arguments: list[list[Node]]) -> list[Node]:
    """The new arguments in whose places the old ones got gradient from the result."""
    if not result.requires_grad or not any(node.requires_grad for nodes in arguments for node in nodes):
        return []
    inside = ancestors((result,), lambda edge: is_open(edge) and edge.source.time > summary.began)
    reached = {edge.source for node in inside for edge in node.edges if is_open(edge)} | inside
    pairs = zip(summary.arguments, arguments, strict=True)
    return [node for old, new in pairs if not reached.isdisjoint(old) for node in new]
