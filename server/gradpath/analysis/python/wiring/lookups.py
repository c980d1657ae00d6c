"""Code that is fetched by a name in a string: `import_module`, `getattr` on a module, `globals()` and `eval`."""

from __future__ import annotations

import ast
import os
from functools import partial

from gradpath.analysis.python.calls.escapes import unknown_call
from gradpath.analysis.python.names.bindings import STAR, bindings_of
from gradpath.analysis.python.names.imports import module_named, read_module
from gradpath.analysis.python.names.top_level import resolved, top_level_name
from gradpath.analysis.state.machine import FunctionModel, Machine
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.state.values import Call, Class, External, Function, Imported, Instance, Native, Value, text_of
from gradpath.source.skimming import Readable
from gradpath_rules import guesses

FUNCTIONS = Registry[FunctionModel]()
_MOST_CANDIDATES = 24


@FUNCTIONS.on("importlib.import_module", "builtins.__import__")
def _import_module(m: Machine, call: Call) -> Value:
    name, package = text_of(call.argument(0, "name")) or _some_module(m, call), text_of(call.argument(1, "package"))
    if not name:
        return unknown_call(m, None, call)
    if m.world and _is_composed(call) and "." in name.strip("."):
        prefix, _, stem = name.rpartition(".")
        name = f"{prefix}.{m.world.pick(f'module of {prefix}', list(dict.fromkeys([stem, *_modules_of(m, prefix)])))}"
    relative = name.lstrip(".")
    if package and name.startswith("."):
        return module_named(m, f"{package}.{relative}", 0, m.stack.path)
    return module_named(m, relative, len(name) - len(relative), m.stack.path)


def _some_module(m: Machine, call: Call) -> str | None:
    """Of `import_module("models." + name)`, a module of that package."""
    literals = (node.value for node in ast.walk(call.site) if isinstance(node, ast.Constant))
    prefix = next((text.rpartition(".")[0] for text in literals if isinstance(text, str) and "." in text), "")
    stems = _modules_of(m, prefix) if prefix else []
    return f"{prefix}.{m.world.pick(f'module of {prefix}', stems)}" if stems and m.world else None


def _modules_of(m: Machine, name: str) -> list[str]:
    package = module_named(m, name.lstrip("."), len(name) - len(name.lstrip(".")), m.stack.path)
    if not (m.world and type(package) is Imported):
        return []
    folder = package.path.removesuffix(f"{os.sep}__init__.py")
    paths = (path for path in m.world.index.paths_mentioning("def ") if os.path.dirname(path) == folder)
    stems = {stem for path in paths if (stem := os.path.basename(path).removesuffix(".py")).isidentifier()}
    return sorted(stems - {"__init__"}, key=lambda stem: (bool(guesses.SCAFFOLDING.search(stem)), stem))


def _is_composed(call: Call) -> bool:
    """Returns whether the name is written as a package and a variable, so that others of the package would do."""
    written = call.site.args[0] if isinstance(call.site, ast.Call) and call.site.args else None
    return isinstance(written, (ast.BinOp, ast.JoinedStr, ast.Call))


@FUNCTIONS.on("hydra.utils.get_class", "hydra.utils.get_method", "hydra.utils.get_object", "pydoc.locate")
def _locate(m: Machine, call: Call) -> Value:
    dotted = text_of(call.argument(0, "path"))
    return locate(m, dotted, call) if dotted else unknown_call(m, None, call)


def locate(m: Machine, dotted: str, call: Call) -> Value:
    first, *rest = dotted.split(".")
    value = module_named(m, first, 0, m.stack.path)
    for name in rest:
        value = m.get(value, name, call.site)
    return value


@FUNCTIONS.on("builtins.eval")
def _eval(m: Machine, call: Call) -> Value:
    first, *rest = (text_of(call.argument(0)) or "").split(".")
    value = _variable(m, m.stack.scope.source, first) if all(map(str.isidentifier, (first, *rest))) else None
    for name in rest:
        value = value and m.get(value, name, call.site)
    return value or unknown_call(m, None, call)


