"""Handing values to code that is not followed."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable

from gradpath.analysis.python.names.variables_elsewhere import file_scope
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.syntax import Syntax, last_name
from gradpath.analysis.state.value_builder import CONSTANT, HOLDERS, contents
from gradpath.analysis.state.values import (
    Bound,
    Call,
    Const,
    Function,
    Instance,
    Items,
    Key,
    Kind,
    Managed,
    Mapping,
    Module,
    Native,
    Optim,
    Seq,
    Symbol,
    Value,
    is_tensor,
    may_be_tensor,
)
from gradpath_rules import guesses
from gradpath_rules.flow.events import Escape
from gradpath_rules.flow.nodes import Cut, Edge, Fact, Flow, Node, Origin
from gradpath_rules.queries.walks import leaf_of

_ESCAPES_A_STEP = 16
_GLOBALS = re.compile(r"\bglobal ([\w, ]+)")


def unknown_call(m: Machine, callee: Value | None, call: Call, kind: Kind | None = None) -> Symbol:
    """The result keeps the provenance of the arguments, and of what any function among them returns."""
    values = [*call.values, *(_result_of(m, value, call) for value in call.values if _is_callback(value))]
    escape(m, values, call.site, tensors_too=call.is_discarded and not _only_logs(m, call.site))
    if kind is None:
        kind = Kind.LIKELY_TENSOR if any(map(may_be_tensor, values)) else Kind.UNKNOWN
    return m.values.unknown(m.span(call.site), last_name(call.site), [*values, callee] if callee else values, kind)


def _only_logs(m: Machine, site: Syntax) -> bool:
    if not (m.world and m.builder.graph.optimizers and not m.budget.ran_out and isinstance(site, ast.Call)):
        return False
    name = last_name(site)
    if isinstance(site.func, ast.Name):
        return False
    return name == guesses.UPDATE or not (guesses.KEEPS_TENSORS.search(name) or guesses.TRAINING_ACTION.search(name))


def _is_callback(value: Value) -> bool:
    return isinstance(value, (Function, Bound))


def _result_of(m: Machine, callback: Value, call: Call) -> Value:
    function = callback.function if isinstance(callback, Bound) else callback
    assert isinstance(function, Function)
    if guesses.STEERS_TRAINING.search(function.text) or (not m.world and guesses.READS_GRADIENTS.search(function.text)):
        # Nothing says when it runs.
        m.builder.give_up_completeness()
        return m.values.untracked()
    for name in " ".join(_GLOBALS.findall(function.text)).replace(",", " ").split():
        if re.search(rf"(?<![\w.]){name} *=[^=]", function.text):  # A hook may set it at any time.
            m.heap.write(file_scope(m, function.scope.source), name, m.values.unknown(m.span(call.site), name))
    others = [value for value in call.values if not _is_callback(value)]
    captures_nothing = function.scope.born == 0 and type(callback) is Function
    if captures_nothing and not any(map(is_tensor, others)):
        return m.values.untracked()  # Its own entry will see as much.
    count = len(function.node.args.args) - isinstance(callback, Bound)
    arguments: list[Value] = [m.values.unknown(m.span(call.site), "argument", others) for _ in range(count)]
    result = m.branches.either(
        m.conditions.fresh(), lambda: m.call(callback, Call(call.site, arguments, {}, is_open=True)), m.values.untracked
    )
    return result or m.values.untracked()


def escape(
    m: Machine, values: Iterable[Value], site: Syntax, tensors_too: bool = True, everything: bool = False
) -> None:
    """Records an escape. Without `tensors_too`, only a tensor named as a loss may be backpropagated unseen."""
    nodes, optimizers = [], []
    for value in values:
        inside = list(contents(value)) if isinstance(value, HOLDERS) else (value,)
        m.budget.charge(len(inside) // _ESCAPES_A_STEP)
        for inner in inside:
            if type(inner) is Symbol:
                if inner.optim:
                    optimizers.append(inner.optim.optimizer)
                if (layer := inner.weights and inner.weights.node.layer) and layer.is_outside:
                    m.heap.edit(layer).is_prepared |= not (m.world and _only_looks(m, site))
                nodes += _escaping_nodes(m, inner, tensors_too, is_held=inner is not value)
            elif type(inner) is Optim:
                optimizers.append(inner.optimizer)
            elif type(inner) is Managed:
                everything = True
            elif type(inner) is Native:
                escape(m, [inner.owner] if inner.owner else [], site)
            elif tensors_too or isinstance(inner, Instance):
                _forget(m, inner, site)
    if everything:
        forget_frozen_flags(m)
    if nodes or optimizers or everything:
        only_wraps = not everything and guesses.CLASS.match(last_name(site)) is not None
        m.builder.emit(Escape, m.span(site), tuple(nodes), tuple(optimizers), everything, only_wraps)


def _escaping_nodes(m: Machine, symbol: Symbol, tensors_too: bool, is_held: bool) -> list[Node]:
    node = m.values.node_of(symbol.weights or symbol)
    if is_held or tensors_too:
        m.heap.edit(symbol).is_optimised = True
    if leaf := leaf_of(node):
        if is_held:
            _unsettle_flag(m, symbol)
        return [leaf] if is_held or tensors_too or symbol.weights else []
    is_loss = node.name is not None and guesses.LOSS.search(node.name)
    return [node] if node is not CONSTANT and node.requires_grad and (tensors_too or is_loss) else []


def _forget(m: Machine, value: Value, site: Syntax) -> None:
    """Drops what is known of the value, which unknown code may have changed."""
    if type(value) is Seq and value.type == "list" and value.items.exact:
        m.heap.write(value, Key.ITEMS, Items(value.items.values, False))
    elif type(value) is Mapping and Key.OPEN not in value.fields:
        m.heap.write(value, Key.OPEN, m.values.untracked())
    elif isinstance(value, Instance) and value.cls:
        for name in [name for name, field in value.fields.items() if type(field) is Const and name != "training"]:
            m.heap.write(value, name, m.values.untracked())
        forget_graphs(m, value)
    if type(value) is Module and not (m.world and _only_looks(m, site) and not _is_given_a_part(site)):
        m.heap.edit(value.layer).is_prepared = True


def _only_looks(m: Machine, site: Syntax) -> bool:
    return isinstance(site, ast.Call) and not m.budget.ran_out and not guesses.GIVES_WEIGHTS.search(last_name(site))


def _is_given_a_part(site: Syntax) -> bool:
    """Whoever picks one submodule out for a library means to do something to it."""
    parts = (each for each in getattr(site, "args", ()) if isinstance(each, ast.Attribute))
    return any(getattr(each.value, "id", "") != "self" and each.attr != "module" for each in parts)


def forget_graphs(m: Machine, instance: Instance) -> None:
    """Any computed tensor that it holds may have been detached or replaced."""
    for name, field in list(instance.fields.items()):
        if type(field) is Symbol and field.is_tensor and (node := m.values.node_of(field)).edges and not leaf_of(node):
            m.heap.write(instance, name, m.values.unknown(node.span, node.operation, [field], field.kind))


def forget_frozen_flags(m: Machine) -> None:
    """Any frozen parameter may have been unfrozen."""
    for symbol in m.values.frozen:
        _unsettle_flag(m, symbol)


def _unsettle_flag(m: Machine, symbol: Symbol) -> None:
    node = m.values.node_of(symbol)
    if node.leaf and (node.cut is Cut.FROZEN or node.requires_grad is Fact.NO):
        m.values.set_version(symbol, maybe_frozen(m, node.leaf))


def maybe_frozen(m: Machine, leaf: Node) -> Node:
    node = m.builder.node(leaf.span, leaf.operation, Origin.COMPUTED, (Edge(leaf, Flow.OPAQUE),), Fact.MAY)
    node.leaf = leaf
    return node
