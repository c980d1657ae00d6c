"""Activation checkpoints."""

from __future__ import annotations

from gradpath.analysis.state.machine import FunctionModel, Machine
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.state.values import (
    TRUE,
    Call,
    Kind,
    Seq,
    Symbol,
    Value,
    is_constant,
)
from gradpath_rules.flow.nodes import Cut

FUNCTIONS = Registry[FunctionModel]()


@FUNCTIONS.on("torch.utils.checkpoint.checkpoint")
def _checkpoint(m: Machine, call: Call) -> Value:
    if not call.args:
        return m.values.untracked()
    keywords = {k: v for k, v in call.keywords.items() if k not in ("use_reentrant", "preserve_rng_state")}
    inner = call.with_args(*call.args[1:])._replace(keywords=keywords, is_discarded=False)
    for argument in inner.args:
        if type(argument) is Symbol and not argument.is_parameter:
            # A leaf may be here only so that the checkpoint records a graph, and then needs no optimizer.
            m.heap.edit(argument).is_optimised = True
    result = m.call(call.args[0], inner)
    is_reentrant = is_constant(call.keywords.get("use_reentrant", TRUE), True) and not call.is_open
    if not is_reentrant or any(node.requires_grad for value in inner.args for node in m.values.nodes_in(value)):
        return result
    return _without_graph(m, result, call)


def _without_graph(m: Machine, result: Value, call: Call) -> Value:
    if type(result) is Seq:
        return m.values.sequence(
            result.type, (_without_graph(m, each, call) for each in result.items.values), result.items.exact
        )
    symbol = m.values.as_symbol(result)
    if symbol is None or not m.values.node_of(symbol).requires_grad:
        return result
    node = m.builder.cut(m.span(call.site), "checkpoint", Cut.CHECKPOINT, (m.values.node_of(symbol),))
    node.is_tensor = symbol.kind is Kind.TENSOR
    return Symbol(node, symbol.kind)
