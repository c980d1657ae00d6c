"""The top-level variables of a module that is imported, worked out by running only the statements that shape them."""

from __future__ import annotations

import ast

from gradpath.analysis.python.names.bindings import bindings_of, flattened
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.syntax import last_name
from gradpath.analysis.state.values import Mapping, Scope, Value
from gradpath.source.skimming import Readable, lines_of
from gradpath_rules import guesses

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_MOST_REGISTRATIONS = 200


def file_scope(m: Machine, source: Readable) -> Scope:
    if source.path == m.files.source.path:
        return m.files.globals
    scope: Scope = m.files.lazy.get(source) or m.files.lazy.setdefault(source, Scope(source, None))
    return scope


def variable_of(m: Machine, source: Readable, name: str) -> Value | None:
    """Returns the variable as importing its module, and every module that registers with it, would leave it."""
    scope, tree = file_scope(m, source), m.files.tree_of(source)
    bound = bindings_of(tree)[name]
    for statement in tree.body:
        if not isinstance(statement, _DEFINITIONS) and any(
            each in bound or name in _subjects(each) for each in flattened([statement])
        ):
            _run_once(m, scope, statement)
    value = scope.fields.get(name)
    is_empty_table = type(value) is Mapping and not value.fields
    if is_empty_table or guesses.REGISTRY.search(f"{name} {last_name(getattr(bound[0], 'value', None) or tree)}"):
        _register_all(m, source, name)
    return scope.fields.get(name)


def _register_all(m: Machine, home: Readable, name: str) -> None:
    """Runs each decorator and call in the project that goes through the registry, or through a function beside it."""
    assert m.world is not None
    functions = (each for each in m.files.tree_of(home).body if isinstance(each, ast.FunctionDef))
    fillers = (f.name for f in functions if name in lines_of(f, home))
    registrars, count = {name, *filter(guesses.REGISTERING_DECORATOR.search, fillers)}, 0
    sources = {source: None for word in sorted(registrars) for source in m.world.index.sources_mentioning(word)}
    for source in (home, *(each for each in sources if each.path not in (home.path, m.files.source.path))):
        for statement in m.files.tree_of(source).body:
            if not registrars.isdisjoint(_subjects(statement)) and (count := count + 1) <= _MOST_REGISTRATIONS:
                _run_once(m, file_scope(m, source), statement)


def _subjects(statement: ast.stmt) -> set[str]:
    """The names that it decorates with, calls a method of, or stores into."""
    if isinstance(statement, _DEFINITIONS):
        heads = statement.decorator_list
    elif isinstance(statement, ast.Assign):
        heads = [target for target in statement.targets if not isinstance(target, ast.Name)]
    else:
        heads = [statement.value] if isinstance(statement, ast.Expr) else []
    names = set()
    for node in heads:
        while isinstance(node, (ast.Call, ast.Attribute, ast.Subscript)):
            names.add(getattr(node, "attr", ""))
            node = node.func if isinstance(node, ast.Call) else node.value
        names.add(getattr(node, "id", ""))
    return names


def _run_once(m: Machine, scope: Scope, statement: ast.stmt) -> None:
    if ("imported", statement) not in m.files.lazy:
        m.files.lazy["imported", statement] = True
        with m.as_at_start(scope):
            m.execute([statement])
