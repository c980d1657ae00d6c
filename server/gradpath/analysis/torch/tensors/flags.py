"""Setting `requires_grad`, and the attempts at it that change nothing."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from gradpath.analysis.python.calls.escapes import forget_frozen_flags, maybe_frozen
from gradpath.analysis.python.classes.ancestry import ancestry_of
from gradpath.analysis.state.conditions import Truth
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.parameters import is_open, parameters
from gradpath.analysis.state.syntax import Syntax
from gradpath.analysis.state.value_builder import CONSTANT
from gradpath.analysis.state.values import Class, Const, Kind, Module, Symbol, Value
from gradpath.analysis.torch.tensors.moves import apart_from_original
from gradpath_rules import guesses
from gradpath_rules.flow.events import Escape, Unfreeze
from gradpath_rules.flow.local_events import FlagAssignment, FlagSwitched
from gradpath_rules.flow.nodes import Cut, Edge, Fact, Flow, Layer, Node, Origin
from gradpath_rules.queries.walks import leaf_of, state_dict_of
from gradpath_rules.span import Span


def set_flag(m: Machine, tensor: Symbol, wanted: Truth, span: Span) -> None:
    old = m.values.node_of(tensor)
    leaf = leaf_of(old)
    if leaf and isinstance(wanted, bool):
        m.builder.emit(FlagSwitched, span, leaf, wanted)
    if leaf is None:
        if wanted is not False:
            _start_graph(m, tensor, old, span, wanted is True)
    elif leaf.requires_grad is Fact.MAY:
        # The leaf stands for many parameters. Which of them are frozen is not followed, so they escape.
        if wanted is not True and tensor.built_by:
            m.builder.emit(Escape, span, (leaf,))
    elif wanted is True:
        if old.requires_grad is not Fact.MUST:
            m.values.set_version(tensor, leaf)
            m.builder.emit(Unfreeze, span, (leaf,))
    elif wanted is not False or (old.cut is not Cut.FROZEN and m.values.picks.has(tensor, leaf)):
        m.values.set_version(tensor, maybe_frozen(m, leaf))
    elif old.cut is not Cut.FROZEN:
        frozen = m.builder.cut(span, "requires_grad", Cut.FROZEN, (leaf,))
        frozen.leaf, frozen.layer = leaf, leaf.layer
        m.values.set_version(tensor, frozen)
        m.values.frozen.append(tensor)
        for same in tensor.conversions:
            m.values.set_version(same, maybe_frozen(m, leaf))


def _start_graph(m: Machine, tensor: Symbol, old: Node, span: Span, is_certain: bool) -> None:
    if old.requires_grad is Fact.MUST:
        return
    if old.requires_grad is Fact.MAY:
        forget_frozen_flags(m)  # It may be any of them, fetched by code that is not followed.
    leaf = m.builder.cut(span, "requires_grad", Cut.FORCED_FLAG, () if old.requires_grad else (old,), Fact.MUST)
    leaf.name, leaf.layer, leaf.is_tensor = old.name, old.layer, True
    if tensor.kind in (Kind.UNKNOWN, Kind.LIKELY_TENSOR) and old is CONSTANT:
        m.heap.edit(tensor).kind = Kind.TENSOR
    node = leaf
    if old.requires_grad or not is_certain:
        edges = (Edge(leaf, Flow.OPAQUE), *([Edge(old)] if old.requires_grad else ()))
        node = m.builder.node(span, "requires_grad", Origin.COMPUTED, edges, Fact.MUST if is_certain else Fact.MAY)
        node.leaf = leaf
    m.heap.edit(tensor).base = None
    m.values.set_version(tensor, node)


def is_flag_like(name: str) -> bool:
    return name.startswith("req") and (name in ("requires_grad", "requires_grad_") or _is_misspelt(name))


def _is_misspelt(name: str) -> bool:
    return guesses.MISSPELT_FLAG.match(name) is not None


def assign_other_flag(
    m: Machine, owner: Symbol | Module, name: str, value: Value, site: Syntax, cls: Class | None = None
) -> None:
    """The attribute is named like a tensor's `requires_grad`, and is not one. A class may have its own."""
    on_module = isinstance(owner, Module) or owner.kind is Kind.MODULE
    wanted = value.value if type(value) is Const and isinstance(value.value, bool) else None
    if name != "requires_grad_" and on_module and wanted is None:
        return
    if cls and _reads(m, cls, name):
        return
    flags = _flags_of(m, owner)
    if type(owner) is Module and wanted is False:
        m.heap.edit(owner.layer).is_prepared = True  # It is not frozen, but it is meant to rest.
    if (event := _note(m, name, site, on_module, wanted, _in_graph(m, owner))) and flags is not None:
        same = {Fact.MUST if wanted else Fact.NO}
        if not m.stack.is_within("__init__"):
            event.is_already_so = wanted is not None and flags <= same
            return

        def settle() -> None:  # The constructor may yet make some, or set their flags properly.
            final = _flags_of(m, owner)
            is_so_now = bool(flags) and wanted is not None and flags <= same
            event.is_already_so = is_so_now or final == set() or (wanted is False and final == same)

        m.worklist.postponed.append(settle)


def _flags_of(m: Machine, module: Symbol | Module) -> set[Fact] | None:
    """Returns the flags of its parameters, if they are all known."""
    if type(module) is not Module or is_open(m, module) or (module.cls and ancestry_of(m, module.cls).has_unknown_base):
        return None
    return {m.values.node_of(each.value).requires_grad for each in parameters(m, module)}


def _in_graph(m: Machine, owner: Symbol | Module) -> Node | Layer | None:
    if isinstance(owner, Module):
        return owner.layer
    if owner.kind is Kind.TENSOR:
        return m.values.node_of(owner)
    return (owner.weights.node.layer or owner.weights.node) if owner.weights else None


def assign_flag(m: Machine, tensor: Symbol, wanted: Truth, site: Syntax) -> None:
    if target := _target(site, "requires_grad"):
        _note_if_temporary(m, tensor, target, site)
        tensor = apart_from_original(m, tensor, target.value) if wanted is True else tensor
    set_flag(m, tensor, wanted, m.span(site))


def _note_if_temporary(m: Machine, tensor: Symbol, target: ast.Attribute, site: Syntax) -> None:
    node = m.values.node_of(tensor)
    is_unnamed = node.cut in (Cut.DATA, Cut.DETACH) or node.operation == "clone"
    if (is_unnamed and node.span == m.span(target.value)) or state_dict_of(node):
        _note(m, "requires_grad", site, on_module=False)


def _note(
    m: Machine, name: str, site: Syntax, on_module: bool, wanted: bool | None = None, owner: Node | Layer | None = None
) -> FlagAssignment | None:
    target = site.args[1] if isinstance(site, ast.Call) and len(site.args) == 3 else _target(site, name)
    event = None
    if target and m.in_checked_file:
        event = m.builder.emit(FlagAssignment, m.span(target), name, on_module, wanted, owner)
    forget_frozen_flags(m)  # The author meant some flag to change, so none is known to be frozen.
    return event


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
            for statement in m.files.body_of(method, cls.scope.source):
                yield from ast.walk(statement)
