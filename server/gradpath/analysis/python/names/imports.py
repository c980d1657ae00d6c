"""Imports. A file of the project is read when one of its names is used; any other package is known by name."""

from __future__ import annotations

import ast
from functools import partial

from gradpath.analysis.python.names.bindings import STAR, bound_name
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.values import Deferred, External, Imported, Value
from gradpath.semantics.names import canonical_path
from gradpath.source.skimming import Readable

_NEVER_FOLLOWED = frozenset({"torch", "numpy"})


def execute_import(m: Machine, node: ast.Import | ast.ImportFrom) -> bool:
    for alias in node.names:
        m.heap.write(m.stack.scope, bound_name(alias), Deferred(partial(imported, m, node, alias, m.stack.path)))
    return True


def imported(m: Machine, node: ast.Import | ast.ImportFrom, alias: ast.alias, origin: str) -> Value:
    if isinstance(node, ast.Import):
        return module_named(m, alias.name if alias.asname else bound_name(alias), 0, origin)
    if origin == m.files.source.path:
        m.files.basis.names.add(bound_name(alias))
    module = module_named(m, node.module or "", node.level, origin)
    return module if alias.name == STAR else m.get(module, alias.name, node)


def module_named(m: Machine, name: str, level: int, origin: str) -> Value:
    if not level and name.partition(".")[0] in _NEVER_FOLLOWED:
        return External(canonical_path(name))
    path = m.files.basis.imports[name, level, origin] = m.files.project.find_module(name, level, origin)
    return Imported(path, name, level, origin) if path else External("." * level + name)


def submodule(m: Machine, package: Imported, name: str) -> Value:
    return module_named(m, f"{package.name}.{name}" if package.name else name, package.level, package.origin)


def is_file(module: Imported) -> bool:
    return module.path.endswith(".py")


def read_module(m: Machine, module: Imported, name: str) -> Readable | None:
    """The module's file, unless its text shows that it cannot define the name."""
    if module.path == m.files.source.path:
        return m.files.source
    if not is_file(module):
        return None
    source = m.files.project.skim(module.path)
    m.files.basis.files[module.path] = m.files.project.version_of(module.path)
    if source is None or not (source.mentions(name) or source.has_star_import):
        return None
    m.budget.charge_file(source)
    return source
