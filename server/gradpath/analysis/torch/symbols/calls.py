"""Calling a tensor's methods, and objects that could not be worked out."""

from __future__ import annotations

import ast

from gradpath.analysis.python.calls.escapes import escape, unknown_call
from gradpath.analysis.python.classes.resolution import only_class_with
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.parameters import heads_of, parameters, summary_weights
from gradpath.analysis.state.syntax import last_name
from gradpath.analysis.state.value_builder import CONSTANT
from gradpath.analysis.state.values import (
    TENSORS,
    Call,
    Const,
    Kind,
    Symbol,
    Value,
    alternatives,
    is_tensor,
    may_be_tensor,
)
from gradpath.analysis.torch.modules.construction import opaque_module
from gradpath.analysis.torch.symbols.attributes import part_of
from gradpath.analysis.torch.symbols.externals import apply_role
from gradpath.analysis.torch.tensors.constructors import new_tensor, wanted_flag
from gradpath.analysis.torch.tensors.distributions import distribution_method
from gradpath.analysis.torch.tensors.operations import apply
from gradpath.semantics.frameworks import role_of_method
from gradpath.semantics.operators import Operator, Result, operator
from gradpath_rules import guesses
from gradpath_rules.flow.nodes import Edge, Flow, Origin

# Looking up a member of an enum is slow, and these are read for every method call.
_TENSOR, _UNKNOWN, _MODULE, _DISTRIBUTION = Kind.TENSOR, Kind.UNKNOWN, Kind.MODULE, Kind.DISTRIBUTION


def method(m: Machine, receiver: Symbol, name: str, call: Call) -> Value:
    if name in receiver.fields:
        return m.call(receiver.fields[name], call)
    if name in ("forward", "__call__") and receiver.kind is Kind.MODULE:
        return call_symbol(m, receiver, call)
    if receiver.kind is _DISTRIBUTION and not name.startswith("__"):
        return distribution_method(m, receiver, name, call)
    if (model := m.models.symbol_methods.get(name)) and (result := model(m, receiver, name, call)):
        return result
    found = operator(f"Tensor.{name}")
    if found and not found.is_property and _is_tensor_method(receiver, name):
        return _tensor_method(m, receiver, found, name, call)
    if role := role_of_method(name):
        return apply_role(m, role, name, call)
    if name.startswith("__"):
        return unknown_call(m, receiver, call)
    if m.world and (guessed := only_class_with(m, receiver, name, call.site)):
        return m.call_method(guessed, name, call)
    if _is_data(m, receiver, call):
        return m.values.untracked()
    if call.is_discarded and guesses.TRAINING_ACTION.search(name) and not _is_bookkeeping(name, call):
        escape(m, [receiver], call.site, everything=not call.values or guesses.UPDATE not in name)
    return call_symbol(m, part_of(m, receiver, name, call.site), call)


def _is_tensor_method(receiver: Symbol, name: str) -> bool:
    if receiver.kind is _UNKNOWN:
        return not (receiver.weights or receiver.is_foreign) and name not in guesses.FOREIGN_METHODS
    return receiver.kind is not _MODULE


def _is_bookkeeping(name: str, call: Call) -> bool:
    if guesses.REPORTING_METHOD.search(name):
        return True
    return name == guesses.UPDATE and not guesses.MODEL.search(receiver_name(call))


def _is_data(m: Machine, receiver: Symbol, call: Call) -> bool:
    """A method of a batch, a setting or a string, given nothing that has a graph."""
    if receiver.node is not CONSTANT or guesses.MODEL.search(receiver_name(call)):
        return False
    return all(
        type(value) is Const or (type(value) is Symbol and m.values.node_of(value) is CONSTANT) for value in call.values
    )


def receiver_name(call: Call) -> str:
    callee = call.site.func if isinstance(call.site, ast.Call) else call.site
    return last_name(callee.value) if isinstance(callee, ast.Attribute) else ""


