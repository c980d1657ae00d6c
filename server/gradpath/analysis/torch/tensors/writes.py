"""In-place changes to tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.value_builder import CONSTANT
from gradpath.analysis.state.values import Kind, OneOf, Symbol, Value
from gradpath.semantics.arguments import ARITHMETIC
from gradpath.semantics.names import words
from gradpath.semantics.operators import Result
from gradpath_rules.flow.events import Fill, GradRead, ManualUpdate, Write, ZeroGrad
from gradpath_rules.flow.nodes import Arithmetic, Cut, Edge, Fact, Flow, Layer, Node, Origin
from gradpath_rules.queries.protocol.rebinding import uses_gradient
from gradpath_rules.queries.walks import ancestors, leaf_of
from gradpath_rules.span import Span

_REPLACING = words("copy fill zero normal uniform random exponential geometric cauchy log_normal")
_DRAWS = words("rand randn rand_like randn_like normal uniform")
_FILLS = words("zero zeros ones fill constant")
_ZEROS = words("zeros zeros_like new_zeros")
_CHOSEN = (Origin.LEAF, Origin.INPUT, Origin.UNKNOWN)
IS_CONSTANT = "filled with a constant"
"""The key in a parameter's memo."""


class Applied(NamedTuple):
    """The operator of a write, with what its node must know of it."""

    operator: str
    constants: tuple[tuple[int | str, object], ...]
    saves_result: bool
    layer: Layer | None = None


def write(
    m: Machine,
    target: Value,
    name: str,
    edges: Sequence[Edge],
    result: Result,
    span: Span,
    applied: Applied,
) -> Value:
    """`edges` may include the target's own, which are put right here."""
    if type(target) is OneOf:
        return m.branches.for_each(target, lambda option: write(m, option, name, edges, result, span, applied))
    if type(target) is not Symbol:
        return m.values.unknown(span, name, [target])
    old, enabled = m.values.node_of(target), m.grad_mode.current().enabled
    operands = [edge.saving(False) for edge in edges if edge.source is not old]
    _note_effects(m, target, name, operands, span, _clears(name, operands, applied, span))
    may_be_list = name == "setitem" and target.kind is not Kind.TENSOR
    if old is not CONSTANT and not target.data_of and not may_be_list:
        m.builder.emit(
            Write, span, _overwritten(m, target, old), enabled is True, any(e.source.requires_grad for e in operands)
        )
    if leaf_of(old) or (old.requires_grad and enabled is False):
        return target
    kept = [] if name in _REPLACING or old is CONSTANT else [Edge(old, position=0)]
    if result is Result.ZERO and name not in _REPLACING:
        kept = [edge._replace(flow=Flow.ZERO) for edge in kept]
    node = m.builder.computed(span, name, kept + operands)
    node.requires_grad = max(node.requires_grad, old.requires_grad)
    node.arithmetic, node.saves_result, node.base = ARITHMETIC.get(applied.operator), applied.saves_result, old.base
    node.operator, node.constants, node.applied = applied.operator, applied.constants, applied.layer
    node.name, node.layer = old.name, old.layer
    if node.cut is None and node.requires_grad and any(edge.flow is Flow.ZERO for edge in kept):
        node.cut = Cut.NON_DIFFERENTIABLE
    m.values.set_version(target, node, span)
    if target.base is not None:
        _write_through(m, target, target.base, node)
    return target


def _overwritten(m: Machine, target: Symbol, old: Node) -> tuple[Node, ...]:
    if not (old.base and target.base):
        return (old,)
    base, viewed = m.values.node_of(target.base), old
    while viewed.base:
        viewed = viewed.base
    if viewed is not base and (viewed.operation == "getitem" or _is_made_contiguous(viewed)):
        return (old,)  # An index that is not known may be a mask, which copies.
    # A move on the way from a leaf may have made a copy.
    return (old, base) if leaf_of(viewed) or not leaf_of(base) else (old,)


def _is_made_contiguous(node: Node) -> bool:
    """That copies a view which is transposed or sliced."""
    return node.operation == "contiguous" and any(edge.source.base for edge in node.edges)


