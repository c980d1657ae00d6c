"""Reading and setting the attributes of tensors, and of objects that could not be worked out."""

from __future__ import annotations

from gradpath.analysis.python.calls.escapes import escape
from gradpath.analysis.python.expressions.truth import truth_of
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.parameters import leaves_in
from gradpath.analysis.state.syntax import Syntax
from gradpath.analysis.state.value_builder import CONSTANT
from gradpath.analysis.state.values import Call, Kind, Module, Native, Symbol, Value, is_constant
from gradpath.analysis.torch.autograd.backward import gradient_of
from gradpath.analysis.torch.tensors.flags import assign_flag, assign_other_flag, is_flag_like
from gradpath.analysis.torch.tensors.operations import apply
from gradpath.analysis.torch.tensors.writes import (
    are_zeros,
    assign_data,
    note_chosen_weights,
    note_cleared,
    note_fill,
)
from gradpath.semantics.operators import operator
from gradpath_rules import guesses
from gradpath_rules.flow.events import Attach, GradAssigned, GradRead, ZeroGrad
from gradpath_rules.flow.local_events import DataRead
from gradpath_rules.flow.nodes import Cut, Edge, Fact, Flow, Origin
from gradpath_rules.queries.walks import leaf_of


def attribute(m: Machine, owner: Symbol, name: str, site: Syntax) -> Value:
    if name in owner.fields:
        return owner.fields[name]
    if name in guesses.METADATA_ATTRIBUTES:
        metadata: Value = owner.memo.get(name) or m.heap.edit(owner.memo).setdefault(name, m.values.plain())
        return metadata
    if name == "requires_grad":
        fact = m.values.node_of(owner).requires_grad if owner.kind is Kind.TENSOR else Fact.MAY
        return m.branches.boolean(
            m.conditions.decide(m.conditions.about(owner, name)) if fact is Fact.MAY else fact is Fact.MUST
        )
    if name in ("grad", "_grad"):
        return _gradient(m, owner, site)
    if owner.is_tensor and name == "data":
        return _data(m, owner, site)
    found = operator(f"Tensor.{name}") if owner.is_tensor else None
    if found and found.is_property:
        return apply(m, found, Call(site, [owner], {}), owner.kind)
    if found and owner.kind is Kind.TENSOR:
        return Native(lambda call: m.call_method(owner, name, call), owner if name == "backward" else None)
    return part_of(m, owner, name, site)


def part_of(m: Machine, owner: Symbol, key: object, site: Syntax) -> Symbol:
    """An attribute or item of something unknown. It is the same object each time."""
    whole = m.values.node_of(owner)
    part: Symbol | None = owner.memo.get((whole, key))
    if part is None:
        name = key if isinstance(key, str) else "item"
        if whole is CONSTANT or guesses.SETTINGS.search(name):
            part = m.values.untracked()
        else:
            part = derived(m, owner, name, site, _kind_of_part(owner, key))
            if key == "data" and owner.kind is Kind.UNKNOWN:  # If the owner is a tensor after all, this cuts.
                part.node.edges = (Edge(whole, Flow.OPAQUE),)
            if isinstance(key, str) and whole.name and key.isidentifier():
                part.node.name = f"{whole.name}.{key}"
        if key in guesses.TENSOR_ATTRIBUTES and (whole is not CONSTANT or key in ("weight", "bias")):
            part.is_used_as_tensor = True
        part.whole = owner.owner
        m.heap.edit(owner.memo)[whole, key] = part
    return part


def _kind_of_part(owner: Symbol, key: object) -> Kind:
    if key in guesses.TENSOR_ATTRIBUTES or (owner.kind is Kind.PACKED and key == "data"):
        return Kind.LIKELY_TENSOR
    if owner.kind in (Kind.ARRAY, Kind.PLAIN):
        return owner.kind
    return Kind.UNKNOWN if isinstance(key, str) or owner.kind is Kind.MODULE else owner.kind


def derived(m: Machine, whole: Symbol, name: str, site: Syntax, kind: Kind) -> Symbol:
    """Taking a part is no operation, so the grad mode does not matter."""
    node = m.values.node_of(whole)
    if node is CONSTANT:
        return Symbol(CONSTANT, kind)
    return Symbol(m.builder.node(m.span(site), name, Origin.COMPUTED, (Edge(node),), node.requires_grad), kind)


def _data(m: Machine, tensor: Symbol, site: Syntax) -> Symbol:
    source = m.values.node_of(tensor)
    node = m.builder.cut(m.span(site), "data", Cut.DATA, (source,))
    node.is_tensor = tensor.kind is Kind.TENSOR
    if not node.edges and node.span.contains(source.span):  # It is the constant that was just made.
        node.operator, node.constants = source.operator, source.constants
    data = Symbol(node, tensor.kind)
    data.data_of = tensor
    if tensor.is_used_as_tensor:
        data.is_used_as_tensor = True
    if m.in_checked_file:
        m.builder.emit(DataRead, m.span(site), is_of_tensor=node.is_tensor or tensor.is_used_as_tensor)
    return data


def _gradient(m: Machine, tensor: Symbol, site: Syntax) -> Symbol:
    span, node = m.span(site), m.values.node_of(tensor)
    event = m.builder.emit(GradRead, span, node, m.stack.frame.expects_errors > 0)
    gradient = Symbol(gradient_of(m, span), Kind.LIKELY_TENSOR)
    gradient.read_as_grad = event
    if tensor.is_tensor:
        gradient.is_used_as_tensor = True
    return gradient


def set_attribute(m: Machine, owner: Symbol, name: str, value: Value, site: Syntax) -> None:
    span, is_module = m.span(site), owner.kind is Kind.MODULE
    if name == "requires_grad" and not is_module:
        assign_flag(m, owner, truth_of(m, value), site)
    elif is_flag_like(name):
        cls = owner.built_by[0] if owner.built_by else None
        if cls or not is_module or name != "requires_grad":
            assign_other_flag(m, owner, name, value, site, cls)
    elif name in ("grad", "_grad"):
        leaf = leaf_of(m.values.node_of(owner))
        if is_constant(value, None):
            m.builder.emit(ZeroGrad, span, frozenset((leaf,)) if leaf else None)
        else:
            escape(m, [owner], site, everything=leaf is None)
            m.builder.emit(GradAssigned, span)
    elif name == "data" and owner.read_as_grad and are_zeros(m.values.nodes_in(value), span):
        note_cleared(m, owner.read_as_grad, span)
    elif name == "data" and owner.is_tensor:
        note_fill(m, owner, name, span)
        sources = m.values.nodes_in(value)
        note_chosen_weights(m, leaf_of(m.values.node_of(owner)), sources, replaces=True)
        assign_data(m, owner, sources, span)
    elif type(value) is Module and owner.weights and (layer := owner.weights.node.layer) and layer.is_outside:
        m.heap.edit(value.layer).parent, value.layer.name = layer, name
        m.heap.edit(value).is_registered = True
        m.heap.write(owner, name, value, span)
        if m.builder.graph.optimizers and (leaves := leaves_in(m, value)):
            m.builder.emit(Attach, span, tuple(leaves), layer)
    else:
        if owner.kind is not Kind.TENSOR:
            escape(m, [value], site)
        m.heap.write(owner, name, value, span)
