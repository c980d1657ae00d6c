"""Dataclasses and named tuples, whose constructors are implied by their fields."""

from __future__ import annotations

import ast

from gradpath.analysis.python.calls.definitions import evaluate_in
from gradpath.analysis.python.classes.ancestry import ancestry_of
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.syntax import last_name
from gradpath.analysis.state.values import Call, Class, Value


def _fields(m: Machine, cls: Class) -> dict[str, tuple[Class, ast.expr | None]]:
    """The annotated fields of a dataclass or a named tuple, with their defaults."""
    return {
        statement.target.id: (each, statement.value)
        for each in reversed(ancestry_of(m, cls).classes)
        for statement in each.node.body
        if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name)
    }


def record_values(m: Machine, cls: Class, call: Call) -> dict[str, Value]:
    values = {}
    for position, (name, (owner, default)) in enumerate(_fields(m, cls).items()):
        value = call.argument(position, name)
        if value is None and default and not call.is_open:
            value = _default_of(m, owner, default, call)
        values[name] = value or m.values.unknown(m.span(call.site), name, call.values)
    return values


def _default_of(m: Machine, owner: Class, default: ast.expr, call: Call) -> Value:
    if not (isinstance(default, ast.Call) and last_name(default) == "field"):
        return evaluate_in(m, owner.scope, default)
    for keyword in default.keywords:
        if keyword.arg == "default_factory":
            return m.call(evaluate_in(m, owner.scope, keyword.value), Call(call.site, [], {}))
        if keyword.arg == "default":
            return evaluate_in(m, owner.scope, keyword.value)
    return m.values.untracked()


def is_dataclass(m: Machine, cls: Class) -> bool:
    decorators = (decorator for each in ancestry_of(m, cls).classes for decorator in each.node.decorator_list)
    return any(last_name(decorator) in ("dataclass", "define") for decorator in decorators)
