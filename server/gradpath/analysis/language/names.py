"""Reading variables."""

from __future__ import annotations

import ast
import builtins

from gradpath.analysis.core.machine import EXPRESSIONS, Machine
from gradpath.analysis.core.values import Const, Deferred, External, OneOf, Scope, Value, alternatives
from gradpath.analysis.language.guesses import outsider
from gradpath.analysis.language.top_level import resolved, top_level_name
from gradpath.semantics.vocabulary import CONVENTIONAL_IMPORTS

_BUILTINS = frozenset(dir(builtins))


@EXPRESSIONS.on(ast.Name)
def read_variable(m: Machine, node: ast.Name) -> Value:
    name, scope = node.id, m.scope
    value = scope.fields.get(name)
    while value is None and scope.parent is not None:
        scope = scope.parent
        value = scope.fields.get(name)
    if value is None:
        value = m.lazy.get((scope, name)) or _unbound(m, scope, node)
    if type(value) is Deferred:
        return resolved(value)
    if type(value) is OneOf:
        if any(type(option) is Deferred for _, option in value.options):
            value = m.choice([(guard, resolved(option)) for guard, option in value.options])
        value = m.present(value)
    if m.unread_losses:
        for option in alternatives(value):
            m.unread_losses.pop(option, None)
    return value


def _unbound(m: Machine, scope: Scope, node: ast.Name) -> Value:
    name = node.id
    value = top_level_name(m, scope.source, name)
    if value is None and name in CONVENTIONAL_IMPORTS:
        value = External(CONVENTIONAL_IMPORTS[name])
    elif value is None and name == "__name__":
        value = Const("__main__" if scope is m.globals else "")
    elif value is None and name in _BUILTINS:
        value = External(f"builtins.{name}")
    value = m.lazy[scope, name] = value or outsider(m, name, m.span(node))
    return value
