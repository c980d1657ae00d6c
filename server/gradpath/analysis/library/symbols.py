"""Calling a tensor's methods, and objects that could not be worked out."""

from __future__ import annotations

import ast

from gradpath.analysis.core.machine import CALLS, METHODS, Machine, Table
from gradpath.analysis.core.notes import FETCHED_FROM, USED_AS_TENSOR, WEIGHTS
from gradpath.analysis.core.recorder import CONSTANT
from gradpath.analysis.core.syntax import last_name
from gradpath.analysis.core.values import TENSORS, Call, Const, Kind, Symbol, Value, alternatives, is_tensor
from gradpath.analysis.language.escapes import escape, unknown_call
from gradpath.analysis.language.members import stand_in
from gradpath.analysis.library.construction import opaque_module
from gradpath.analysis.library.constructors import new_tensor, wanted_flag
from gradpath.analysis.library.distributions import distribution_method
from gradpath.analysis.library.externals import play
from gradpath.analysis.library.operations import apply
from gradpath.analysis.library.symbol_attributes import part_of
from gradpath.semantics import vocabulary
from gradpath.semantics.frameworks import role_of_method
from gradpath.semantics.operators import Operator, Result, operator
from gradpath_rules.flow.nodes import Edge, Flow, Origin

SPECIAL = Table()
"""By method name: `(machine, receiver, name, call) -> Value | None`, where None declines."""


@METHODS.on(Symbol)
def _method(m: Machine, receiver: Symbol, name: str, call: Call) -> Value:
    if name in receiver.fields:
        return m.call(receiver.fields[name], call)
    if receiver.kind is Kind.DISTRIBUTION and not name.startswith("__"):
        return distribution_method(m, receiver, name, call)
    if name in SPECIAL and (result := SPECIAL[name](m, receiver, name, call)):
        special: Value = result
        return special
    found = operator(f"Tensor.{name}")
    if found and not found.is_property and _is_tensor_method(receiver, name):
        return _tensor_method(m, receiver, found, name, call)
    if role := role_of_method(name):
        return play(m, role, name, call)
    if name.startswith("__"):
        return unknown_call(m, receiver, call)
    if _is_data(m, receiver, call):
        return m.datum()
    if call.is_discarded and vocabulary.TRAINING_ACTION.search(name) and not _is_bookkeeping(name, call):
        escape(m, [receiver], call.site, everything=not call.values or "update" not in name)
    return call_symbol(m, part_of(m, receiver, name, call.site), call)


def _is_tensor_method(receiver: Symbol, name: str) -> bool:
    if receiver.kind is Kind.UNKNOWN:
        return WEIGHTS not in receiver.memo and name not in vocabulary.FOREIGN_METHODS
    return receiver.kind is not Kind.MODULE


def _is_bookkeeping(name: str, call: Call) -> bool:
    return name == "update" and not vocabulary.MODEL.search(receiver_name(call))


def _is_data(m: Machine, receiver: Symbol, call: Call) -> bool:
    """A method of a batch, a setting or a string, given nothing that has a graph."""
    if receiver.node is not CONSTANT or vocabulary.MODEL.search(receiver_name(call)):
        return False
    return all(
        type(value) is Const or (type(value) is Symbol and m.node_of(value) is CONSTANT) for value in call.values
    )


def receiver_name(call: Call) -> str:
    callee = call.site.func if isinstance(call.site, ast.Call) else call.site
    return last_name(callee.value) if isinstance(callee, ast.Attribute) else ""


def _tensor_method(m: Machine, receiver: Symbol, found: Operator, name: str, call: Call) -> Value:
    kinds = {receiver.kind}
    if name.startswith("__"):
        kinds.update(value.kind for value in call.args if type(value) is Symbol)
    elif name in vocabulary.TELLING_METHODS and receiver.kind is not Kind.ARRAY:
        receiver.memo[USED_AS_TENSOR] = True
    if Kind.TENSOR in kinds or USED_AS_TENSOR in receiver.memo:
        kind = Kind.TENSOR
    elif kinds & TENSORS or (receiver.kind is Kind.UNKNOWN and not name.startswith("__")):
        kind = Kind.LIKELY_TENSOR
    else:
        kind = Kind.ARRAY if Kind.ARRAY in kinds else Kind.UNKNOWN if Kind.UNKNOWN in kinds else receiver.kind
    if receiver.kind in (Kind.ARRAY, Kind.PLAIN) and kind not in TENSORS:
        call = call._replace(is_discarded=False)
    if "requires_grad" in call.keywords and found.result is Result.FRESH:
        return new_tensor(m, call, name, [], wanted_flag(m, call))
    return apply(m, found, call.with_args(receiver, *call.args), kind)


@CALLS.on(Symbol)
def call_symbol(m: Machine, callee: Symbol, call: Call) -> Value:
    span, name = m.span(call.site), last_name(call.site)
    nodes = [m.nodes_in(value) for value in call.values]
    if vocabulary.CRITERION.search(name) and WEIGHTS not in callee.memo and len(nodes) > 1:
        edges = [Edge(node, Flow.GRADIENT, is_target=index > 0) for index, own in enumerate(nodes) for node in own]
        return Symbol(m.computed(span, name, edges), Kind.LIKELY_TENSOR)
    if FETCHED_FROM in callee.memo and (call.is_discarded or not call.values):
        escape(m, [callee.memo[FETCHED_FROM]], call.site, everything=True)
    if _builds_layer(m, name, call):
        return opaque_module(m, None, call)
    handed = unknown_call(m, callee, call)
    if not call.values:
        return handed
    edges = [*handed.node.edges, Edge(m.node_of(stand_in(m, callee)), Flow.OPAQUE)]
    kinds = {each.kind for value in call.values for each in alternatives(value) if type(each) is Symbol}
    is_model = callee.kind is Kind.MODULE or vocabulary.MODEL.search(name)
    kind = Kind.PACKED if Kind.PACKED in kinds else Kind.LIKELY_TENSOR if is_model else handed.kind
    result = Symbol(m.computed(span, name, edges, Origin.UNKNOWN), kind)
    if name in vocabulary.TENSOR_RESULTS:
        result.memo[USED_AS_TENSOR] = True
    return result


def _builds_layer(m: Machine, name: str, call: Call) -> bool:
    function = m.frames[-1].function
    if not (function and function.name == "__init__" and vocabulary.LAYER_FACTORY.search(name)):
        return False
    return bool(call.values) and not any(map(is_tensor, call.values))
