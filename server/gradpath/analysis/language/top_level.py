"""The top-level names of a file that is not being run, each worked out when it is first needed."""

from __future__ import annotations

import ast

from gradpath.analysis.core.machine import MOST_STARS, Frame, Machine, Table
from gradpath.analysis.core.syntax import last_name
from gradpath.analysis.core.values import Deferred, External, Key, Mapping, Scope, Value
from gradpath.analysis.language.bindings import STAR, bindings_of, bound_name
from gradpath.analysis.language.guesses import outsider
from gradpath.source import SourceFile
from gradpath_rules.flow.moment import ALWAYS
from gradpath_rules.span import Span

IMPORTS = Table()
"""By syntax class: `(machine, statement, alias, importer) -> Value`."""
STAR_IMPORTS = Table()
"""By the class of what was imported from: `(machine, module, name) -> Value | None`."""
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
_LONGEST_RUN = 400
_ALIASING_CALLS = frozenset({"partial", "namedtuple"})


def resolved(value: Value) -> Value:
    if type(value) is not Deferred:
        return value
    if value.value is None:
        value.value = External("")  # What a cycle of imports sees.
        value.value = resolved(value.resolve())
    return value.value


def file_scope(m: Machine, source: SourceFile) -> Scope:
    if source.path == m.source.path:
        return m.globals
    scope: Scope = m.lazy.get(source) or m.lazy.setdefault(source, Scope(source, None))
    return scope


def top_level_name(m: Machine, source: SourceFile, name: str) -> Value | None:
    """Definitions, imports and aliases are worked out. Any other variable may have been changed since it was set."""
    key = ("top level", source.path, name)
    if key not in m.lazy:
        m.lazy[key] = None
        if source.path == m.source.path:
            m.basis.names.update((name, STAR))
        m.lazy[key] = _defined(m, source, name)
    value: Value | None = m.lazy[key]
    return value


def _defined(m: Machine, source: SourceFile, name: str) -> Value | None:
    bindings = bindings_of(m.tree_of(source))
    statements = [statement for statement in bindings.get(name, ()) if not _sets_none(statement)]
    if name not in bindings:
        stars = sorted(bindings.get(STAR, ()), key=lambda star: _is_named_after(star, name))
        return next(filter(None, (_starred(m, source, star, name) for star in reversed(stars))), None)
    imports = [each for each in statements if isinstance(each, (ast.Import, ast.ImportFrom))]
    if imports or (statements and all(isinstance(statement, _DEFINITIONS) for statement in statements)):
        return _value_from(m, source, imports[0] if imports else statements[-1], name)
    if len(statements) == 1 and _is_alias(statements[0]):
        return _value_from(m, source, statements[0], name)
    if m.is_deep and source is not m.source and (table := _registry(m, source, name, statements)):
        return table
    is_literal = all(isinstance(getattr(statement, "value", None), ast.Constant) for statement in statements)
    return m.datum() if is_literal and statements else outsider(m, name, Span.of(source.path, bindings[name][0]))


def _is_named_after(star: ast.stmt, name: str) -> bool:
    """`from .resnet import *` is the likeliest place for `resnet`, and the search may not get far."""
    return isinstance(star, ast.ImportFrom) and (star.module or "").rpartition(".")[2] == name


def _registry(m: Machine, source: SourceFile, name: str, statements: list[ast.stmt]) -> Value | None:
    """A small file's top-level dict, as running the file leaves it. Other files may add to it."""
    if len(statements) != 1 or not isinstance(getattr(statements[0], "value", None), ast.Dict):
        return None
    if len(source.lines) > _LONGEST_RUN:
        return None
    scope, mark, state = Scope(source, None), len(m.heap.trail), (m.guard, m.in_shadow)
    m.guard, m.in_shadow = ALWAYS, True
    m.enter(Frame(scope))
    m.execute(m.tree_of(source).body)
    m.leave()
    m.guard, m.in_shadow = state
    del m.heap.trail[mark:]  # An import is not undone with the branch that needed it.
    table = scope.fields.get(name)
    if type(table) is not Mapping:
        return None
    table.fields[Key.OPEN] = m.unknown(Span.of(source.path, statements[0]), name)
    return table


def _starred(m: Machine, source: SourceFile, statement: ast.stmt, name: str) -> Value | None:
    if source is not m.source and statement not in m.searched_stars:
        if len(m.searched_stars) >= m.star_limit:
            m.ran_out |= m.star_limit == MOST_STARS
            return None
        m.searched_stars.add(statement)
    found = _value_from(m, source, statement, STAR)
    return STAR_IMPORTS[type(found)](m, found, name) if type(found) in STAR_IMPORTS else None


def _value_from(m: Machine, source: SourceFile, statement: ast.stmt, name: str) -> Value | None:
    """Run one statement aside, where no branch can undo it and no variable is changed."""
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        alias = next(each for each in reversed(statement.names) if bound_name(each) == name)
        imported: Value = IMPORTS[type(statement)](m, statement, alias, source.path)
        return imported
    scope, mark = Scope(source, file_scope(m, source)), len(m.heap.trail)
    m.enter(Frame(scope))
    m.execute([statement])
    m.leave()
    value = scope.fields.get(name)
    m.heap.undo(mark)
    return resolved(value) if value else None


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
