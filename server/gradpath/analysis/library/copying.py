"""`copy.deepcopy`, which gives a module new parameters."""

from __future__ import annotations

import dataclasses

from gradpath.analysis.core.machine import MODELS, Machine
from gradpath.analysis.core.notes import CLASS
from gradpath.analysis.core.recorder import CONSTANT
from gradpath.analysis.core.values import (
    NONE,
    Call,
    Instance,
    Items,
    Kind,
    Mapping,
    Module,
    OneOf,
    Seq,
    Store,
    Symbol,
    Value,
)
from gradpath_rules.flow.nodes import Fact, Layer, Origin
from gradpath_rules.queries.walks import leaf_of
from gradpath_rules.span import Span


@MODELS.on("copy.deepcopy")
def _deepcopy(m: Machine, call: Call) -> Value:
    copy = _Copier(m, m.span(call.site)).copy(call.argument(0, "x") or NONE)
    if type(copy) is Module:
        copy.is_adopted, copy.layer.is_prepared = False, True
        copy.layer.name, copy.layer.parent, copy.layer.span = None, None, m.span(call.site)
    return copy


class _Copier:
    def __init__(self, m: Machine, span: Span) -> None:
        self._m = m
        self._span = span
        self._copies: dict[Value, Value] = {}
        self._layers: dict[Layer | None, Layer] = {}

    def copy(self, value: Value) -> Value:
        if value in self._copies:
            return self._copies[value]
        self._m.steps += 1
        if type(value) is Items:
            return Items(tuple(map(self.copy, value.values)), value.exact, value.alike)
        if type(value) is OneOf:
            return OneOf(tuple((guard, self.copy(option)) for guard, option in value.options))
        if type(value) is Symbol:
            return self._copies.setdefault(value, self._symbol(value))
        if not isinstance(value, (Instance, Seq, Mapping)):
            return value
        twin = self._copies[value] = self._empty(value)
        twin.fields.update({key: self.copy(field) for key, field in value.fields.items()})
        return twin

    def _empty(self, store: Instance | Seq | Mapping) -> Store:
        m = self._m
        if isinstance(store, Module):
            layer = self._layers[store.layer] = dataclasses.replace(
                store.layer, parent=self._layers.get(store.layer.parent)
            )
            module = Module(m.tick(), m.guard, store.cls, layer, store.kind)
            module.built_at, module.is_adopted, module.is_sampled = m.time, store.is_adopted, store.is_sampled
            return module
        if isinstance(store, Instance):
            return Instance(m.tick(), m.guard, store.cls)
        return m.sequence(store.type, ()) if isinstance(store, Seq) else m.mapping()

    def _symbol(self, symbol: Symbol) -> Symbol:
        m, node = self._m, self._m.node_of(symbol)
        if node is CONSTANT:
            return symbol
        if not node.is_tensor and not symbol.is_parameter:
            unknown = m.unknown(self._span, "deepcopy", (), symbol.kind)
            if symbol.kind is Kind.MODULE:
                unknown.memo[CLASS] = symbol.memo.get(CLASS, (None, None))
            return unknown
        is_trainable = leaf_of(node) is not None and node.requires_grad is not Fact.NO
        fact = Fact.MUST if is_trainable else min(node.requires_grad, Fact.MAY)
        made = m.node(node.span, node.operation, Origin.LEAF if is_trainable else Origin.COMPUTED, (), fact)
        made.name, made.layer = node.name, self._layers.get(symbol.node.layer)
        copy = m.tensor(made)
        copy.is_parameter, copy.is_adopted = symbol.is_parameter, symbol.is_adopted
        return copy