def _tensor_method(m: Machine, receiver: Symbol, found: Operator, name: str, call: Call) -> Value:
    kinds = {receiver.kind}
    if name.startswith("__"):
        kinds.update([value.kind for value in call.args if type(value) is Symbol])
    elif name in guesses.TELLING_METHODS and receiver.kind is not Kind.ARRAY:
        m.heap.edit(receiver).is_used_as_tensor = True
    elif name == "detach":
        m.heap.edit(receiver).was_detached = True
    if _TENSOR in kinds or receiver.is_used_as_tensor:
        kind = _TENSOR
    elif kinds & TENSORS or (receiver.kind is Kind.UNKNOWN and not name.startswith("__")):
        kind = Kind.LIKELY_TENSOR
    else:
        kind = Kind.ARRAY if Kind.ARRAY in kinds else Kind.UNKNOWN if Kind.UNKNOWN in kinds else receiver.kind
    if call.is_discarded and kind not in TENSORS and receiver.kind in (Kind.ARRAY, Kind.PLAIN):
        call = call._replace(is_discarded=False)
    if "requires_grad" in call.keywords and found.result is Result.FRESH:
        return new_tensor(m, call, name, [], wanted_flag(m, call))
    return apply(m, found, call.with_args(receiver, *call.args), kind)


def call_symbol(m: Machine, callee: Symbol, call: Call) -> Value:
    span, name = m.span(call.site), last_name(call.site)
    nodes = [m.values.nodes_in(value) for value in call.values]
    if guesses.CRITERION.search(name) and not callee.weights and len(nodes) > 1:
        edges = [Edge(node, Flow.GRADIENT, is_target=index > 0) for index, own in enumerate(nodes) for node in own]
        return Symbol(m.builder.computed(span, name, edges), Kind.LIKELY_TENSOR)
    if callee.fetched_from and (call.is_discarded or not call.values):
        escape(m, [callee.fetched_from], call.site, everything=True)
    if _builds_layer(m, name, call):
        return opaque_module(m, None, call)
    if callee.is_built_to_order and any(map(may_be_tensor, call.values)):
        m.heap.edit(callee).kind, callee.built_by = Kind.MODULE, (None, None)
    if not callee.is_called:
        m.heap.edit(callee).is_called = True
    handed = unknown_call(m, callee, call)
    if not call.values:
        return handed
    edges = [*handed.node.edges, Edge(m.values.node_of(summary_weights(m, callee)), Flow.OPAQUE)]
    if callee.fields:
        held = (each.value for head in heads_of(m, callee) for each in parameters(m, head))
        edges += [Edge(m.values.node_of(each), Flow.OPAQUE) for each in held]
    kinds = {each.kind for value in call.values for each in alternatives(value) if type(each) is Symbol}
    is_model = callee.kind is Kind.MODULE or guesses.MODEL.search(name)
    kind = Kind.PACKED if Kind.PACKED in kinds else Kind.LIKELY_TENSOR if is_model else handed.kind
    result = Symbol(m.builder.computed(span, name, edges, Origin.UNKNOWN), kind)
    if callee.node.origin is Origin.INPUT and _takes_sizes(m, call):
        result.is_built_to_order = True
    if name in guesses.TENSOR_RESULTS:
        result.is_used_as_tensor = True
    return result


def _takes_sizes(m: Machine, call: Call) -> bool:
    """Returns whether a constructor makes this call, with some argument that is not fixed and none that is a tensor."""
    function = m.stack.frame.function
    is_sized = any(type(each) is Symbol for each in call.values) and not any(map(may_be_tensor, call.values))
    return function is not None and function.name == "__init__" and is_sized


def _builds_layer(m: Machine, name: str, call: Call) -> bool:
    function = m.stack.frame.function
    if not (function and function.name == "__init__" and guesses.LAYER_FACTORY.search(name)):
        return False
    return bool(call.values) and not any(map(is_tensor, call.values))
