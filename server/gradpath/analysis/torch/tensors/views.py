"""Results that share memory with their source, or may be that very tensor."""

from __future__ import annotations

from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.value_builder import CONSTANT
from gradpath.analysis.state.values import (
    TENSORS,
    Call,
    Const,
    External,
    Kind,
    Seq,
    Slice,
    Symbol,
    Value,
    text_of,
)
from gradpath.semantics.arguments import CONVERSIONS, short_name
from gradpath.semantics.operators import Alias, Operator
from gradpath_rules.flow.nodes import Cut, Edge, Fact, Flow
from gradpath_rules.queries.walks import leaf_of

_MAY_BE_ITSELF = CONVERSIONS | {"contiguous", "type_as", "flatten", "dropout"}
_DEFAULT_TYPES = ("torch.float", "torch.float32", "torch.FloatTensor")
_USUALLY_ITSELF = frozenset({"float", "cpu", "contiguous"})


def share_memory(m: Machine, view: Symbol, source: Symbol, operator: Operator, call: Call) -> None:
    if source.node is CONSTANT:
        return
    view.base, viewed = source.base or source, m.values.node_of(source)
    name = short_name(operator.name)
    if view.node.cut is Cut.NO_GRAD and viewed.requires_grad:
        # A view keeps the flag, and a conversion with nothing to do returns the tensor itself.
        view.node.requires_grad = Fact.MAY
        if name in _MAY_BE_ITSELF:
            view.node.cut, view.node.cause, view.node.edges = None, None, (Edge(viewed, Flow.OPAQUE),)
    if source.kind in TENSORS and (operator.alias is Alias.VIEW or (name == "getitem" and _is_basic(call.args[1]))):
        view.node.base = viewed
    elif view.node.cut is None and (name in _USUALLY_ITSELF or (name in ("to", "type") and _stays_put(call))):
        view.node.leaf = leaf_of(viewed)
    if name in _MAY_BE_ITSELF and leaf_of(viewed):
        m.heap.edit(view.base).conversions += (view,)


def _stays_put(call: Call) -> bool:
    def is_default(value: Value) -> bool:
        return text_of(value) == "cpu" or (type(value) is External and value.name in _DEFAULT_TYPES)

    return all(map(is_default, call.values[1:]))


def _is_basic(index: Value) -> bool:
    if type(index) is Seq:
        return index.type == "tuple" and all(type(each) is not Seq and _is_basic(each) for each in index.items.values)
    return type(index) in (Const, Slice) or (type(index) is Symbol and index.kind is Kind.PLAIN)
