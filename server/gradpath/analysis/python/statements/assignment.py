"""Assignment in all its forms."""

from __future__ import annotations

import ast

from gradpath.analysis.python import containers
from gradpath.analysis.python.expressions.operators import METHOD_STEMS, binary
from gradpath.analysis.python.names.unknowns import annotated_kind
from gradpath.analysis.python.statements.rebinding import note_displacement, note_rebinding
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.syntax import Syntax
from gradpath.analysis.state.value_builder import CONSTANT
from gradpath.analysis.state.values import (
    Call,
    Const,
    Items,
    Key,
    Kind,
    Mapping,
    Module,
    Optim,
    Seq,
    Store,
    Symbol,
    Value,
    alternatives,
    integer_of,
)
from gradpath_rules import guesses
from gradpath_rules.flow.events import NamedLoss


def execute_assign(m: Machine, node: ast.Assign) -> bool:
    if type(node.targets[0]) is ast.Tuple:
        _note_unpacked_range(m, node.targets[0], node.value)
    value = m.evaluate(node.value)
    if type(value) is Seq and type(node.value) is ast.Subscript:
        _note_window(m, node.targets[0], node.value, value)
    for target in node.targets:
        assign(m, target, value, node)
    return True


def _note_unpacked_range(m: Machine, target: ast.Tuple, value: ast.expr) -> None:
    """`a, b, c = [make() for _ in range(n)]` makes one object for each name."""
    match value:
        case ast.ListComp(generators=[clause]) | ast.GeneratorExp(generators=[clause]) if not clause.ifs:
            if not any(type(each) is ast.Starred for each in target.elts):
                m.files.lazy["length", clause.iter] = len(target.elts)


def _note_window(m: Machine, target: ast.expr, part: ast.Subscript, window: Seq) -> None:
    """`recent = recent[-10:]` keeps the list from growing."""
    is_tail = type(part.slice) is ast.Slice and part.slice.lower is not None
    if is_tail and ast.unparse(target) == ast.unparse(part.value) and type(whole := m.evaluate(part.value)) is Seq:
        m.heap.edit(whole).is_bounded = window.is_bounded = True


def execute_annotated(m: Machine, node: ast.AnnAssign) -> bool:
    if node.value:
        value = m.evaluate(node.value)
        if type(value) is Symbol and value.kind is Kind.UNKNOWN:
            m.heap.edit(value).kind = annotated_kind(node.annotation)
        assign(m, node.target, value, node)
    return True


def evaluate_walrus(m: Machine, node: ast.NamedExpr) -> Value:
    value = m.evaluate(node.value)
    assign(m, node.target, value, node)
    return value


def assign(m: Machine, target: ast.expr, value: Value, site: Syntax) -> None:
    if type(target) is ast.Name:
        _bind(m, target.id, value, site)
    elif type(target) is ast.Attribute:
        owner = m.evaluate(target.value)
        name = f"{target.value.id}.{target.attr}" if type(target.value) is ast.Name else target.attr
        _name_value(m, value, name)
        if isinstance(owner, Store):
            note_rebinding(m, owner, target.attr, name, value, site)
        m.set(owner, target.attr, value, site)
    elif type(target) is ast.Subscript and not _assign_submodule(m, target, value, site):
        owner, index = m.evaluate(target.value), m.evaluate(target.slice)
        if m.builder.graph.optimizers and (old := _known_item(owner, index)):
            note_displacement(m, ast.unparse(target), old, value, site)
        containers.set_item(m, owner, index, value, site)
    elif isinstance(target, (ast.Tuple, ast.List)):
        _destructure(m, target.elts, value, site)


def _assign_submodule(m: Machine, target: ast.Subscript, value: Value, site: Syntax) -> bool:
    """`module._modules[name] = value` only registers it, while any other use of that dict exposes the whole module."""
    table = target.value
    if not (type(table) is ast.Attribute and table.attr == "_modules" and type(table.value) is ast.Name):
        return False
    if type(owner := m.evaluate(table.value)) is not Module:
        return False
    m.call_method(owner, "add_module", Call(site, [m.evaluate(target.slice), value], {}, is_discarded=True))
    return True


def _known_item(owner: Value, index: Value) -> Value | None:
    if type(owner) is Mapping and type(index) is Const:
        return owner.fields.get(index.value)
    if type(owner) is Seq and owner.items.exact and (position := integer_of(index)) is not None:
        return next(iter(owner.items.values[position:]), None)
    return None


