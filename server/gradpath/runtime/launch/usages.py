"""How the project's own code and tests build and call something, as far as that can be repeated out of context."""

from __future__ import annotations

import ast
import copy
import itertools
from collections.abc import Iterator

from gradpath.index import Index
from gradpath.project import Project
from gradpath.runtime.probe.hosting.order import Usage
from gradpath.source import SourceFile

_MOST_FILES = 20
_MOST_USAGES = 3
_DEEPEST = 4
_FACTORIES = frozenset({"rand", "randn", "randint", "zeros", "ones", "full", "arange", "tensor", "eye", "linspace"})

_Bindings = dict[str, ast.expr]


def find_usages(source: SourceFile, qualname: str, project: Project) -> list[Usage]:
    """The most complete come first."""
    name, _, method = qualname.partition(".")
    classes = {node.name for node in source.tree.body if isinstance(node, ast.ClassDef)}
    paths = dict.fromkeys([source.path, *Index(project, source.path).paths_mentioning(f"{name}(")])
    found: list[tuple[int, Usage]] = []
    for each in filter(None, map(project.read, itertools.islice(paths, _MOST_FILES))):
        if each.path == source.path or not _defines(each.tree, name):
            found += _usages_in(each.tree, name, method or "forward", classes)
    found.sort(key=lambda pair: (not pair[1].second, pair[0]))
    return [usage for _, usage in found if usage.first or usage.second][:_MOST_USAGES]


def _defines(tree: ast.Module, name: str) -> bool:
    return any(isinstance(node, (ast.ClassDef, ast.FunctionDef)) and node.name == name for node in tree.body)


def _usages_in(tree: ast.Module, name: str, method: str, classes: set[str]) -> Iterator[tuple[int, Usage]]:
    """Yields each with the number of arguments that it lacks."""
    outer = _bindings(tree)
    for scope in (node for node in ast.walk(tree) if isinstance(node, (ast.Module, ast.FunctionDef))):
        calls = [node for node in _own_nodes(scope) if isinstance(node, ast.Call)]
        for call in (each for each in calls if _last_name(each.func) == name):
            shadowed = {each.arg for each in ast.walk(scope) if isinstance(each, ast.arg) and scope is not tree}
            bindings = {key: value for key, value in outer.items() if key not in shadowed} | _bindings(scope)
            uses = (each for each in calls if _receiver(each.func, method, bindings) is call)
            first, use = _arguments(call, bindings, classes), next(uses, None)
            second = _arguments(use, bindings, classes) if use else {}
            yield len(call.args) + len(call.keywords) - len(first), Usage(first, second)


def _own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    pending = list(ast.iter_child_nodes(scope))
    for node in pending:
        yield node
        if not isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            pending += ast.iter_child_nodes(node)


def _bindings(scope: ast.Module | ast.FunctionDef) -> _Bindings:
    """The first value of each name."""
    found: _Bindings = {}
    if isinstance(scope, ast.FunctionDef):
        found |= {
            each.arg: value for each, value in zip(scope.args.args[::-1], scope.args.defaults[::-1], strict=False)
        }
    for node in _own_nodes(scope):
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                found.setdefault(name, value)
    return found


def _last_name(node: ast.expr) -> str | None:
    return getattr(node, "id", None) or getattr(node, "attr", None)


def _receiver(callee: ast.expr, method: str, bindings: _Bindings) -> ast.expr | None:
    if isinstance(callee, ast.Attribute) and callee.attr == method:
        callee = callee.value
    elif method != "forward":
        return None
    return bindings.get(callee.id) if isinstance(callee, ast.Name) else callee


def _arguments(call: ast.Call, bindings: _Bindings, classes: set[str]) -> dict[str, str]:
    placed = itertools.takewhile(lambda each: not isinstance(each, ast.Starred), call.args)
    given = {str(at): each for at, each in enumerate(placed)} | {k.arg: k.value for k in call.keywords if k.arg}
    closed = {key: _Closer(bindings, classes).close(value) for key, value in given.items()}
    return {key: ast.unparse(value) for key, value in closed.items() if value}


class _Closer(ast.NodeTransformer):
    """Puts values in place of names. Only constants, new tensors, layers and the file's classes may remain."""

    def __init__(self, bindings: _Bindings, classes: set[str]) -> None:
        self._bindings, self._classes = bindings, classes
        self._depth = 0
        self._is_closed = True

    def close(self, node: ast.expr) -> ast.expr | None:
        closed: ast.expr = self.visit(copy.deepcopy(node))
        return closed if self._is_closed else None

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in self._classes:
            return node
        if node.id not in self._bindings or self._depth == _DEEPEST:
            self._is_closed = False
            return node
        self._depth += 1
        value: ast.AST = self.visit(copy.deepcopy(self._bindings[node.id]))
        self._depth -= 1
        return value

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = ast.unparse(node.value)
        if owner in ("nn", "torch.nn") and node.attr[0].isupper():
            return ast.parse(f"torch.nn.{node.attr}", mode="eval").body
        self._is_closed &= owner == "torch" and (node.attr in _FACTORIES or node.attr in ("long", "bool", "float32"))
        return node
