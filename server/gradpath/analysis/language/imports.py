"""Imports. A file of the project is read when one of its names is used; any other package is known by name."""

from __future__ import annotations

import ast
import re
from functools import partial

from gradpath.analysis.core.machine import GETTERS, STATEMENTS, Machine
from gradpath.analysis.core.syntax import Syntax
from gradpath.analysis.core.values import Deferred, External, Imported, Value
from gradpath.analysis.language.bindings import STAR, bindings_of, bound_name
from gradpath.analysis.language.top_level import IMPORTS, STAR_IMPORTS, top_level_name
from gradpath.semantics.names import canonical, is_torch_name
from gradpath.source import SourceFile

_CHARACTERS_A_STEP = 400
_STARS_BEFORE_A_SUBMODULE = 32
_STAR_IMPORT = re.compile(r"import[\s\\]*\*")
_NEVER_FOLLOWED = frozenset({"torch", "numpy"})


@STATEMENTS.on(ast.Import, ast.ImportFrom)
def _import(m: Machine, node: ast.Import | ast.ImportFrom) -> bool:
    for alias in node.names:
        m.heap.write(m.scope, bound_name(alias), Deferred(partial(IMPORTS[type(node)], m, node, alias, m.path)))
    return True


@IMPORTS.on(ast.Import)
def _imported_module(m: Machine, node: ast.Import, alias: ast.alias, origin: str) -> Value:
    return _module(m, alias.name if alias.asname else bound_name(alias), 0, origin)


@IMPORTS.on(ast.ImportFrom)
def _imported_name(m: Machine, node: ast.ImportFrom, alias: ast.alias, origin: str) -> Value:
    if origin == m.source.path:
        m.basis.names.add(bound_name(alias))
    module = _module(m, node.module or "", node.level, origin)
    return module if alias.name == STAR else m.get(module, alias.name, node)


def _module(m: Machine, name: str, level: int, origin: str) -> Value:
    if not level and name.partition(".")[0] in _NEVER_FOLLOWED:
        return External(canonical(name))
    path = m.basis.imports[name, level, origin] = m.project.find_module(name, level, origin)
    return Imported(path, name, level, origin) if path else External("." * level + name)


@GETTERS.on(Imported)
def _member(m: Machine, module: Imported, name: str, site: Syntax) -> Value:
    def submodule() -> Value:
        return _module(m, f"{module.name}.{name}" if module.name else name, module.level, module.origin)

    source, limit = _read(m, module, name), m.star_limit
    if source is None:
        return submodule()
    if name not in bindings_of(m.tree_of(source)) and type(found := submodule()) is Imported and _is_file(found):
        # A star import may still rebind the name, but searching them all would read the whole of a large package.
        m.star_limit = min(limit, len(m.searched_stars) + _STARS_BEFORE_A_SUBMODULE)
    value = top_level_name(m, source, name)
    m.star_limit = limit
    return value or submodule()


def _is_file(module: Imported) -> bool:
    return module.path.endswith(".py")


@STAR_IMPORTS.on(Imported)
def _defined_in(m: Machine, module: Imported, name: str) -> Value | None:
    source = _read(m, module, name)
    return top_level_name(m, source, name) if source else None


def _read(m: Machine, module: Imported, name: str) -> SourceFile | None:
    """The module's file, unless its text shows that it cannot define the name."""
    if module.path == m.source.path:
        return m.source
    if not _is_file(module):
        return None
    source = m.project.read(module.path)
    m.basis.files[module.path] = source.content if source else None
    if source is None or not (name in source.text or _STAR_IMPORT.search(source.text)):
        return None
    if source not in m.parsed:
        m.parsed.add(source)
        m.foreign_steps += len(source.text) // _CHARACTERS_A_STEP
    return source


@STAR_IMPORTS.on(External)
def _exported(m: Machine, module: External, name: str) -> Value | None:
    dotted = canonical(f"{module.name}.{name}")
    return External(dotted) if is_torch_name(dotted) else None


@GETTERS.on(External)
def _external_member(m: Machine, owner: External, name: str, site: Syntax) -> Value:
    return External(canonical(f"{owner.name}.{name}"))