@FUNCTIONS.on("builtins.globals")
def _globals(m: Machine, call: Call) -> Value:
    return namespace(m, _this_module(m))


@FUNCTIONS.on("sys.modules.__getitem__")
def _loaded_module(m: Machine, call: Call) -> Value:
    name = text_of(call.argument(0))
    return _this_module(m) if name in ("", "__main__") else _import_module(m, call)


def _this_module(m: Machine) -> Imported:
    return Imported(m.stack.path, "", 1, m.stack.path)


def namespace(m: Machine, module: Imported) -> Value:
    """Returns the module's `__dict__`."""
    table = Instance(m.builder.tick(), m.conditions.guard, None)
    table.fields["__getitem__"] = table.fields["get"] = Native(partial(_entry, m, module))
    return table


def _entry(m: Machine, module: Imported, call: Call) -> Value:
    return fetched(m, module, call.argument(0), call) or unknown_call(m, None, call)


def fetched(m: Machine, module: Imported, key: Value | None, call: Call) -> Value | None:
    """Returns the module's member of that name. If the name is not known, each world has one of its classes."""
    source = read_module(m, module, "")
    if name := text_of(key):
        return (source and _variable(m, source, name)) or m.get(module, name, call.site)
    candidates = _offered_by(m, source) if source else {}
    if not guesses.MODEL.search(os.path.basename(module.path.removesuffix("__init__.py").rstrip(os.sep))):
        # Only a module of models has functions that are alike.
        candidates = {name: value for name, value in candidates.items() if type(value) is Class}
    candidates = {name: value for name, value in candidates.items() if not _only_computes(value)}
    if not (m.world and candidates):
        return None
    return candidates[m.world.pick(f"member of {module.path} at {call.site.lineno}", list(candidates))]


def _only_computes(value: Value) -> bool:
    """Returns whether it is a helper that works on tensors, and builds nothing."""
    text = value.text if type(value) is Function else ""
    return bool(guesses.COMPUTES.search(text)) and not (guesses.BUILDS.search(text) or guesses.MODEL.search(text))


def _variable(m: Machine, source: Readable, name: str) -> Value | None:
    value = m.files.globals.fields.get(name) if source is m.files.source else None
    return resolved(m, value) if value else top_level_name(m, source, name)


def _offered_by(m: Machine, source: Readable, depth: int = 0) -> dict[str, Value]:
    """Its public classes and functions, the last first, since a file builds up to what it is for."""
    bindings, found = bindings_of(m.files.tree_of(source)), dict[str, Value]()
    names = [name for name, statements in bindings.items() if not isinstance(statements[-1], (ast.Assign, ast.Import))]
    for name in [name for name in reversed(names) if name != STAR and not name.startswith("_")][:_MOST_CANDIDATES]:
        value = _variable(m, source, name)
        if isinstance(value, (Class, Function)) and (value.scope.source is source or _is_package(source)):
            found[name] = value
    for star in bindings.get(STAR, []) if not depth else ():
        assert isinstance(star, ast.ImportFrom)
        module = module_named(m, star.module or "", star.level, source.path)
        if type(module) is Imported and (inner := read_module(m, module, "")) and len(found) < _MOST_CANDIDATES:
            found |= _offered_by(m, inner, depth + 1)
    return dict(sorted(found.items(), key=lambda entry: bool(guesses.SCAFFOLDING.search(entry[0]))))


def _is_package(source: Readable) -> bool:
    return source.path.endswith("__init__.py")


def some_member_of(package: External) -> Value | None:
    """Any member of these packages is like any other, as far as gradients go."""
    example = {"torch.optim": "SGD", "torchvision.models": "resnet18"}.get(package.name.removesuffix(".__dict__"))
    return External(f"{package.name.removesuffix('.__dict__')}.{example}") if example else None
