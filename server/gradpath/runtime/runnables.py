"""Which parts of a file deserve a lens. Syntax alone decides, for this is asked after every edit."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from gradpath.project import Project
from gradpath.project.imports import is_installed
from gradpath.source import SourceFile
from gradpath.source.fragments import first_line_of
from gradpath_rules import guesses
from gradpath_rules.guesses import CRITERION, LOSS, TELLING_METHODS
from gradpath_rules.span import Span

_ENTRY_POINTS = frozenset({"forward", "training_step", "compute_loss"})
_TRAINING = frozenset({"backward", "zero_grad", "manual_backward", "autograd", "retain_grad"})
_STARTERS = _TRAINING | {"fit", "LightningCLI"}
_MOST_MODULES = 40
_GRADIENT_WORDS = _TRAINING | TELLING_METHODS | {"grad", "requires_grad", "requires_grad_", "detach"}
_TORCH_NAMES = frozenset({"torch", "F", "nn", "Tensor"})
_SILENCERS = frozenset({"no_grad", "inference_mode", "property", "setter", "overload", "abstractmethod"})

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Worded = list[tuple[str, _Function, set[str]]]
_Import = tuple[str, int, str, str | None]
"""A module, its leading dots, the name that is taken from it, and that name's alias."""


class Runnable(NamedTuple):
    qualname: str | None
    """It is None for the whole script or notebook."""
    span: Span
    """The whole definition, which starts at `def`. For a file, its first statement."""


def runnables(source: SourceFile, project: Project | None = None) -> list[Runnable]:
    """The file itself if its top level trains, then each function that touches gradients.

    With a project, the training may lie in the modules that the file imports.
    """
    found = []
    top_level = [node for node in source.tree.body if not isinstance(node, (_Function, ast.ClassDef))]
    used = {word for statement in top_level for word in _words(statement)}
    trains = False
    if any(word in source.text for word in ("torch", "backward", "Trainer", "lightning", "trainer.")):
        functions = _with_words(source)
        training = _callers(functions, _STARTERS)
        found = [
            Runnable(name, Span.of(source.path, node))
            for name, node, words in functions
            if _can_be_called(node) and (node.name in _ENTRY_POINTS or _touches_gradients(words) or words & training)
        ]
        trains = bool(used & (training | _dispatchers(functions, training) | {"requires_grad", "requires_grad_"}))
    if not trains and project and any(map(_acts, top_level)):
        training = _training_names(source, project, {source.path: frozenset()})
        trains = bool(used & (training | _dispatchers(_with_words(source), training)))
    return [Runnable(None, Span.of(source.path, source.tree.body[0])), *found] if trains else found


def runnable_at(source: SourceFile, line: int) -> Runnable:
    """The innermost function around a line (from 1), with a lens or without; failing that, the file."""
    found = Runnable(None, Span(source.path, 1, 0, 1, 0))
    for name, node in _functions(source.tree, "", nested=True):
        if first_line_of(node) <= line <= (node.end_lineno or node.lineno):
            found = Runnable(name, Span.of(source.path, node))
    return found


def _dispatchers(functions: _Worded, training: frozenset[str]) -> set[str]:
    """What starts training without naming it: `app` of `@app.command()`, and fire, which offers every function."""
    trainers = [node for _, node, words in functions if words & training]
    decorators = (each for node in trainers for decorator in node.decorator_list for each in ast.walk(decorator))
    groups = {
        ast.unparse(each.value) for each in decorators if isinstance(each, ast.Attribute) and each.attr == "command"
    }
    return groups | {"Fire"} if trainers else groups


def _acts(statement: ast.stmt) -> bool:
    """Returns whether it calls something for its effect, or is a script's guard."""
    is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return is_call or isinstance(statement, (ast.For, ast.With, ast.Raise)) or _is_guard(statement)


def _is_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__name__" in _words(statement.test)


def _training_names(source: SourceFile, project: Project, seen: dict[str, frozenset[str]]) -> frozenset[str]:
    """The names of the functions that lead to training, in the file and in the user's modules that it imports."""
    known: dict[str, tuple[object, _Worded, list[_Import]]] = project.memo.setdefault(__name__, {})
    if source.path not in known or known[source.path][0] != source.content:
        known[source.path] = source.content, _with_words(source), _imports(source)
    _, functions, imports = known[source.path]
    names: set[str] = set()
    for module, level, name, alias in imports:
        for dotted in dict.fromkeys([module, f"{module}.{name}".strip(".")]):
            path = project.find_module(dotted, level, source.path)
            if path and path not in seen and len(seen) < _MOST_MODULES and not is_installed(path):
                seen[path] = frozenset()
                seen[path] = _training_names(other, project, seen) if (other := project.read(path)) else frozenset()
            names |= seen.get(path or "", frozenset())
        names |= {alias} if alias and name in names else set()
    return _callers(functions, frozenset(names) | _TRAINING | (_STARTERS if "rainer" in source.text else set()))


def _imports(source: SourceFile) -> list[_Import]:
    found: list[_Import] = []
    for node in ast.walk(source.tree):
        if isinstance(node, ast.Import):
            found += [(each.name, 0, "", None) for each in node.names]
        elif isinstance(node, ast.ImportFrom):
            found += [(node.module or "", node.level, each.name, each.asname) for each in node.names]
    return found


def _with_words(source: SourceFile) -> _Worded:
    return [(name, node, _words(node)) for name, node in _functions(source.tree, "", nested=False)]


def _functions(owner: ast.AST, prefix: str, nested: bool) -> Iterator[tuple[str, _Function]]:
    for node in ast.iter_child_nodes(owner):
        if isinstance(node, _Function):
            yield prefix + node.name, node
            if nested:
                yield from _functions(node, f"{prefix}{node.name}.", nested)
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node, f"{prefix}{node.name}.", nested)
        elif not isinstance(node, ast.expr):
            yield from _functions(node, prefix, nested)


def _words(owner: ast.AST) -> set[str]:
    words = (
        getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "arg", None)
        for node in ast.walk(owner)
    )
    found = set(filter(None, words))
    # `train` alone is also how a module is put in training mode.
    return found | {"fit"} if "train" in found and any(map(guesses.TRAINER.search, found)) else found


def _callers(functions: _Worded, words: frozenset[str]) -> frozenset[str]:
    """The words, and the names of the functions that lead to one of them."""
    while more := {_called_as(name) for name, _, used in functions if used & words} - words:
        words |= more
    return words


def _called_as(qualname: str) -> str:
    return qualname.removesuffix(".__init__").rpartition(".")[2]


def _can_be_called(function: _Function) -> bool:
    """A custom Function's methods are autograd's to call."""
    special = function.name.startswith("__") and function.name != "__call__"
    takes_context = bool(function.args.args) and function.args.args[0].arg == guesses.CONTEXT
    silenced = any(_words(decorator) & _SILENCERS for decorator in function.decorator_list)
    return isinstance(function, ast.FunctionDef) and not (special or takes_context or silenced)


def _touches_gradients(words: set[str]) -> bool:
    if words & _GRADIENT_WORDS or words & {"Tensor", "F"}:
        return True
    return bool(words & _TORCH_NAMES) and any(LOSS.search(word) or CRITERION.search(word) for word in words)
