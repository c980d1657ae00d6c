"""Deciding conditions, or naming those that cannot be decided."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from typing import Any

from gradpath.analysis.state.conditions import Truth, negate
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.values import (
    Condition,
    Const,
    External,
    Instance,
    Key,
    Kind,
    Mapping,
    Module,
    OneOf,
    Seq,
    Symbol,
    Value,
    identity,
)

_MOST_MEMBERS_COMPARED = 12
_ORDERINGS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def truth_of(m: Machine, value: Value) -> Truth:
    if type(value) is Const:
        return bool(value.value)
    if type(value) is Condition:
        return m.conditions.decide(value.literal)
    if type(value) is Symbol:
        return _asked(m, value, m.conditions.about(value, "truth"))
    if type(value) is OneOf:
        return m.conditions.ask(value, lambda option: truth_of(m, option))
    if type(value) is Seq:
        return bool(value.items.values) if value.items.exact else m.conditions.fresh()
    if type(value) is Mapping:
        return value.is_settings or (m.conditions.fresh() if value.fields else False)
    if type(value) is External:
        return m.conditions.decide(
            m.files.lazy.get(value.name) or m.files.lazy.setdefault(value.name, m.conditions.fresh())
        )
    return m.conditions.fresh() if isinstance(value, Instance) and _may_be_empty(value) else True


def _may_be_empty(instance: Instance) -> bool:
    methods = (getattr(each, "name", None) for each in (instance.cls.node.body if instance.cls else ()))
    return Key.ITEMS in instance.fields or not {"__len__", "__bool__"}.isdisjoint(methods)


def is_none(m: Machine, value: Value) -> Truth:
    if type(value) is OneOf:
        return m.conditions.ask(value, lambda option: is_none(m, option))
    if type(value) is Symbol:
        if value.read_as_grad:
            m.heap.edit(value.read_as_grad).is_tested = True
        is_made_here = value.kind is Kind.TENSOR and bool(value.node.edges or value.is_parameter)
        is_made_here |= value.is_tensor and value.node.operator not in (None, "getitem")
        return False if is_made_here else m.conditions.decide(m.conditions.about(value, "none"))
    return m.conditions.fresh() if type(value) is External else type(value) is Const and value.value is None


def compare(m: Machine, how: ast.cmpop, left: Value, right: Value) -> Truth:
    kind = type(how)
    if kind in (ast.In, ast.NotIn):
        truth = contains(m, right, left)
    elif kind in _ORDERINGS:
        return _ordered(m, kind, left, right)
    else:
        truth = equal(m, left, right)
    return negate(truth) if kind in (ast.NotIn, ast.IsNot, ast.NotEq) else truth


def equal(m: Machine, left: Value, right: Value) -> Truth:
    if type(left) is Const:
        left, right = right, left
    if type(left) is OneOf and type(right) is External:
        return m.conditions.ask(left, lambda option: equal(m, option, right))
    if type(right) is not Const:
        if type(left) is Module and type(right) is Module and left.layer is not right.layer:
            return False
        if type(left) is External and type(right) is External:
            names = {left.name, right.name}
            if len(names) == 1 or ("torch.Tensor" in names and any(each.startswith("builtins.") for each in names)):
                return len(names) == 1
        return left is right or _about_both(m, "==", left, right)
    if right.value is None:
        return is_none(m, left)
    if type(left) is Const:
        if m.world:
            m.world.note_rivals(left, [right.value])
            m.world.note_rivals(right, [left.value])
        return bool(left.value == right.value)
    if type(left) is OneOf:
        return m.conditions.ask(left, lambda option: equal(m, option, right))
    if type(left) is Condition and isinstance(right.value, bool):
        return m.conditions.decide(left.literal if right.value else -left.literal)
    return _asked(m, left, m.conditions.equals(left, right.value)) if type(left) is Symbol else m.conditions.fresh()


def contains(m: Machine, container: Value, member: Value) -> Truth:
    if type(member) is Const and isinstance(member.value, str):
        found = matches(container, member.value, str.__contains__)
        if found is not None:
            return found
    if type(container) is Seq and container.items.exact and len(container.items.values) <= _MOST_MEMBERS_COMPARED:
        truths = [equal(m, member, value) for value in container.items.values]
        if any(truth is True for truth in truths):
            return True
        none_equal = m.conditions.all_of([-truth for truth in truths if truth is not False])
        return negate(none_equal if isinstance(none_equal, bool) else m.conditions.decide(none_equal))
    if type(container) is Mapping and type(member) is Const:
        entry = container.fields.get(member.value)
        if entry is not None and type(entry) is not OneOf:
            return True
        if entry is None and Key.ITEMS not in container.fields and Key.OPEN not in container.fields:
            return False
    truth = _about_both(m, "in", container, member)
    if not isinstance(truth, bool):
        m.conditions.selections.add(truth)
    return truth


def matches(text: Value, probe: str, test: Callable[[str, str], bool]) -> bool | None:
    """Apply a test for a substring, if enough of the string is known."""
    if type(text) is Const and isinstance(text.value, str):
        return test(text.value, probe)
    if type(text) is Symbol and text.pattern is not None and not any(map(str.isdigit, probe)):
        return test(text.pattern, probe)
    return None


def _ordered(m: Machine, kind: type, left: Value, right: Value) -> Truth:
    if type(left) is Const and type(right) is Const:
        try:
            return bool(_ORDERINGS[kind](left.value, right.value))
        except TypeError:
            return m.conditions.fresh()
    if kind in (ast.GtE, ast.LtE):
        return negate(_about_both(m, ast.Lt if kind is ast.GtE else ast.Gt, left, right))
    return _about_both(m, kind, left, right)


def _about_both(m: Machine, question: object, left: Value, right: Value) -> Truth:
    if type(left) is Symbol:
        return _asked(m, left, m.conditions.about(left, (question, identity(right))))
    return m.conditions.fresh()


def _asked(m: Machine, symbol: Symbol, literal: int) -> Truth:
    if symbol.is_remainder:
        m.conditions.periodic.add(literal)
    return m.conditions.decide(literal)
