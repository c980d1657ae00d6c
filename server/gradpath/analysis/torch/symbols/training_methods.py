"""Backward, step and the other methods of training, on a tensor or on what may be a model or an optimizer."""

from __future__ import annotations

import ast

from gradpath.analysis.python.calls.escapes import escape
from gradpath.analysis.python.containers import PARAMETERS
from gradpath.analysis.state.machine import Machine, SymbolMethodModel
from gradpath.analysis.state.parameters import heads_of, parameters, summary_weights
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.state.syntax import last_name
from gradpath.analysis.state.value_builder import CONSTANT
from gradpath.analysis.state.values import (
    NONE,
    Call,
    Key,
    Kind,
    Symbol,
    Value,
)
from gradpath.analysis.torch.autograd import backward
from gradpath.analysis.torch.modules.methods import note_load
from gradpath.analysis.torch.optim import optimizers
from gradpath.analysis.torch.optim.scalers import scaler_method
from gradpath.analysis.torch.symbols.attributes import part_of
from gradpath.analysis.torch.symbols.calls import call_symbol, receiver_name
from gradpath.analysis.torch.symbols.externals import apply_role
from gradpath.analysis.torch.tensors.discards import note_discard
from gradpath.analysis.torch.tensors.moves import MOVES, may_be_in_place, note_moved
from gradpath.analysis.torch.tensors.operations import is_integer_type
from gradpath.semantics.arguments import CONVERSIONS
from gradpath.semantics.frameworks import Role
from gradpath_rules import guesses
from gradpath_rules.flow.events import ModeSet, SchedulerStep, ZeroGrad
from gradpath_rules.flow.local_events import BackwardResult
from gradpath_rules.queries.walks import ancestors, leaf_of

SYMBOL_METHODS = Registry[SymbolMethodModel]()


def _is_model(symbol: Symbol) -> bool:
    return symbol.weights is not None or symbol.kind is Kind.MODULE


@SYMBOL_METHODS.on(*CONVERSIONS, "train", "eval")
def _convert(m: Machine, receiver: Symbol, name: str, call: Call) -> Value | None:
    """The receiver may be a model, which must stay the same object."""
    if name in ("train", "eval") and receiver.kind is Kind.MODULE:
        m.heap.edit(receiver).is_evaluating = name == "eval"
    if name in ("train", "eval") and call.is_discarded:
        weights, trains = receiver.weights.node if receiver.weights else None, None if call.values else name == "train"
        m.builder.emit(ModeSet, m.span(call.site), weights.layer if weights else None, trains, weights)
    if name in MOVES and may_be_in_place(receiver, call):
        return receiver
    is_tensor = receiver.is_tensor and (receiver.kind is Kind.TENSOR or receiver.weights is None)
    if name in CONVERSIONS and (is_tensor or any(map(is_integer_type, call.values))):
        return None
    if call.is_discarded and name in CONVERSIONS and receiver.kind is Kind.UNKNOWN:
        note_discard(m, f"Tensor.{name}", call.with_args(receiver), receiver.kind)
    if name in MOVES and receiver.node is CONSTANT and not (receiver.fields or _is_model(receiver)):
        return Symbol(CONSTANT, receiver.kind)  # Data that is moved is a copy, with a flag of its own.
    if name in MOVES and not call.is_discarded:
        note_moved(m, receiver)
    return None if name == "train" and _is_trainers(call) else receiver


def _is_trainers(call: Call) -> bool:
    """A model's `train` takes one flag at most, and anything else's may be a whole training loop."""
    return len(call.values) > (1 if guesses.MODEL.search(receiver_name(call)) else 0)


@SYMBOL_METHODS.on("parameters", "named_parameters")
def _parameters(m: Machine, model: Symbol, name: str, call: Call) -> Value:
    weights = summary_weights(m, model)
    root = model.owner
    if model is not root and weights.node.layer and weights.node.layer.is_outside and model.node.operation != "module":
        weights = m.values.tensor(m.values.node_of(weights))
        weights.part_name = model.node.operation
    listed = [weights, *(each.value for head in heads_of(m, model) for each in parameters(m, head))]
    entries = (
        each if name == "parameters" else m.values.sequence("tuple", (m.values.plain(), each)) for each in listed
    )
    listing = m.values.sequence(PARAMETERS, entries, False, m.span(call.site))
    may_be_holder = root.is_inherited and model is not root
    if may_be_holder or Key.OPEN in root.fields or any(leaf_of(edge.source) for edge in root.node.edges):
        # It may be a known module, or was made from some, whose parameters may be among its own.
        listing.fields[Key.OPEN] = NONE
        escape(m, [root.fetched_from] if root.fetched_from else [], call.site)
    return listing


