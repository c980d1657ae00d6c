"""The methods of tensors that the operator table does not describe."""

from __future__ import annotations

import ast

from gradpath.analysis.python.calls.escapes import forget_frozen_flags, unknown_call
from gradpath.analysis.python.expressions.truth import truth_of
from gradpath.analysis.state.machine import Machine, SymbolMethodModel
from gradpath.analysis.state.parameters import heads_of, summary_weights
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.state.value_builder import CONSTANT
from gradpath.analysis.state.values import (
    TRUE,
    Call,
    Kind,
    Symbol,
    Value,
)
from gradpath.analysis.torch.autograd import backward
from gradpath.analysis.torch.tensors.constructors import new_tensor, sources_of, wanted_flag
from gradpath.analysis.torch.tensors.flags import set_flag
from gradpath.analysis.torch.tensors.moves import apart_from_original
from gradpath_rules.flow.local_events import Resize
from gradpath_rules.flow.nodes import Cut
from gradpath_rules.queries.walks import leaf_of

SYMBOL_METHODS = Registry[SymbolMethodModel]()


@SYMBOL_METHODS.on("requires_grad_")
def _requires_grad(m: Machine, receiver: Symbol, name: str, call: Call) -> Value:
    wanted = truth_of(m, call.argument(0, "requires_grad") or TRUE)
    if receiver.kind is not Kind.MODULE and not receiver.weights:
        if wanted is True and isinstance(call.site, ast.Call):
            receiver = apart_from_original(m, receiver, getattr(call.site.func, "value", None))
        set_flag(m, receiver, wanted, m.span(call.site))
        return receiver
    for head in heads_of(m, receiver):
        m.call_method(head, name, call)
    if wanted is not False:
        forget_frozen_flags(m)
    elif receiver.built_by:
        set_flag(m, summary_weights(m, receiver), wanted, m.span(call.site))
    return receiver


@SYMBOL_METHODS.on("retain_grad")
def _retain_grad(m: Machine, receiver: Symbol, name: str, call: Call) -> Value:
    return backward.retain_grad(m, receiver, call)


@SYMBOL_METHODS.on("register_hook", "register_post_accumulate_grad_hook")
def _hook(m: Machine, receiver: Symbol, name: str, call: Call) -> Value:
    unknown_call(m, None, call.with_args(*call.args, receiver)._replace(is_discarded=True))
    return m.values.untracked()


@SYMBOL_METHODS.on("detach_")
def _detach_in_place(m: Machine, receiver: Symbol, name: str, call: Call) -> Value:
    node = m.values.node_of(receiver)
    if not receiver.is_tensor and node.operation != "item" and not node.is_tensor:
        m.values.set_version(receiver, m.values.unknown(m.span(call.site), name, [receiver]).node)
    elif leaf_of(node):
        set_flag(m, receiver, False, m.span(call.site))
    elif node is not CONSTANT:
        m.values.set_version(
            receiver, m.builder.cut(m.span(call.site), "detach_", Cut.DETACH, (node,)), m.span(call.site)
        )
    return receiver


@SYMBOL_METHODS.on("resize_", "resize_as_")
def _resize(m: Machine, receiver: Symbol, name: str, call: Call) -> Value:
    if m.in_checked_file:
        m.builder.emit(Resize, m.span(call.site), name, through_data=receiver.data_of is not None)
    return receiver


@SYMBOL_METHODS.on("new_tensor")
def _new_tensor(m: Machine, receiver: Symbol, name: str, call: Call) -> Value:
    return new_tensor(m, call, name, sources_of(m, call.argument(0, "data")), wanted_flag(m, call))
