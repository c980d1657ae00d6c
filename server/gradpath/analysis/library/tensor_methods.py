"""The methods of tensors that the operator table does not describe."""

from __future__ import annotations

from gradpath.analysis.core.machine import Machine
from gradpath.analysis.core.notes import CLASS, DATA_OF, WEIGHTS
from gradpath.analysis.core.recorder import CONSTANT
from gradpath.analysis.core.values import (
    TRUE,
    Call,
    Kind,
    Symbol,
    Value,
)
from gradpath.analysis.language.escapes import thaw, unknown_call
from gradpath.analysis.language.members import stand_in
from gradpath.analysis.language.truth import truth_of
from gradpath.analysis.library import autograd
from gradpath.analysis.library.constructors import new_tensor, sources_of, wanted_flag
from gradpath.analysis.library.flags import set_flag
from gradpath.analysis.library.symbols import SPECIAL
from gradpath_rules.flow.nodes import Cut
from gradpath_rules.flow.slips import DataResize
from gradpath_rules.queries.walks import leaf_of


@SPECIAL.on("requires_grad_")
def _requires_grad(m: Machine, receiver: Symbol, name: str, call: Call) -> Value:
    wanted = truth_of(m, call.argument(0, "requires_grad") or TRUE)
    if receiver.kind is not Kind.MODULE and WEIGHTS not in receiver.memo:
        set_flag(m, receiver, wanted, m.span(call.site))
    elif wanted is not False:
        thaw(m)
    elif CLASS in receiver.memo:
        set_flag(m, stand_in(m, receiver), wanted, m.span(call.site))
    return receiver


@SPECIAL.on("retain_grad")
def _retain_grad(m: Machine, receiver: Symbol, name: str, call: Call) -> Value:
    return autograd.retain_grad(m, receiver, call)


@SPECIAL.on("register_hook", "register_post_accumulate_grad_hook")
def _hook(m: Machine, receiver: Symbol, name: str, call: Call) -> Value:
    unknown_call(m, None, call.with_args(*call.args, receiver)._replace(is_discarded=True))
    return m.datum()


@SPECIAL.on("detach_")
def _detach_in_place(m: Machine, receiver: Symbol, name: str, call: Call) -> Value:
    node = m.node_of(receiver)
    if not receiver.is_tensor and node.operation != "item" and not node.is_tensor:
        m.set_version(receiver, m.unknown(m.span(call.site), name, [receiver]).node)
    elif leaf_of(node):
        set_flag(m, receiver, False, m.span(call.site))
    elif node is not CONSTANT:
        m.set_version(receiver, m.cut(m.span(call.site), "detach_", Cut.DETACH, (node,)), m.span(call.site))
    return receiver


@SPECIAL.on("resize_", "resize_as_")
def _resize(m: Machine, receiver: Symbol, name: str, call: Call) -> Value:
    if DATA_OF in receiver.memo and m.is_at_home:
        m.emit(DataResize, m.span(call.site), name)
    return receiver


@SPECIAL.on("new_tensor")
def _new_tensor(m: Machine, receiver: Symbol, name: str, call: Call) -> Value:
    return new_tensor(m, call, name, sources_of(m, call.argument(0, "data")), wanted_flag(m, call))