def _write_through(m: Machine, view: Symbol, base: Symbol, written: Node) -> None:
    whole = m.values.node_of(base)
    if not leaf_of(whole):
        flow = Flow.GRADIENT if written.base else Flow.OPAQUE
        m.values.set_version(
            base, m.builder.computed(written.span, written.operation, (Edge(whole), Edge(written, flow)))
        )
        # So that the view does not seem older than its base.
        same = m.builder.node(written.span, written.operation, Origin.COMPUTED, (Edge(written),), written.requires_grad)
        same.base = written.base
        m.values.set_version(view, same)


def _note_effects(m: Machine, target: Symbol, name: str, operands: list[Edge], span: Span, clears: bool) -> None:
    owner: Symbol = target.data_of or target
    if owner.read_as_grad and clears:
        note_cleared(m, owner.read_as_grad, span)
    elif (leaf := leaf_of(m.values.node_of(owner))) and any(uses_gradient(edge.source) for edge in operands):
        m.builder.emit(ManualUpdate, span, leaf)
    else:
        note_fill(m, target, name, span)
        note_chosen_weights(m, leaf, [edge.source for edge in operands], replaces=name == "copy")
        if owner is not target:
            assign_data(m, owner.base or owner, [edge.source for edge in operands if edge.flow is Flow.GRADIENT], span)


def _clears(name: str, operands: list[Edge], applied: Applied, span: Span) -> bool:
    """Returns whether the write leaves nothing of the old values. An index or a mask clears only a part."""
    constants = dict(applied.constants)
    index = constants.get("index", ())
    is_whole = isinstance(index, tuple) and all(key in (slice(None), slice(0, None), ...) for key in index)
    is_zero = are_zeros([edge.source for edge in operands], span) or 0 in map(constants.get, ("other", "value", "src"))
    return name in ("zero", "fill") or (name in ("mul", "setitem", "copy") and is_whole and is_zero)


def are_zeros(nodes: list[Node], use: Span) -> bool:
    """Only those that the line makes count, since a buffer of zeros may have been filled out of sight."""
    return bool(nodes) and all(_is_zero(node, use) for node in nodes)


def _is_zero(node: Node, use: Span) -> bool:
    if not use.line <= node.span.line <= use.end_line:
        return False
    if node.arithmetic is Arithmetic.PRODUCT:
        return dict(node.constants).get("other") == 0
    if node.edges and (node.arithmetic is Arithmetic.SAME or node.operator in ("expand", "expand_as", "view_as")):
        return _is_zero(node.edges[0].source, use)
    return _is_zero(node.base, use) if node.base else (node.operator or node.operation) in _ZEROS


def note_cleared(m: Machine, read: GradRead, span: Span) -> None:
    leaf = leaf_of(read.tensor)
    m.builder.emit(ZeroGrad, span, frozenset((leaf,)) if leaf else None)


def note_fill(m: Machine, target: Value, name: str, span: Span) -> None:
    owner = (target.data_of or target) if type(target) is Symbol else None
    if not (owner and owner.is_parameter and (leaf := leaf_of(m.values.node_of(owner)))):
        return
    if name in (*_FILLS, *_DRAWS):
        m.builder.emit(Fill, span, leaf, is_random=name not in _FILLS)
        m.heap.edit(owner.memo)[IS_CONSTANT] = name in _FILLS
    elif owner.memo.get(IS_CONSTANT) and leaf.layer:
        m.heap.edit(leaf.layer).is_prepared = True  # The constant was only the ground for chosen values.


def note_chosen_weights(m: Machine, leaf: Node | None, sources: list[Node], replaces: bool) -> None:
    """A layer is no longer random once it mixes in other weights, or its own give way to values that were not drawn."""
    if leaf and leaf.layer:
        behind = ancestors(sources)
        mixes_in = any(node.origin in _CHOSEN and node is not leaf for node in behind)
        is_drawn = leaf in behind or any(node.operation in _DRAWS for node in behind)
        m.heap.edit(leaf.layer).is_prepared |= mixes_in or (replaces and not is_drawn)


def assign_data(m: Machine, tensor: Symbol, sources: list[Node], span: Span) -> None:
    """Values put in through `.data`, which leaves their graph behind."""
    old = m.values.node_of(tensor)
    computed = [source for source in sources if source.requires_grad is Fact.MUST and not leaf_of(source)]
    if computed:
        poured = m.builder.cut(span, "data", Cut.DATA, computed)
        node = m.builder.node(old.span, old.operation, Origin.COMPUTED, (Edge(old), Edge(poured)), old.requires_grad)
        node.leaf, node.layer = leaf_of(old), old.layer
        m.values.set_version(tensor, node)
