"""Reading variables."""

from __future__ import annotations

import ast
import builtins

from gradpath.analysis.python.names.bindings import bindings_of
from gradpath.analysis.python.names.top_level import resolved, top_level_name
from gradpath.analysis.python.names.unknowns import unknown_input
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.values import Const, Deferred, External, OneOf, Scope, Symbol, Value, alternatives
from gradpath_rules.guesses import CONVENTIONAL_IMPORTS

_BUILTINS = frozenset(dir(builtins))


def read_variable(m: Machine, node: ast.Name) -> Value:
    name, scope = node.id, m.stack.scope
    value = scope.fields.get(name)
    while value is None and scope.parent is not None:
        scope = scope.parent
        value = scope.fields.get(name)
    if value is None:
        value = m.files.lazy.get((scope, name)) or _unbound(m, scope, node)
    if type(value) is Deferred:
        return resolved(m, value)
    if type(value) is OneOf:
        if any(type(option) is Deferred for _, option in value.options):
            value = m.branches.choice([(guard, resolved(m, option)) for guard, option in value.options])
        value = m.values.present(value)
        for option in alternatives(value):
            _mark_read(m, option)
    elif type(value) is Symbol and value.unread_as:
        _mark_read(m, value)
    return value


def _mark_read(m: Machine, value: Value) -> None:
    if type(value) is Symbol and value.unread_as:
        m.heap.edit(value).unread_as = None


def _unbound(m: Machine, scope: Scope, node: ast.Name) -> Value:
    name = node.id
    value = top_level_name(m, scope.source, name)
    if value is None and name in CONVENTIONAL_IMPORTS:
        value = External(CONVENTIONAL_IMPORTS[name])
    elif value is None and name == "__name__":
        value = Const("__main__" if scope is m.files.globals else "")
    elif value is None and name in _BUILTINS:
        value = External(f"builtins.{name}")
    elif value is None:
        value = unknown_input(m, name, m.span(node))
        if value.node.requires_grad and name not in bindings_of(m.files.tree_of(scope.source)):
            m.builder.graph.undefined.add(value.node)
    m.files.lazy[scope, name] = value
    return value
