"""Using an unknown object as a list, a dict or a string."""

from __future__ import annotations

from gradpath.analysis.python.calls.escapes import escape
from gradpath.analysis.python.expressions.truth import matches
from gradpath.analysis.state.machine import Machine, SymbolMethodModel
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.state.value_builder import CONSTANT
from gradpath.analysis.state.values import (
    NONE,
    Call,
    Const,
    Kind,
    Slice,
    Symbol,
    Value,
    text_of,
)
from gradpath.analysis.torch.symbols.attributes import derived, part_of
from gradpath_rules.flow.nodes import Edge, Flow

SYMBOL_METHODS = Registry[SymbolMethodModel]()


@SYMBOL_METHODS.on("__getitem__")
def _item(m: Machine, receiver: Symbol, name: str, call: Call) -> Value | None:
    key = call.args[0]
    if receiver.kind is Kind.TENSOR and text_of(key):  # That would raise, so the code is for another model's result.
        return m.values.unknown(m.span(call.site), "item", [receiver])
    if receiver.kind is Kind.TENSOR or (receiver.is_tensor and type(key) is not Const):
        return None
    if type(key) is Const:
        return receiver.fields.get(("item", key.value)) or part_of(m, receiver, key.value, call.site)
    if m.values.nodes_in(key) and receiver.kind is Kind.UNKNOWN and type(key) is not Slice:
        return None
    return _some_item(m, receiver, call)


def _some_item(m: Machine, container: Symbol, call: Call) -> Symbol:
    item = derived(m, container, "item", call.site, Kind.UNKNOWN if container.kind is Kind.MODULE else container.kind)
    item.whole = container.owner
    return item


@SYMBOL_METHODS.on("__setitem__", "append", "extend", "insert", "appendleft")
def _store(m: Machine, receiver: Symbol, name: str, call: Call) -> Value | None:
    if receiver.is_tensor and name == "__setitem__" and not text_of(call.args[0]):
        return None
    nodes = [node for value in call.args[-1:] for node in m.values.nodes_in(value)]
    if nodes:
        escape(m, call.args[-1:], call.site)
    old = m.values.node_of(receiver)
    if nodes and not (old.requires_grad and m.grad_mode.current().enabled is False):  # What it held keeps its graph.
        held = [Edge(node, Flow.OPAQUE) for node in (old, *nodes) if node is not CONSTANT]
        m.values.set_version(receiver, m.builder.computed(m.span(call.site), name, held))
    if name == "__setitem__" and type(key := call.args[0]) is Const:
        m.heap.write(receiver, ("item", key.value), call.args[1])
    return NONE


@SYMBOL_METHODS.on("__iter__")
def _iterate(m: Machine, receiver: Symbol, name: str, call: Call) -> Value:
    def sample() -> Value:
        item = _some_item(m, receiver, call)
        item.node.is_tensor = item.kind is Kind.TENSOR and item.node is not CONSTANT
        return item

    return m.values.several("iterator", sample)


@SYMBOL_METHODS.on(
    "items", "values", "keys", "get", "pop", "copy", "children", "modules", "named_modules", "named_children"
)
def _view(m: Machine, receiver: Symbol, name: str, call: Call) -> Value | None:
    if receiver.kind is Kind.TENSOR:
        return None
    if name in ("get", "pop") and (key := text_of(call.argument(0))):
        if len(call.args) == 1:
            item = _item(m, receiver, name, call)
        else:
            item = m.branches.any_of([part_of(m, receiver, key, call.site), call.args[1]])
        if name == "pop":
            m.heap.write(receiver, ("item", key), m.values.untracked())
        return item
    view = derived(m, receiver, name, call.site, Kind.UNKNOWN)
    view.whole = receiver.owner
    return view


@SYMBOL_METHODS.on("startswith", "endswith")
def _affix(m: Machine, receiver: Symbol, name: str, call: Call) -> Value:
    probe = text_of(call.argument(0))
    answer = matches(receiver, probe, getattr(str, name)) if probe else None
    return m.values.plain() if answer is None else m.branches.boolean(answer)
