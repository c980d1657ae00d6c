"""The top-level names of a file that is not being run, each worked out when it is first needed."""

from __future__ import annotations

import ast

from gradpath.analysis.python.names.bindings import STAR, bindings_of, bound_name
from gradpath.analysis.python.names.imports import imported, is_file, read_module, submodule
from gradpath.analysis.python.names.unknowns import unknown_input
from gradpath.analysis.python.names.variables_elsewhere import file_scope, variable_of
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.stack import Frame
from gradpath.analysis.state.syntax import last_name
from gradpath.analysis.state.values import Deferred, External, Imported, Key, Mapping, Scope, Value
from gradpath.semantics.names import canonical_path, is_torch_name
from gradpath.source.skimming import Readable
from gradpath_rules.flow.graph import TOP_LEVEL
from gradpath_rules.flow.moment import ALWAYS
from gradpath_rules.span import Span

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
_LONGEST_RUN = 400
_ALIASING_CALLS = frozenset({"partial", "namedtuple"})


def resolved(m: Machine, value: Value) -> Value:
    if type(value) is not Deferred:
        return value
    if value.value is None:
        m.heap.edit(value).value = External("")  # What a cycle of imports sees.
        value.value = resolved(m, value.resolve())
    return value.value


def module_attribute(m: Machine, module: Imported, name: str) -> Value:
    source = read_module(m, module, name)
    if source is None:
        return submodule(m, module, name)
    if m.world and (value := file_scope(m, source).fields.get(name)) and type(value) is not Deferred:
        return m.values.present(value)  # The program may have set it since the import.
    is_bound = name in bindings_of(m.files.tree_of(source))
    if not is_bound and type(found := submodule(m, module, name)) is Imported and is_file(found):
        # A star import may still rebind the name, but searching them all would read the whole of a large package.
        with m.budget.few_stars():
            return top_level_name(m, source, name) or found
    return top_level_name(m, source, name) or submodule(m, module, name)


def set_module_attribute(m: Machine, module: Imported, name: str, value: Value) -> None:
    if source := read_module(m, module, name):
        m.heap.write(file_scope(m, source), name, value)


def top_level_name(m: Machine, source: Readable, name: str) -> Value | None:
    """Definitions, imports and aliases are worked out. Any other variable may have been changed since it was set."""
    key = ("top level", source.path, name)
    if key not in m.files.lazy:
        m.files.lazy[key] = None
        if source.path == m.files.source.path:
            m.files.basis.names.update((name, STAR))
        m.files.lazy[key] = _defined(m, source, name)
    value: Value | None = m.files.lazy[key]
    return value


def _defined(m: Machine, source: Readable, name: str) -> Value | None:
    bindings = bindings_of(m.files.tree_of(source))
    statements = [statement for statement in bindings.get(name, ()) if not _sets_none(statement)]
    if name not in bindings:
        stars = sorted(bindings.get(STAR, ()), key=lambda star: _is_named_after(star, name))
        return next(filter(None, (_starred(m, source, star, name) for star in reversed(stars))), None)
    imports = [each for each in statements if isinstance(each, (ast.Import, ast.ImportFrom))]
    if imports or (statements and all(isinstance(statement, _DEFINITIONS) for statement in statements)):
        return _value_from(m, source, imports[0] if imports else statements[-1], name)
    if len(statements) == 1 and _is_alias(statements[0]):
        return _value_from(m, source, statements[0], name)
    if m.world and not _is_running(m, source) and (value := variable_of(m, source, name)):
        return value
    if m.budget.is_deep and source is not m.files.source and (table := _registry(m, source, name, statements)):
        return table
    is_literal = all(isinstance(getattr(statement, "value", None), ast.Constant) for statement in statements)
    return (
        m.values.untracked()
        if is_literal and statements
        else unknown_input(m, name, Span.of(source.path, bindings[name][0]))
    )


def _is_running(m: Machine, source: Readable) -> bool:
    """What a running script has not bound is unbound, and running its statements aside would run them twice."""
    return source.path == m.files.source.path and m.builder.graph.entry == TOP_LEVEL


def _is_named_after(star: ast.stmt, name: str) -> bool:
    """`from .resnet import *` is the likeliest place for `resnet`, and the search may not get far."""
    return isinstance(star, ast.ImportFrom) and (star.module or "").rpartition(".")[2] == name


def _registry(m: Machine, source: Readable, name: str, statements: list[ast.stmt]) -> Value | None:
    """A small file's top-level dict, as running the file leaves it. Other files may add to it."""
    if len(statements) != 1 or not isinstance(getattr(statements[0], "value", None), ast.Dict):
        return None
    if len(source.lines) > _LONGEST_RUN:
        return None
    scope, mark, state = Scope(source, None), len(m.heap.trail), (m.conditions.guard, m.builder.is_dry_run)
    m.conditions.guard, m.builder.is_dry_run = ALWAYS, True
    m.stack.enter(Frame(scope))
    m.execute(m.files.tree_of(source).body)
    m.stack.leave()
    m.conditions.guard, m.builder.is_dry_run = state
    del m.heap.trail[mark:]  # An import is not undone with the branch that needed it.
    table = scope.fields.get(name)
    if type(table) is not Mapping:
        return None
    table.fields[Key.OPEN] = m.values.unknown(Span.of(source.path, statements[0]), name)
    return table


def _starred(m: Machine, source: Readable, statement: ast.stmt, name: str) -> Value | None:
    if source is not m.files.source and not m.budget.may_search(statement):
        return None
    match _value_from(m, source, statement, STAR):
        case Imported() as module if found := read_module(m, module, name):
            return top_level_name(m, found, name)
        case External() as package if is_torch_name(dotted := canonical_path(f"{package.name}.{name}")):
            return External(dotted)
    return None


def _value_from(m: Machine, source: Readable, statement: ast.stmt, name: str) -> Value | None:
    """Run one statement aside, where no branch can undo it and no variable is changed."""
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        alias = next(each for each in reversed(statement.names) if bound_name(each) == name)
        return imported(m, statement, alias, source.path)
    scope, mark = Scope(source, file_scope(m, source)), len(m.heap.trail)
    m.stack.enter(Frame(scope))
    m.execute([statement])
    m.stack.leave()
    value = scope.fields.get(name)
    m.heap.undo(mark)
    return resolved(m, value) if value else None


def _sets_none(statement: ast.stmt) -> bool:
    value = getattr(statement, "value", None)
    return isinstance(value, ast.Constant) and value.value is None


def _is_alias(statement: ast.stmt) -> bool:
    if not isinstance(statement, (ast.Assign, ast.AnnAssign)):
        return False
    value = statement.value
    if isinstance(value, ast.Tuple):
        return all(isinstance(member, ast.Constant) for member in value.elts)
    if isinstance(value, ast.Call):
        return last_name(value) in _ALIASING_CALLS
    return isinstance(value, (ast.Name, ast.Attribute, ast.Lambda))
