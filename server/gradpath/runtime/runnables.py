"""Which parts of a file deserve a lens. Syntax alone decides, for this is asked after every edit."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from gradpath.source import SourceFile
from gradpath.source.fragments import first_line_of
from gradpath_rules import guesses
from gradpath_rules.guesses import CRITERION, LOSS, TELLING_METHODS
from gradpath_rules.span import Span

_ENTRY_POINTS = frozenset({"forward", "training_step", "compute_loss"})
_TRAINING = frozenset({"backward", "zero_grad", "manual_backward", "autograd", "retain_grad"})
_GRADIENT_WORDS = _TRAINING | TELLING_METHODS | {"grad", "requires_grad", "requires_grad_", "detach"}
_TORCH_NAMES = frozenset({"torch", "F", "nn", "Tensor"})
_SILENCERS = frozenset({"no_grad", "inference_mode", "property", "setter", "overload", "abstractmethod"})

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Runnable(NamedTuple):
    qualname: str | None
    """It is None for the whole script or notebook."""
    span: Span
    """The whole definition, which starts at `def`. For a file, its first statement."""


def runnables(source: SourceFile) -> list[Runnable]:
    """The file itself if its top level trains, then each function that touches gradients."""
    if not any(word in source.text for word in ("torch", "backward", "Trainer")):
        return []
    functions = [(name, node, _words(node)) for name, node in _functions(source.tree, "", nested=False)]
    training = _callers(functions, _TRAINING | {"fit"})
    found = [
        Runnable(name, Span.of(source.path, node))
        for name, node, words in functions
        if _can_be_called(node) and (node.name in _ENTRY_POINTS or _touches_gradients(words) or words & training)
    ]
    top_level = [node for node in source.tree.body if not isinstance(node, (_Function, ast.ClassDef))]
    if any(_words(statement) & (training | {"requires_grad", "requires_grad_"}) for statement in top_level):
        found.insert(0, Runnable(None, Span.of(source.path, source.tree.body[0])))
    return found


def runnable_at(source: SourceFile, line: int) -> Runnable:
    """The innermost function around a line (from 1), with a lens or without; failing that, the file."""
    found = Runnable(None, Span(source.path, 1, 0, 1, 0))
    for name, node in _functions(source.tree, "", nested=True):
        if first_line_of(node) <= line <= (node.end_lineno or node.lineno):
            found = Runnable(name, Span.of(source.path, node))
    return found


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


def _callers(functions: list[tuple[str, _Function, set[str]]], words: frozenset[str]) -> frozenset[str]:
    """The words, and the names of the functions that lead to one of them."""
    while more := {node.name for _, node, used in functions if used & words} - words:
        words |= more
    return words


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
