"""Backward, step and the other methods of training, on a tensor or on what may be a model or an optimizer."""

from __future__ import annotations

from gradpath.analysis.core.machine import Machine
from gradpath.analysis.core.notes import FETCHED_FROM, NOTHING, STEPPER, WEIGHTS
from gradpath.analysis.core.values import (
    NONE,
    Call,
    Key,
    Kind,
    Symbol,
    Value,
)
from gradpath.analysis.language.containers import PARAMETERS
from gradpath.analysis.language.escapes import escape
from gradpath.analysis.language.members import stand_in
from gradpath.analysis.library import autograd, optimizers
from gradpath.analysis.library.discards import note_discard
from gradpath.analysis.library.externals import play
from gradpath.analysis.library.operations import is_integer_type
from gradpath.analysis.library.scalers import scaler_method
from gradpath.analysis.library.symbol_attributes import part_of
from gradpath.analysis.library.symbols import SPECIAL, call_symbol, receiver_name
from gradpath.semantics import vocabulary
from gradpath.semantics.frameworks import Role
from gradpath_rules.flow.events import ZeroGrad
from gradpath_rules.flow.slips import BackwardResultUsed
from gradpath_rules.queries.walks import leaf_of


def _is_model(symbol: Symbol) -> bool:
    return WEIGHTS in symbol.memo or symbol.kind is Kind.MODULE


@SPECIAL.on(*vocabulary.CONVERSIONS, "train", "eval")
def _convert(m: Machine, receiver: Symbol, name: str, call: Call) -> Value | None:
    """It may be a model, which must stay the same object."""
    if name in vocabulary.CONVERSIONS and (receiver.is_tensor or any(map(is_integer_type, call.values))):
        return None
    if call.is_discarded and name in vocabulary.CONVERSIONS and receiver.kind is Kind.UNKNOWN:
        note_discard(m, f"Tensor.{name}", call.with_args(receiver), receiver.kind)
    return None if name == "train" and _is_trainers(call) else receiver


def _is_trainers(call: Call) -> bool:
    """A model's `train` takes one flag at most, and anything else's may be a whole training loop."""
    return len(call.values) > (1 if vocabulary.MODEL.search(receiver_name(call)) else 0)


@SPECIAL.on("parameters", "named_parameters")
def _parameters(m: Machine, model: Symbol, name: str, call: Call) -> Value:
    weights = stand_in(m, model)
    entry = weights if name == "parameters" else m.sequence("tuple", (m.plain(), weights))
    listing = m.sequence(PARAMETERS, (entry,), False, m.span(call.site))
    root = model.owner
    if any(leaf_of(edge.source) for edge in root.node.edges):
        # It was made from known modules, whose parameters may be among its own.
        listing.fields[Key.OPEN] = NONE
        escape(m, [root.memo[FETCHED_FROM]] if FETCHED_FROM in root.memo else [], call.site)
    return listing


@SPECIAL.on("backward")
def _backward(m: Machine, receiver: Symbol, name: str, call: Call) -> Value | None:
    is_loss = receiver.is_tensor or vocabulary.LOSS.search(receiver_name(call))
    if not is_loss and call.args:
        if not call.is_discarded:
            return call_symbol(m, part_of(m, receiver, name, call.site), call)
        # An engine that wraps the model may also clear and step.
        escape(m, [receiver], call.site, everything=WEIGHTS in receiver.memo)
        return play(m, Role.BACKWARD, name, call)
    autograd.backward(m, receiver, call)
    if not call.is_discarded and m.is_at_home and (is_loss or not call.values):
        m.emit(BackwardResultUsed, m.span(call.site))
    result = m.datum()
    result.memo[NOTHING] = True
    return result


@SPECIAL.on("step", "zero_grad", "scale", "unscale_", "get_scale", "update")
def _train(m: Machine, receiver: Symbol, name: str, call: Call) -> Value | None:
    written = receiver_name(call)
    if vocabulary.SCALER.search(written) and name != "zero_grad":
        return scaler_method(m, receiver, name, call)
    if name not in ("step", "zero_grad"):
        return None
    if vocabulary.SCHEDULER.search(written):
        return m.datum()
    if STEPPER in receiver.memo or (vocabulary.OPTIMIZER.search(written) and not _is_model(receiver)):
        return optimizers.optimizer_method(m, optimizers.stepper_for(m, receiver, call.site), name, call)
    if name == "zero_grad":
        m.emit(ZeroGrad, m.span(call.site), None)
    elif call.is_discarded:
        escape(m, [receiver, *call.values], call.site, everything=True)
    else:
        return None
    return m.datum()
