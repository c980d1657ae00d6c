"""Summaries of calls, which spare a whole program from running the same code in every round of every loop.

A call that has been followed twice in one context, and that only computed a result, is not followed there again. Its
result then depends on the last one, and on those arguments that the last one depended on.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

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
    OneOf,
    Optim,
    Seq,
    Store,
    Symbol,
    Value,
    identity,
)
from gradpath_rules.flow.events import Carry, Escape, NamedLoss, Write
from gradpath_rules.flow.local_events import LocalEvent
from gradpath_rules.flow.nodes import Edge, Fact, Flow, Node, Origin
from gradpath_rules.queries.walks import ancestors, is_open

_FEWEST_STEPS = 12
"""A shorter call is as quick to follow."""
_SAID_ONCE = (LocalEvent, NamedLoss, Carry, Write)


@dataclass
class _Summary:
    runs: int
    result: Value
    arguments: list[list[Node]]
    began: int
    flags: list[tuple[Store, object, Value]]
    """The constants that it leaves in older objects, such as `training`."""


def summarised(m: Machine, function: Function, call: Call, follow: Callable[[], Value]) -> Value:
    is_recording = m.grad_mode.current().enabled
    signature = (_signature(m, value) for value in call.values)
    key = m.stack.context, call.site, function.node, function.scope, is_recording, m.values.flag_changes, *signature
    context = m.files.lazy.setdefault(key, object())
    summary: _Summary | None = m.files.lazy.get(context)
    if summary and summary.runs >= (1 if is_recording is False else 2):
        return _replayed(m, summary, call)
    mark, steps, began = len(m.heap.trail), m.budget.steps, m.builder.time
    first_event, flag_changes = len(m.builder.graph.events), m.values.flag_changes
    outer, m.stack.context = m.stack.context, context
    result = follow()
    m.stack.context = outer
    if m.budget.steps - steps < _FEWEST_STEPS or m.builder.is_dry_run or flag_changes != m.values.flag_changes:
        return result
    changes = [(store, key, new) for (store, key), (new, _) in m.heap.changes(mark).items() if store.born <= began]
    is_pure = _is_data(result, began) and all(_is_idle(m, value) for _, _, value in changes)
    if is_pure and all(map(_is_said_once, m.builder.graph.events[first_event:])):
        arguments = [_nodes_of(m, value) for value in call.values]
        flags = [change for change in changes if type(change[2]) is Const]
        m.files.lazy[context] = _Summary(summary.runs + 1 if summary else 1, result, arguments, began, flags)
    elif summary:
        del m.files.lazy[context]
    return result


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
    return isinstance(event, _SAID_ONCE) or (type(event) is Escape and not (event.everything or event.optimizers))


def _is_data(value: Value, began: int, depth: int = 0) -> bool:
    """Returns whether it holds nothing new besides tensors, numbers and containers."""
    if type(value) is Symbol:
        return value.born <= began or not (value.weights or value.is_parameter or value.node.origin is Origin.LEAF)
    if isinstance(value, (Instance, Optim)):
        return value.born <= began
    inner = _parts(value)
    return not inner or (depth < 4 and all(_is_data(each, began, depth + 1) for each in inner))


def _is_idle(m: Machine, value: Value, depth: int = 0) -> bool:
    """Returns whether nothing can be trained through it."""
    if type(value) is Symbol:
        return m.values.node_of(value).requires_grad is not Fact.MUST and not value.weights
    if isinstance(value, (Instance, Optim)):
        return False
    inner = _parts(value)
    return not inner or (depth < 4 and all(_is_idle(m, each, depth + 1) for each in inner))


def _parts(value: Value) -> list[Value]:
    if type(value) is OneOf:
        return [option for _, option in value.options]
    if type(value) is Mapping and value.is_settings:
        return []
    if isinstance(value, (Seq, Mapping)):
        return list(value.fields.values())
    return list(value.values) if type(value) is Items else []


def _nodes_of(m: Machine, value: Value) -> list[Node]:
    return [] if isinstance(value, Instance) else m.values.nodes_in(value)


def _replayed(m: Machine, summary: _Summary, call: Call) -> Value:
    span, arguments = m.span(call.site), [_nodes_of(m, value) for value in call.values]

    def again(value: Value) -> Value:
        if type(value) is Items:
            return Items(tuple(map(again, value.values)), value.exact, value.alike)
        if type(value) is OneOf:
            return m.branches.any_of([again(option) for _, option in value.options])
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
        edges = tuple(Edge(each, Flow.OPAQUE) for each in sources)
        node = m.builder.node(span, old.operation, Origin.COMPUTED, edges, old.requires_grad)
        node.is_tensor = old.is_tensor
        return Symbol(node, value.kind)

    m.budget.charge()
    for store, key, value in summary.flags:
        m.heap.write(store, key, value)
    return again(summary.result)


def _passed_on(summary: _Summary, result: Node, arguments: list[list[Node]]) -> list[Node]:
    """The new arguments in whose places the old ones got gradient from the result."""
    if not result.requires_grad or not any(node.requires_grad for nodes in arguments for node in nodes):
        return []
    inside = ancestors((result,), lambda edge: is_open(edge) and edge.source.time > summary.began)
    reached = {edge.source for node in inside for edge in node.edges if is_open(edge)} | inside
    pairs = zip(summary.arguments, arguments, strict=True)
    return [node for old, new in pairs if not reached.isdisjoint(old) for node in new]
