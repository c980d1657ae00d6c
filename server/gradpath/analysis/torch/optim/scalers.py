"""`GradScaler`."""

from __future__ import annotations

from gradpath.analysis.state.machine import FunctionModel, Machine
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.state.values import (
    Call,
    OneOf,
    Optim,
    Scaler,
    Seq,
    Symbol,
    Value,
    is_constant,
)
from gradpath.analysis.torch.optim.optimizers import optim_for, optimizer_method
from gradpath_rules.flow.events import ScalerUpdate, Unscale
from gradpath_rules.flow.nodes import Arithmetic, Edge

FUNCTIONS = Registry[FunctionModel]()


@FUNCTIONS.on("torch.amp.GradScaler", "torch.cuda.amp.GradScaler", "torch.cpu.amp.GradScaler", "torch.GradScaler")
def _make_scaler(m: Machine, call: Call) -> Value:
    return Scaler(not is_constant(call.keywords.get("enabled"), False))


def scaler_method(m: Machine, scaler: Value, name: str, call: Call) -> Value:
    """The scaler may be a symbol that is named as one."""
    span, first = m.span(call.site), call.argument(0, "outputs" if name == "scale" else "optimizer")
    identity = None if type(scaler) is Scaler and not scaler.is_enabled else scaler
    if name == "scale" and type(first) is Seq:
        each_scaled = (scaler_method(m, scaler, name, call.with_args(each)) for each in first.items.values)
        return m.values.sequence(first.type, each_scaled, first.items.exact)
    if name == "scale" and first and (loss := m.values.as_symbol(first)):
        node = m.builder.computed(span, name, (Edge(m.values.node_of(loss)),))
        node.arithmetic = Arithmetic.SAME
        scaled = m.values.tensor(node)
        scaled.scaled_by = identity
        return scaled
    if name == "step" and first:
        return _scaled_step(m, first, call.with_args(), identity)
    if name == "update":
        m.builder.emit(ScalerUpdate, span, identity)
    elif name in ("unscale_", "get_scale"):
        m.builder.emit(Unscale, span, identity, first.optimizer if type(first) is Optim else None)
    return m.values.untracked()


def _scaled_step(m: Machine, optimizer: Value, call: Call, scaler: object) -> Value:
    if type(optimizer) is OneOf:
        return m.branches.for_each(optimizer, lambda option: _scaled_step(m, option, call, scaler))
    if type(optimizer) is Symbol:
        optimizer = optim_for(m, optimizer, call.site)
    if type(optimizer) is Optim:
        return optimizer_method(m, optimizer, "step", call._replace(keywords={}), scaler)
    return m.call_method(optimizer, "step", call)
