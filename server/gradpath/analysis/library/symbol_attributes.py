"""Reading and setting the attributes of tensors, and of objects that could not be worked out."""

from __future__ import annotations

from gradpath.analysis.core.machine import GETTERS, SETTERS, Machine
from gradpath.analysis.core.notes import CLASS, DATA_OF, GRAD_OF, OWNER, TESTED, USED_AS_TENSOR
from gradpath.analysis.core.recorder import CONSTANT
from gradpath.analysis.core.syntax import Syntax
from gradpath.analysis.core.values import Call, Kind, Native, Symbol, Value, is_constant
from gradpath.analysis.language.escapes import escape
from gradpath.analysis.language.truth import truth_of
from gradpath.analysis.library.autograd import gradient_of
from gradpath.analysis.library.flags import is_flag_like, note_idle_flag, note_if_temporary, set_flag
from gradpath.analysis.library.operations import apply
from gradpath.analysis.library.writes import pour_into
from gradpath.semantics import vocabulary
from gradpath.semantics.operators import operator
from gradpath_rules.flow.events import GradAssigned, GradRead, ZeroGrad
from gradpath_rules.flow.nodes import Cut, Edge, Fact, Origin
from gradpath_rules.flow.slips import DataRead
from gradpath_rules.queries.walks import leaf_of


@GETTERS.on(Symbol)
def attribute(m: Machine, owner: Symbol, name: str, site: Syntax) -> Value:
    if name in owner.fields:
        return owner.fields[name]
    if name in vocabulary.METADATA_ATTRIBUTES:
        metadata: Value = owner.memo.get(name) or owner.memo.setdefault(name, m.plain())
        return metadata
    if name == "requires_grad":
        fact = m.node_of(owner).requires_grad if owner.kind is Kind.TENSOR else Fact.MAY
        return m.boolean(m.decide(m.about(owner, name)) if fact is Fact.MAY else fact is Fact.MUST)
    if name == "grad":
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
    whole = m.node_of(owner)
    part: Symbol | None = owner.memo.get((whole, key))
    if part is None:
        name = key if isinstance(key, str) else "item"
        if whole is CONSTANT or vocabulary.SETTINGS.search(name):
            part = m.datum()
        else:
            part = derived(m, owner, name, site, _kind_of_part(owner, key))
            if isinstance(key, str) and whole.name and key.isidentifier():
                part.node.name = f"{whole.name}.{key}"
        if key in vocabulary.TENSOR_ATTRIBUTES and (whole is not CONSTANT or key in ("weight", "bias")):
            part.memo[USED_AS_TENSOR] = True
        part.memo[OWNER] = owner.owner
        owner.memo[whole, key] = part
    return part


def _kind_of_part(owner: Symbol, key: object) -> Kind:
    if key in vocabulary.TENSOR_ATTRIBUTES or (owner.kind is Kind.PACKED and key == "data"):
        return Kind.LIKELY_TENSOR
    if owner.kind in (Kind.ARRAY, Kind.PLAIN):
        return owner.kind
    return Kind.UNKNOWN if isinstance(key, str) or owner.kind is Kind.MODULE else owner.kind


def derived(m: Machine, whole: Symbol, name: str, site: Syntax, kind: Kind) -> Symbol:
    """Taking a part is no operation, so the grad mode does not matter."""
    node = m.node_of(whole)
    if node is CONSTANT:
        return Symbol(CONSTANT, kind)
    return Symbol(m.node(m.span(site), name, Origin.COMPUTED, (Edge(node),), node.requires_grad), kind)


def _data(m: Machine, tensor: Symbol, site: Syntax) -> Symbol:
    node = m.cut(m.span(site), "data", Cut.DATA, (m.node_of(tensor),))
    node.is_tensor = tensor.kind is Kind.TENSOR
    data = Symbol(node, tensor.kind)
    data.memo[DATA_OF] = tensor
    if USED_AS_TENSOR in tensor.memo:
        data.memo[USED_AS_TENSOR] = True
    if m.is_at_home and (node.is_tensor or USED_AS_TENSOR in tensor.memo):
        m.emit(DataRead, m.span(site))
    return data


def _gradient(m: Machine, tensor: Symbol, site: Syntax) -> Symbol:
    span, node = m.span(site), m.node_of(tensor)
    event = m.emit(GradRead, span, node, m.frames[-1].expects_errors > 0)
    gradient = Symbol(gradient_of(m, span), Kind.LIKELY_TENSOR)
    gradient.memo.update({GRAD_OF: node, TESTED: lambda: setattr(event, "is_tested", True)})
    if tensor.is_tensor:
        gradient.memo[USED_AS_TENSOR] = True
    return gradient


@SETTERS.on(Symbol)
def _set(m: Machine, owner: Symbol, name: str, value: Value, site: Syntax) -> None:
    span, is_module = m.span(site), owner.kind is Kind.MODULE
    if name == "requires_grad" and not is_module:
        note_if_temporary(m, owner, site)
        set_flag(m, owner, truth_of(m, value), span)
    elif is_flag_like(name):
        cls = owner.memo.get(CLASS, (None,))[0]
        if cls or not is_module or name != "requires_grad":
            note_idle_flag(m, name, value, site, is_module, cls)
    elif name == "grad":
        leaf = leaf_of(m.node_of(owner))
        if is_constant(value, None):
            m.emit(ZeroGrad, span, frozenset((leaf,)) if leaf else None)
        else:
            escape(m, [owner], site, everything=leaf is None)
            m.emit(GradAssigned, span)
    elif name == "data" and owner.is_tensor:
        pour_into(m, owner, m.nodes_in(value), span)
    else:
        if owner.kind is not Kind.TENSOR:
            escape(m, [value], site)
        m.heap.write(owner, name, value, span)
