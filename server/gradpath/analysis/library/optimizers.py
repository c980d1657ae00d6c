"""Optimizers and clipping."""

from __future__ import annotations

from gradpath.analysis.core.machine import GETTERS, METHODS, Machine
from gradpath.analysis.core.notes import STEPPER
from gradpath.analysis.core.syntax import Syntax, last_name
from gradpath.analysis.core.values import (
    NONE,
    Bound,
    Call,
    Function,
    Key,
    Mapping,
    Module,
    Native,
    Seq,
    Stepper,
    Symbol,
    Value,
    alternatives,
)
from gradpath.analysis.language.containers import elements
from gradpath.analysis.language.escapes import escape
from gradpath.analysis.language.members import parameters
from gradpath_rules.flow.events import Clip, Optimizer, Step, ZeroGrad
from gradpath_rules.flow.nodes import Fact, Node, Origin
from gradpath_rules.flow.slips import NonLeafOptimized
from gradpath_rules.queries.walks import leaf_of


def make_optimizer(m: Machine, call: Call) -> Stepper:
    stepper = Stepper(Optimizer(m.span(call.site), m.tick()))
    if not m.in_shadow:
        m.graph.optimizers.append(stepper.optimizer)
    _add_groups(m, stepper, call.argument(0, "params") or m.datum(), call.site)
    return stepper


def _add_groups(m: Machine, stepper: Stepper, given: Value, site: Syntax) -> None:
    loose: list[Symbol] = []
    for entry in _flattened(m, stepper, given, site):
        if type(entry) is Mapping:
            inner = _flattened(m, stepper, entry.fields.get("params") or m.datum(), site)
            stepper.groups.append([each for each in inner if type(each) is Symbol])
        elif type(entry) is Symbol:
            loose.append(entry)
    if loose:
        stepper.groups.append(loose)
    for symbol in (symbol for group in stepper.groups for symbol in group):
        node = m.node_of(symbol)
        if node.requires_grad is Fact.MUST and _is_computed(node) and not symbol.is_optimised:
            m.emit(NonLeafOptimized, m.span(site), node)
            stepper.optimizer.known = False
        elif not (symbol.is_parameter or leaf_of(node) or (node.is_tensor and not node.requires_grad)):
            stepper.optimizer.known = False
        symbol.is_optimised = True
    stepper.optimizer.known &= bool(stepper.groups)
    _refresh(m, stepper)


def _is_computed(node: Node) -> bool:
    return node.origin is Origin.COMPUTED and not node.leaf


def _flattened(m: Machine, stepper: Stepper, given: Value, site: Syntax) -> list[Value]:
    found: list[Value] = []
    for option in alternatives(given):
        if type(option) is Module:
            found += [member.value for member in parameters(m, option)]
        elif type(option) is Seq:
            for each in elements(m, option, site).values:
                # A pair is a name and its parameter.
                found += alternatives(each.items.values[-1] if type(each) is Seq and each.items.values else each)
            stepper.optimizer.known &= Key.OPEN not in option.fields
        else:
            found.append(option)
    return found


def _refresh(m: Machine, stepper: Stepper) -> None:
    """A tensor may have become a leaf since the optimizer was given it."""
    nodes = (m.node_of(symbol) for group in stepper.groups for symbol in group)
    stepper.optimizer.constants = [n for n in nodes if n.is_tensor and not n.requires_grad and _is_computed(n)]
    stepper.optimizer.groups = [
        [leaf for symbol in group if (leaf := leaf_of(m.node_of(symbol)))] for group in stepper.groups
    ]


def stepper_for(m: Machine, symbol: Symbol, site: Syntax) -> Stepper:
    """For an optimizer that was built out of sight."""
    if STEPPER not in symbol.memo:
        stepper = symbol.memo[STEPPER] = Stepper(Optimizer(m.span(site), 0, known=False))
        stepper.optimizer.name = symbol.node.name
        m.graph.optimizers.append(stepper.optimizer)
    found: Stepper = symbol.memo[STEPPER]
    return found


@METHODS.on(Stepper)
def optimizer_method(m: Machine, stepper: Stepper, name: str, call: Call, scaler: object = None) -> Value:
    optimizer, span = stepper.optimizer, m.span(call.site)
    if name == "step":
        closure = call.argument(0, "closure")
        result = m.call(closure, Call(call.site, [], {})) if isinstance(closure, (Function, Bound, Native)) else NONE
        if closure and result is NONE:
            escape(m, [stepper], call.site)
        _refresh(m, stepper)
        m.emit(Step, span, optimizer, scaler)
        return result
    if name == "zero_grad":
        _refresh(m, stepper)
        m.emit(ZeroGrad, span, frozenset(optimizer.parameters) if optimizer.known else None, optimizer)
    elif name == "add_param_group" and call.args:
        _add_groups(m, stepper, m.sequence("list", call.args[:1]), call.site)
    elif name == "backward":
        m.call_method(m.datum(), name, call)
    elif name not in ("state_dict", "load_state_dict", "train", "eval"):
        escape(m, [stepper, *call.values], call.site)
    return m.datum()


@GETTERS.on(Stepper)
def _optimizer_attribute(m: Machine, stepper: Stepper, name: str, site: Syntax) -> Value:
    if name in ("step", "zero_grad"):
        return Native(lambda call: optimizer_method(m, stepper, name, call), stepper)
    if name != "param_groups":
        return m.datum()
    if "params" in m.scope.source.line(site.lineno) + m.scope.source.line(site.lineno + 1):
        # Its tensors are read or replaced by hand.
        stepper.optimizer.known = False
        escape(m, [stepper], site)
    return m.datum()


def clip(m: Machine, call: Call) -> Value:
    given = call.argument(0, "parameters") if last_name(call.site) != "clip_gradients" else None
    leaves = [leaf_of(node) for node in m.nodes_in(given)] if given else []
    if type(given) is Seq:
        elements(m, given, call.site)
    m.emit(Clip, m.span(call.site), frozenset(filter(None, leaves)) if leaves and all(leaves) else None)
    return m.tensor(m.computed(m.span(call.site), "norm", ()))
