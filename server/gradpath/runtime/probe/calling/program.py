"""The user's file, executed as Python would execute it."""

from __future__ import annotations
import __future__

import ast
import contextlib
import copy
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from ..hosting.order import Order

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef

_WATCHER = "__gradpath_watch__"


class Program:
    def __init__(self, order: Order) -> None:
        self._order = order
        self.tree = ast.parse(order.sources[order.file], order.file)
        self._remaining = list(self.tree.body)
        self._current: ast.stmt | None = None
        self._flags = _future_flags(self.tree)
        self._module = ModuleType("__main__", ast.get_docstring(self.tree))
        self.namespace: dict[str, Any] = vars(self._module)

    def find(self, qualname: str) -> list[Definition]:
        """The definition, after those that enclose it. Empty if there is none."""
        chain: list[Definition] = []
        for name in qualname.replace(".<locals>", "").split("."):
            matches = [found for found in _definitions(chain[-1] if chain else self.tree) if found.name == name]
            if not matches:
                return []
            chain.append(matches[-1])
        return chain

    def watch(self, function: Definition, decorator: Callable[[Any], Any]) -> None:
        """Apply a decorator of ours under all of the user's."""
        name = ast.Name(_WATCHER, ast.Load())
        function.decorator_list.append(ast.copy_location(name, function))
        self.namespace[_WATCHER] = decorator

    def execute(self, as_main: bool) -> None:
        order = self._order
        root, package = _package_of(order.file)
        relative = any(isinstance(node, ast.ImportFrom) and node.level for node in ast.walk(self.tree))
        if relative and not package:
            root, package = _namespace_package_of(order.file, order.roots)
        # A file with relative imports can only be run by `-m`, which leaves its own folder off the path.
        sys.path[:0] = dict.fromkeys([root] if relative else [os.path.dirname(order.file), root])
        sys.path += [folder for folder in order.roots if folder not in sys.path]
        sys.argv = [order.file, *order.arguments]
        stem = os.path.splitext(os.path.basename(order.file))[0]
        name = package if stem == "__init__" and package else f"{package}.{stem}".lstrip(".")
        # As in Jupyter, a notebook has no `__file__`, which a spawned worker would try to run.
        self.namespace |= {"display": print} if order.file.endswith(".ipynb") else {"__file__": order.file}
        if relative:  # With a spec, a spawned worker imports the file by its name.
            spec = importlib.util.spec_from_file_location(name, order.file, submodule_search_locations=None)
            self.namespace |= {"__package__": package, "__spec__": spec if stem != "__init__" else None}
            importlib.import_module(package)
        if not as_main:
            self.namespace["__name__"] = name if name not in sys.modules and name != "__main__" else f"{name}_"
        sys.modules[self.namespace["__name__"]] = self._module
        while self._remaining:
            self._current = self._remaining.pop(0)
            self._execute(self._current)
        self._current = None

    def finish_defining(self) -> None:
        """After the top level was cut short, run only what cannot do anything but define a name."""
        failed, self._current = [self._current] if isinstance(self._current, Definition) else [], None
        statements, self._remaining = [*failed, *self._remaining], []
        for statement in filter(_only_defines, statements):
            for version in _versions(statement):
                with contextlib.suppress(Exception):
                    self._execute(version)
                    break

    def evaluate(self, expression: str, **extra: object) -> object:
        return eval(compile(expression, "<call>", "eval", dont_inherit=True), extra | self.namespace)

    def _execute(self, statement: ast.stmt) -> None:
        if not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)):
            code = compile(ast.Module([statement], []), self._order.file, "exec", self._flags, dont_inherit=True)
            exec(code, self.namespace)


def _definitions(owner: ast.AST) -> list[Definition]:
    found: list[Definition] = []
    for child in ast.iter_child_nodes(owner):
        if isinstance(child, Definition):
            found.append(child)
        elif not isinstance(child, ast.expr):
            found += _definitions(child)
    return found


def _versions(statement: ast.stmt) -> Iterator[ast.stmt]:
    """The statement, and then without a registry, which refuses a name that the file's package has already given it."""
    yield statement
    if isinstance(statement, Definition):
        bare = copy.copy(statement)
        bare.decorator_list = [each for each in statement.decorator_list if "regist" not in ast.unparse(each).lower()]
        if len(bare.decorator_list) < len(statement.decorator_list):
            yield bare


def _only_defines(statement: ast.stmt) -> bool:
    if isinstance(statement, (ast.Assign, ast.AnnAssign)):
        return not any(isinstance(node, ast.Call) for node in ast.walk(statement))
    return isinstance(statement, (ast.Import, ast.ImportFrom, Definition))


def _future_flags(tree: ast.Module) -> int:
    imports = (node for node in tree.body if isinstance(node, ast.ImportFrom) and node.module == "__future__")
    features = {getattr(__future__, alias.name, None) for node in imports for alias in node.names}
    return sum(feature.compiler_flag for feature in features if feature is __future__.annotations)


def _package_of(file: str) -> tuple[str, str]:
    """The folder above the file's outermost package, and the name of its innermost."""
    root, parts = os.path.dirname(file), []
    while os.path.isfile(os.path.join(root, "__init__.py")) and os.path.dirname(root) != root:
        root, part = os.path.split(root)
        parts.append(part)
    return root, ".".join(reversed(parts))


def _namespace_package_of(file: str, roots: list[str]) -> tuple[str, str]:
    folder = os.path.dirname(file)
    root = next((root for root in roots if folder.startswith(root + os.sep)), os.path.dirname(folder))
    return root, os.path.relpath(folder, root).replace(os.sep, ".")
