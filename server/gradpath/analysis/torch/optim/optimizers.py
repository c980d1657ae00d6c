"""Optimizers and clipping."""

from __future__ import annotations

import re

from gradpath.analysis.python.calls.escapes import escape
from gradpath.analysis.python.containers import PARAMETERS, elements, sequence_of
from gradpath.analysis.state.graph_builder import ENABLED
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.parameters import parameters
from gradpath.analysis.state.syntax import Syntax, last_name
from gradpath.analysis.state.values import (
    NONE,
    Bound,
    Call,
    Const,
    Function,
    Key,
    Mapping,
    Module,
    Native,
    Optim,
    Seq,
    Symbol,
    Value,
    alternatives,
)
from gradpath.analysis.torch.autograd.grad_mode import call_under
from gradpath_rules import guesses
from gradpath_rules.flow.events import Clip, Optimizer, Step, ZeroGrad
from gradpath_rules.flow.local_events import GivenToOptimizer
from gradpath_rules.flow.nodes import Fact, Node, Origin
from gradpath_rules.queries.walks import leaf_of

_NEARBY = 16
"""In lines."""
_ADAPTIVE = re.compile("Ada[mgd]|RMS")


def make_optimizer(m: Machine, call: Call) -> Optim:
    optim = Optim(
        Optimizer(m.span(call.site), m.builder.tick(), algorithm=last_name(call.site), guard=m.conditions.guard)
    )
    optimizer, momentum = optim.optimizer, call.argument(2, "momentum")
    optimizer.moment = m.builder.moment()
    optimizer.remembers = bool(_ADAPTIVE.search(optimizer.algorithm) or (type(momentum) is Const and momentum.value))
    optimizer.has_zero_rate = type(rate := call.argument(1, "lr")) is Const and rate.value == 0
    if not m.builder.is_dry_run:
        m.budget.note_training()
        m.builder.graph.optimizers.append(optim.optimizer)
    _add_groups(m, optim, call.argument(0, "params") or m.values.untracked(), call.site)
    return optim


def _add_groups(m: Machine, optim: Optim, given: Value, site: Syntax) -> None:
    loose: list[Symbol] = []
    for entry in dict.fromkeys(_flattened(m, optim, given, site)):  # Several possible lists may share a group.
        if type(entry) is Mapping:
            inner = _flattened(m, optim, entry.fields.get("params") or m.values.untracked(), site)
            m.heap.edit(optim.groups).append([each for each in inner if type(each) is Symbol])
            _keep_listed(m, entry)
            m.heap.edit(optim.optimizer).has_zero_rate = False
        elif type(entry) is Symbol:
            loose.append(entry)
    if loose:
        m.heap.edit(optim.groups).append(loose)
    given_first: list[Node] = []
    for symbol in (symbol for group in optim.groups for symbol in group):
        node = m.values.node_of(symbol)
        given_first += [] if symbol.is_optimised else [node]
        is_refused = node.requires_grad is Fact.MUST and _is_computed(node) and not symbol.is_optimised
        if is_refused or not (symbol.is_parameter or leaf_of(node) or (node.is_tensor and not node.requires_grad)):
            _lose_track(m, optim)
        m.heap.edit(symbol).is_optimised = True
    shares = [(m.values.node_of(symbol), symbol.part_name) for group in optim.groups for symbol in group]
    m.heap.edit(optim.optimizer).shares = [each for each in shares if each[0].layer and each[0].layer.is_outside]
    m.builder.emit(GivenToOptimizer, m.span(site), tuple(given_first))
    if not optim.groups:
        _lose_track(m, optim)
    _refresh(m, optim)


def _keep_listed(m: Machine, group: Mapping) -> None:
    """An optimizer replaces a group's iterator with a list, so the group can be used again."""
    if type(given := group.fields.get("params")) is Seq and given.type == PARAMETERS:
        listed = sequence_of(m, "list", given.items)
        if Key.OPEN in given.fields:
            listed.fields[Key.OPEN] = NONE
        m.heap.write(group, "params", listed)


def _lose_track(m: Machine, optim: Optim) -> None:
    m.heap.edit(optim.optimizer).known = optim.optimizer.lists_known = False


def _is_computed(node: Node) -> bool:
    return node.origin is Origin.COMPUTED and not node.leaf


