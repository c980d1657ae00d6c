"""`copy.deepcopy`, which gives a module new parameters."""

from __future__ import annotations

import dataclasses

from gradpath.analysis.state.machine import FunctionModel, Machine
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.state.value_builder import CONSTANT
from gradpath.analysis.state.values import (
    NONE,
    Call,
    Instance,
    Items,
    Kind,
    Mapping,
    Module,
    OneOf,
    Optim,
    Seq,
    Store,
    Symbol,
    Value,
)
from gradpath_rules.flow.nodes import Fact, Layer, Origin
from gradpath_rules.queries.walks import leaf_of
from gradpath_rules.span import Span

FUNCTIONS = Registry[FunctionModel]()


@FUNCTIONS.on("copy.deepcopy")
def _deepcopy(m: Machine, call: Call) -> Value:
    copy = _Copier(m, m.span(call.site)).copy(call.argument(0, "x") or NONE)
    if type(copy) is Module:
        copy.is_registered, copy.layer.is_prepared = False, True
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
        self._m.budget.charge()
        if type(value) is Items:
            return Items(tuple(map(self.copy, value.values)), value.exact, value.alike)
        if type(value) is OneOf:
            return OneOf(tuple((guard, self.copy(option)) for guard, option in value.options))
        if type(value) is Symbol:
            return self._copies.setdefault(value, self._symbol(value))
        if type(value) is Optim:  # The copy holds whichever of its parameters are copied with it.
            return self._copies.setdefault(value, self._m.values.unknown(self._span, "deepcopy"))
        if not isinstance(value, (Instance, Seq, Mapping)):
            return value
        twin = self._copies[value] = self._empty(value)
        twin.fields.update({key: self.copy(field) for key, field in value.fields.items()})
        return twin

    def _empty(self, store: Instance | Seq | Mapping) -> Store:
        m = self._m
        if isinstance(store, Module):
            layer = self._layers[store.layer] = dataclasses.replace(
                store.layer,
                parent=self._layers.get(store.layer.parent),
                loads=(),  # The original keeps what was loaded, whatever is done to the copy.
                is_prepared=store.layer.is_prepared or bool(store.layer.loads),
            )
            module = Module(m.builder.tick(), m.conditions.guard, store.cls, layer, store.kind)
            module.built_at, module.is_registered, module.is_sampled = (
                m.builder.time,
                store.is_registered,
                store.is_sampled,
            )
            return module
        if isinstance(store, Instance):
            return Instance(m.builder.tick(), m.conditions.guard, store.cls)
        return m.values.sequence(store.type, ()) if isinstance(store, Seq) else m.values.mapping()

    def _symbol(self, symbol: Symbol) -> Symbol:
        m, node = self._m, self._m.values.node_of(symbol)
        if node is CONSTANT:
            return symbol
        if not node.is_tensor and not symbol.is_parameter:
            unknown = m.values.unknown(self._span, "deepcopy", (), symbol.kind)
            if symbol.kind is Kind.MODULE:
                unknown.built_by = symbol.built_by or (None, None)
            return unknown
        is_trainable = leaf_of(node) is not None and node.requires_grad is not Fact.NO
        fact = node.requires_grad if is_trainable else min(node.requires_grad, Fact.MAY)
        made = m.builder.node(node.span, node.operation, Origin.LEAF if is_trainable else Origin.COMPUTED, (), fact)
        made.name, made.layer = node.name, self._layers.get(symbol.node.layer)
        copy = m.values.tensor(made)
        copy.is_parameter, copy.is_registered = symbol.is_parameter, symbol.is_registered
        return copy