@SYMBOL_METHODS.on("load_state_dict")
def _load(m: Machine, receiver: Symbol, name: str, call: Call) -> Value | None:
    weights = receiver.owner.weights
    if not (weights and weights.node.layer):
        return None
    if weights.node.layer.is_outside:
        note_load(m, weights.node.layer, call, is_whole=receiver.whole is None)
    return m.values.untracked()


@SYMBOL_METHODS.on("backward")
def _backward(m: Machine, receiver: Symbol, name: str, call: Call) -> Value | None:
    is_loss = receiver.is_tensor or receiver.was_detached or guesses.LOSS.search(receiver_name(call))
    if not call.is_discarded and _is_layer(receiver):
        return call_symbol(m, part_of(m, receiver, name, call.site), call)
    if not is_loss and call.args and not (call.is_discarded and _is_given_gradient(call)):
        if not call.is_discarded or _is_out_of_torch(m, call.args[0]):
            return call_symbol(m, part_of(m, receiver, name, call.site), call)
        # An engine that wraps the model may also clear and step.
        escape(m, [receiver], call.site, everything=receiver.is_called)
        return apply_role(m, Role.BACKWARD, name, call)
    backward.backpropagate(m, receiver, call)
    if m.in_checked_file:
        is_tensor = receiver.is_tensor or receiver.is_used_as_tensor
        m.builder.emit(BackwardResult, m.span(call.site), call.is_discarded, bool(is_loss or is_tensor), is_tensor)
    result = m.values.untracked()
    result.is_backward_result = bool(is_loss)
    return result


def _is_out_of_torch(m: Machine, loss: Value) -> bool:
    """An engine that is given what numpy computed is not torch's."""
    symbol = m.values.as_symbol(loss)
    if symbol is None or symbol.kind in (Kind.TENSOR, Kind.ARRAY):
        return symbol is not None and symbol.kind is Kind.ARRAY
    node = m.values.node_of(symbol)
    return not node.requires_grad and any(each.operation.startswith("numpy") for each in ancestors([node]))


def _is_given_gradient(call: Call) -> bool:
    """A tensor's `backward` is given the gradient to start from, where an engine's is given the loss."""
    written = call.site.args if isinstance(call.site, ast.Call) else []
    name = last_name(written[0]) if written else ""
    return guesses.UPSTREAM_GRADIENT.search(name) is not None and not guesses.LOSS_TERM.search(name)


def _is_layer(symbol: Symbol) -> bool:
    """What is called, or has a `forward`, is no tensor. Its `backward` is written by hand, and may have a result."""
    return not symbol.is_tensor and (symbol.is_called or (symbol.node, "forward") in symbol.memo)


@SYMBOL_METHODS.on("step", "zero_grad", "scale", "unscale_", "get_scale", "update")
def _train(m: Machine, receiver: Symbol, name: str, call: Call) -> Value | None:
    written = receiver_name(call)
    if guesses.SCALER.search(written) and name != "zero_grad":
        return scaler_method(m, receiver, name, call)
    if name not in ("step", "zero_grad"):
        return None
    if receiver.scheduler and name == "step":
        m.builder.emit(SchedulerStep, m.span(call.site), receiver.scheduler)
    if receiver.scheduler or guesses.SCHEDULER.search(written):
        return m.values.untracked()
    # Other libraries' optimizers are handed the gradients, and return the new weights.
    is_functional = not call.is_discarded and any(type(each) is Symbol for each in call.values)
    if receiver.optim or (guesses.OPTIMIZER.search(written) and not _is_model(receiver) and not is_functional):
        return optimizers.optimizer_method(m, optimizers.optim_for(m, receiver, call.site), name, call)
    if name == "zero_grad":
        m.builder.emit(ZeroGrad, m.span(call.site), None)
    elif call.is_discarded:
        escape(m, [receiver, *call.values], call.site, everything=True)
    else:
        return None
    return m.values.untracked()