def _flattened(m: Machine, optim: Optim, given: Value, site: Syntax) -> list[Value]:
    found: list[Value] = []
    # An iterator that another path has put in a group is used up there, and only once.
    may_be_grouped = any(type(each) is Seq and each.type == "list" for each in alternatives(given))
    for option in alternatives(given):
        if type(option) is Module:
            found += [member.value for member in parameters(m, option)]
        elif type(option) is Seq:
            for each in (option.items if may_be_grouped else elements(m, option, site)).values:
                # A pair is a name and its parameter.
                found += alternatives(each.items.values[-1] if type(each) is Seq and each.items.values else each)
            m.heap.edit(optim.optimizer).known &= Key.OPEN not in option.fields
        else:
            found.append(option)
    return found


def _refresh(m: Machine, optim: Optim) -> None:
    """A tensor may have become a leaf since the optimizer was given it."""
    nodes = (m.values.node_of(symbol) for group in optim.groups for symbol in group)
    m.heap.edit(optim.optimizer).constants = [
        n for n in nodes if n.is_tensor and not n.requires_grad and _is_computed(n)
    ]
    optim.optimizer.groups = [
        [leaf for symbol in group if (leaf := leaf_of(m.values.node_of(symbol)))] for group in optim.groups
    ]


def optim_for(m: Machine, symbol: Symbol, site: Syntax) -> Optim:
    """Returns the optimizer that a symbol is taken to be, since it was built out of sight."""
    if (optim := symbol.optim) is None:
        optim = m.heap.edit(symbol).optim = Optim(
            Optimizer(m.span(site), 0, known=False, lists_known=False, name=symbol.node.name)
        )
        m.builder.graph.optimizers.append(optim.optimizer)
    return optim


def optimizer_method(m: Machine, optim: Optim, name: str, call: Call, scaler: object = None) -> Value:
    optimizer, span = optim.optimizer, m.span(call.site)
    if name == "step":
        closure = call.argument(0, "closure")
        result: Value = NONE
        if isinstance(closure, (Function, Bound, Native)):  # Optimizers record its graph, whatever their caller's mode.
            result = call_under(m, ENABLED, closure, Call(call.site, [], {}))
        if closure and result is NONE:
            escape(m, [optim], call.site)
        _refresh(m, optim)
        m.heap.edit(optimizer).is_restored |= "state" in optim.fields
        m.builder.emit(Step, span, optimizer, scaler)
        return result
    if name == "zero_grad":
        _refresh(m, optim)
        m.builder.emit(ZeroGrad, span, frozenset(optimizer.parameters) if optimizer.known else None, optimizer)
    elif name == "add_param_group" and call.args:
        _add_groups(m, optim, m.values.sequence("list", call.args[:1]), call.site)
    elif name == "backward":
        m.call_method(m.values.untracked(), name, call)
    elif name == "load_state_dict":
        m.heap.edit(optimizer).is_restored, optimizer.has_zero_rate = True, False
    elif name not in ("state_dict", "train", "eval"):
        escape(m, [optim, *call.values], call.site)
    return m.values.untracked()


def optimizer_attribute(m: Machine, optim: Optim, name: str, site: Syntax) -> Value:
    if name in ("step", "zero_grad"):
        return Native(lambda call: optimizer_method(m, optim, name, call), optim)
    if name == "state":
        m.heap.edit(optim.optimizer).is_restored = True
    if name != "param_groups":
        return m.values.untracked()
    m.heap.edit(optim.optimizer).has_zero_rate = False
    source, line = m.stack.scope.source, site.lineno
    is_replacing = guesses.REPLACES_IN_GROUP.search(source.passage(line, line + _NEARBY))
    if is_replacing or guesses.TOUCHES_GROUPS.search(source.line(line) + source.line(line + 1)):
        # Its tensors are read or replaced by hand.
        _lose_track(m, optim)
        escape(m, [optim], site)
    return m.values.untracked()


def clip(m: Machine, call: Call) -> Value:
    given = call.argument(0, "parameters") if last_name(call.site) != "clip_gradients" else None
    leaves = [leaf_of(node) for node in m.values.nodes_in(given)] if given else []
    if type(given) is Seq:
        elements(m, given, call.site)
    m.builder.emit(Clip, m.span(call.site), frozenset(filter(None, leaves)) if leaves and all(leaves) else None)
    return m.values.tensor(m.builder.computed(m.span(call.site), "norm", ()))