def _destructure(m: Machine, targets: list[ast.expr], value: Value, site: Syntax) -> None:
    star = next((index for index, target in enumerate(targets) if type(target) is ast.Starred), None)
    if star is None:
        parts = containers.unpack(m, value, len(targets), site)
    else:
        items, after = containers.elements(m, value, site), len(targets) - star - 1
        if items.exact and len(items.values) >= star + after:
            end = len(items.values) - after
            parts = [*items.values[:star], m.values.sequence("list", items.values[star:end]), *items.values[end:]]
        else:
            known = items.values[: min(items.lead, star)]
            rest = items.values[len(known) :]
            parts = [*known, *(containers.any_element(m, items, site) for _ in targets[len(known) :])]
            parts[star] = m.values.sequence("list", rest, False)
    for target, part in zip(targets, parts, strict=True):
        assign(m, target.value if type(target) is ast.Starred else target, part, site)


def _bind(m: Machine, name: str, value: Value, site: Syntax) -> None:
    scope = m.stack.scope.outer_names.get(name, m.stack.scope)
    if type(value) is Symbol or isinstance(site, ast.stmt):
        _name_value(m, value, name)
    if type(site) is not ast.Name:
        old = scope.fields.get(name)
        _note_loss(m, name, old, value, site)
        if type(site) is ast.Assign:
            note_rebinding(m, scope, name, name, value, site)
    frame = m.stack.frame
    if frame.function and frame.open_forks == m.branches.open_forks and scope is frame.scope:
        scope.fields[name] = value  # No branch that could undo it is open in this call.
    else:
        m.heap.write(scope, name, value, m.span(site))


def _name_value(m: Machine, value: Value, name: str) -> None:
    if m.stack.stand_in:
        return  # A stub's names mean nothing to the user.
    if type(value) is Symbol:
        is_whole_model = value.node.layer is not None and value.node.layer.is_outside
        if value.node.name is None and value.node is not CONSTANT and not is_whole_model:
            m.heap.edit(value.node).name = name
            for version in value.fields.values():
                if type(version) is Symbol and version.node.name is None and version.node is not CONSTANT:
                    m.heap.edit(version.node).name = name
        if value.weights and (layer := value.weights.node.layer) and layer.is_outside and layer.name is None:
            m.heap.edit(layer).name = name
    elif type(value) is Module and value.layer.name is None:
        m.heap.edit(value.layer).name = name
    elif type(value) is Optim and value.optimizer.name is None:
        m.heap.edit(value.optimizer).name = name


def _note_loss(m: Machine, name: str, old: Value | None, value: Value, site: Syntax) -> None:
    if not guesses.LOSS.search(name):
        return
    span = m.span(site)
    for option in alternatives(old) if old else ():
        if type(option) is Symbol and (earlier := option.unread_as):
            m.heap.edit(option).unread_as = None
            is_same_path = m.conditions.guard <= earlier.moment.guard and earlier.moment.rounds == m.stack.rounds
            if earlier.span < span and is_same_path:
                m.heap.edit(earlier).overwritten_at = span
    if type(value) is Symbol and (node := m.values.node_of(value)).requires_grad and node.edges:
        event = m.builder.emit(NamedLoss, span, node, name)
        if span.contains(node.span):
            m.heap.edit(value).unread_as = event


def execute_augmented(m: Machine, node: ast.AugAssign) -> bool:
    stem = METHOD_STEMS[type(node.op)]
    old, operand = m.evaluate(node.target), m.evaluate(node.value)
    if type(old) is Seq and old.type != "tuple" and stem in ("add", "or"):
        containers.extend(m, old, containers.elements(m, operand, node), node)
        return True
    if type(old) is Module or all(type(each) is Symbol and each.kind is Kind.TENSOR for each in alternatives(old)):
        new = m.call_method(old, f"__i{stem}__", Call(node, [operand], {}))
        if type(node.target) is ast.Attribute and node.target.attr == "data":
            return True
    elif type(old) is Const and type(operand) is Const and m.stack.unbounded_loops:
        new = m.values.plain()
    else:
        new = binary(m, stem, old, operand, node)
    if new is not old or type(node.target) is ast.Subscript:
        assign(m, node.target, new, node)
    return True


def execute_delete(m: Machine, node: ast.Delete) -> bool:
    for target in node.targets:
        if type(target) is ast.Subscript:
            owner = m.evaluate(target.value)
            if type(owner) is Seq:
                emptied = type(target.slice) is ast.Slice and not (target.slice.lower or target.slice.upper)
                m.heap.edit(owner).is_bounded |= not emptied
                m.heap.write(owner, Key.ITEMS, containers.EMPTY if emptied else Items(owner.items.values, False))
                continue
        assign(m, target, m.values.untracked(), node)
    return True


def declare(m: Machine, node: ast.Global | ast.Nonlocal) -> bool:
    for name in node.names:
        scope = m.stack.scope.parent or m.stack.scope
        while scope.parent and (type(node) is ast.Global or name not in scope.fields):
            scope = scope.parent
        m.heap.edit(m.stack.scope.outer_names)[name] = scope
    return True
