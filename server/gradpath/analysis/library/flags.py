"""Setting `requires_grad`, and the attempts at it that change nothing."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from gradpath.analysis.core.conditions import Truth
from gradpath.analysis.core.machine import Machine
from gradpath.analysis.core.notes import CLASS, CONVERTED
from gradpath.analysis.core.recorder import CONSTANT
from gradpath.analysis.core.syntax import Syntax
from gradpath.analysis.core.values import Class, Const, Kind, Symbol, Value
from gradpath.analysis.language.ancestry import ancestry_of
from gradpath.analysis.language.escapes import maybe_frozen, thaw
from gradpath.semantics import vocabulary
from gradpath_rules.flow.events import Escape, Unfreeze
from gradpath_rules.flow.nodes import Cut, Edge, Fact, Flow, Node, Origin
from gradpath_rules.flow.slips import FlagFault, FlagSet
from gradpath_rules.queries.walks import leaf_of, state_dict_of
from gradpath_rules.span import Span


def set_flag(m: Machine, tensor: Symbol, wanted: Truth, span: Span) -> None:
    old = m.node_of(tensor)
    leaf = leaf_of(old)
    if leaf is None:
        if wanted is not False:
            _start_graph(m, tensor, old, span, wanted is True)
    elif leaf.requires_grad is Fact.MAY:
        # It stands for many parameters, and this may be any few of them.
        if wanted is not True and CLASS in tensor.memo:
            m.emit(Escape, span, (leaf,))  # So that a submodule which may be frozen never counts as starved.
    elif wanted is True:
        if old.requires_grad is not Fact.MUST:
            m.set_version(tensor, leaf)
            m.emit(Unfreeze, span, (leaf,))
    elif wanted is not False:
        m.set_version(tensor, maybe_frozen(m, leaf))
    elif old.cut is not Cut.FROZEN:
        frozen = m.cut(span, "requires_grad", Cut.FROZEN, (leaf,))
        frozen.leaf, frozen.layer = leaf, leaf.layer
        m.set_version(tensor, frozen)
        m.frozen.append(tensor)
        for same in tensor.memo.get(CONVERTED, ()):
            m.set_version(same, maybe_frozen(m, leaf))


def _start_graph(m: Machine, tensor: Symbol, old: Node, span: Span, is_certain: bool) -> None:
    if old.requires_grad is Fact.MUST:
        return
    if old.requires_grad is Fact.MAY:
        thaw(m)  # It may be any of them, fetched by code that is not followed.
    leaf = m.cut(span, "requires_grad", Cut.FORCED_FLAG, () if old.requires_grad else (old,), Fact.MUST)
    leaf.name, leaf.layer, leaf.is_tensor = old.name, old.layer, True
    if tensor.kind in (Kind.UNKNOWN, Kind.LIKELY_TENSOR) and old is CONSTANT:
        tensor.kind = Kind.TENSOR
    node = leaf
    if old.requires_grad or not is_certain:
        edges = (Edge(leaf, Flow.OPAQUE), *([Edge(old)] if old.requires_grad else ()))
        node = m.node(span, "requires_grad", Origin.COMPUTED, edges, Fact.MUST if is_certain else Fact.MAY)
        node.leaf = leaf
    tensor.base = None
    m.set_version(tensor, node)


def is_flag_like(name: str) -> bool:
    return name.startswith("req") and (name in ("requires_grad", "requires_grad_") or _is_misspelt(name))


def _is_misspelt(name: str) -> bool:
    return vocabulary.MISSPELT_FLAG.match(name) is not None


def note_idle_flag(
    m: Machine, name: str, value: Value, site: Syntax, on_module: bool, cls: Class | None = None
) -> None:
    """An assignment to something that is not a tensor's `requires_grad`."""
    if name != "requires_grad_" and on_module and not (type(value) is Const and isinstance(value.value, bool)):
        return
    if cls and _reads(m, cls, name):
        return
    fault = FlagFault.METHOD_ASSIGNED if name == "requires_grad_" else FlagFault.MISSPELT
    _note(m, name, site, FlagFault.ON_MODULE if name == "requires_grad" else fault, on_module)


def note_if_temporary(m: Machine, tensor: Symbol, site: Syntax) -> None:
    target, node = _target(site, "requires_grad"), m.node_of(tensor)
    if target is None:
        return
    is_unnamed = node.cut in (Cut.DATA, Cut.DETACH) or node.operation == "clone"
    if (is_unnamed and node.span == m.span(target.value)) or state_dict_of(node):
        _note(m, "requires_grad", site, FlagFault.ON_TEMPORARY, False)


def _note(m: Machine, name: str, site: Syntax, fault: FlagFault, on_module: bool) -> None:
    target = site.args[1] if isinstance(site, ast.Call) and len(site.args) == 3 else _target(site, name)
    if target and m.is_at_home:
        m.emit(FlagSet, m.span(target), fault, on_module)
    thaw(m)  # What stays frozen because of this is the same fault.


def _target(site: Syntax, name: str) -> ast.Attribute | None:
    targets = site.targets if isinstance(site, ast.Assign) else []
    return next((each for each in targets if isinstance(each, ast.Attribute) and each.attr == name), None)


def _reads(m: Machine, cls: Class, name: str) -> bool:
    ancestry = ancestry_of(m, cls)
    return ancestry.defines(name) or any(
        isinstance(node, ast.Attribute)
        and node.attr == name
        and isinstance(node.ctx, ast.Load)
        and getattr(node.value, "id", "") == "self"
        for each in ancestry.classes
        for node in _code_of(m, each)
    )


def _code_of(m: Machine, cls: Class) -> Iterator[ast.AST]:
    for method in ast.walk(cls.node):
        if isinstance(method, (ast.FunctionDef, ast.AsyncFunctionDef)):
            for statement in m.body_of(method, cls.scope.source):
                yield from ast.walk(statement)
