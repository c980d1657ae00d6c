"""In-place changes to tensors."""

from __future__ import annotations

from collections.abc import Sequence

from gradpath.analysis.core.machine import Machine
from gradpath.analysis.core.notes import DATA_OF, GRAD_OF
from gradpath.analysis.core.recorder import CONSTANT
from gradpath.analysis.core.values import Kind, OneOf, Symbol, Value
from gradpath.semantics.arguments import ARITHMETIC
from gradpath.semantics.operators import Result
from gradpath.semantics.vocabulary import words
from gradpath_rules.flow.events import ManualUpdate, Write, ZeroGrad
from gradpath_rules.flow.nodes import Cut, Edge, Fact, Flow, Node, Origin
from gradpath_rules.queries.rebinding import uses_gradient
from gradpath_rules.queries.walks import leaf_of
from gradpath_rules.span import Span

_REPLACING = words("copy fill zero normal uniform random exponential geometric cauchy log_normal")


def write(
    m: Machine,
    target: Value,
    name: str,
    edges: Sequence[Edge],
    result: Result,
    span: Span,
    saves_result: bool = False,
) -> Value:
    """`edges` may include the target's own, which are put right here."""
    if type(target) is OneOf:
        return m.for_each(target, lambda option: write(m, option, name, edges, result, span, saves_result))
    if type(target) is not Symbol:
        return m.unknown(span, name, [target])
    old, enabled = m.node_of(target), m.grad_mode().enabled
    operands = [edge._replace(saved=False) for edge in edges if edge.source is not old]
    _note_effects(m, target, name, operands, span)
    may_be_list = name == "setitem" and target.kind is not Kind.TENSOR
    if old is not CONSTANT and DATA_OF not in target.memo and not may_be_list:
        m.emit(
            Write, span, _overwritten(m, target, old), enabled is True, any(e.source.requires_grad for e in operands)
        )
    if leaf_of(old) or (old.requires_grad and enabled is False):
        return target
    kept = [] if name in _REPLACING or old is CONSTANT else [Edge(old)]
    if result is Result.ZERO and name not in _REPLACING:
        kept = [edge._replace(flow=Flow.ZERO) for edge in kept]
    node = m.computed(span, name, kept + operands)
    node.requires_grad = max(node.requires_grad, old.requires_grad)
    node.arithmetic, node.saves_result, node.base = ARITHMETIC.get(name), saves_result, old.base
    node.name, node.layer = old.name, old.layer
    if node.cut is None and node.requires_grad and any(edge.flow is Flow.ZERO for edge in kept):
        node.cut = Cut.NON_DIFFERENTIABLE
    m.set_version(target, node, span)
    if target.base is not None:
        _write_through(m, target, target.base, node)
    return target


def _overwritten(m: Machine, target: Symbol, old: Node) -> tuple[Node, ...]:
    return (old, m.node_of(target.base)) if old.base and target.base else (old,)


def _write_through(m: Machine, view: Symbol, base: Symbol, written: Node) -> None:
    whole = m.node_of(base)
    if not leaf_of(whole):
        flow = Flow.GRADIENT if written.base else Flow.OPAQUE
        m.set_version(base, m.computed(written.span, written.operation, (Edge(whole), Edge(written, flow))))
        # So that the view does not seem older than its base.
        same = m.node(written.span, written.operation, Origin.COMPUTED, (Edge(written),), written.requires_grad)
        same.base = written.base
        m.set_version(view, same)


def _note_effects(m: Machine, target: Symbol, name: str, operands: list[Edge], span: Span) -> None:
    owner: Symbol = target.memo.get(DATA_OF, target)
    if GRAD_OF in owner.memo and name in ("zero", "fill"):
        leaf = leaf_of(owner.memo[GRAD_OF])
        m.emit(ZeroGrad, span, frozenset((leaf,)) if leaf else None)
    elif (leaf := leaf_of(m.node_of(owner))) and any(uses_gradient(edge.source) for edge in operands):
        m.emit(ManualUpdate, span, leaf)
    elif owner is not target:
        pour_into(m, owner.base or owner, [edge.source for edge in operands if edge.flow is Flow.GRADIENT], span)


def pour_into(m: Machine, tensor: Symbol, sources: list[Node], span: Span) -> None:
    """Values put in through `.data`, which leaves their graph behind."""
    old = m.node_of(tensor)
    computed = [source for source in sources if source.requires_grad is Fact.MUST and not leaf_of(source)]
    if computed:
        poured = m.cut(span, "data", Cut.DATA, computed)
        node = m.node(old.span, old.operation, Origin.COMPUTED, (Edge(old), Edge(poured)), old.requires_grad)
        node.leaf, node.layer = leaf_of(old), old.layer
        m.set_version(tensor, node)
