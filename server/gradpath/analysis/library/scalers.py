"""`GradScaler`."""

from __future__ import annotations

from gradpath.analysis.core.machine import METHODS, MODELS, Machine
from gradpath.analysis.core.notes import SCALED_BY
from gradpath.analysis.core.values import (
    Call,
    OneOf,
    Scaler,
    Stepper,
    Symbol,
    Value,
    is_constant,
)
from gradpath.analysis.library.optimizers import optimizer_method, stepper_for
from gradpath_rules.flow.events import ScalerUpdate, Unscale
from gradpath_rules.flow.nodes import Arithmetic, Edge


@MODELS.on("torch.amp.GradScaler", "torch.cuda.amp.GradScaler", "torch.cpu.amp.GradScaler", "torch.GradScaler")
def _make_scaler(m: Machine, call: Call) -> Value:
    return Scaler(not is_constant(call.keywords.get("enabled"), False))


@METHODS.on(Scaler)
def scaler_method(m: Machine, scaler: Value, name: str, call: Call) -> Value:
    """The scaler may be a symbol that is named as one."""
    span, first = m.span(call.site), call.argument(0, "optimizer")
    identity = None if type(scaler) is Scaler and not scaler.is_enabled else scaler
    if name == "scale" and first and (loss := m.as_symbol(first)):
        node = m.computed(span, name, (Edge(m.node_of(loss)),))
        node.arithmetic = Arithmetic.SAME
        scaled = m.tensor(node)
        scaled.memo[SCALED_BY] = identity
        return scaled
    if name == "step" and first:
        return _scaled_step(m, first, call.with_args(), identity)
    if name == "update":
        m.emit(ScalerUpdate, span, identity)
    elif name in ("unscale_", "get_scale"):
        m.emit(Unscale, span, identity, first.optimizer if type(first) is Stepper else None)
    return m.datum()


def _scaled_step(m: Machine, optimizer: Value, call: Call, scaler: object) -> Value:
    if type(optimizer) is OneOf:
        return m.for_each(optimizer, lambda option: _scaled_step(m, option, call, scaler))
    if type(optimizer) is Symbol:
        optimizer = stepper_for(m, optimizer, call.site)
    if type(optimizer) is Stepper:
        return optimizer_method(m, optimizer, "step", call._replace(keywords={}), scaler)
    return m.call_method(optimizer, "step", call)
