"""Whether any code can read what an assignment stores. It goes by the text, so a branch that did not run counts."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator
from itertools import pairwise

from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, called_name, targets_of

_DEFERRED = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, ast.GeneratorExp)
_REFLECTION = frozenset({"locals", "vars", "globals", "eval", "exec"})


def assigned_name(statement: ast.AST | None) -> str | None:
    """`x` of `x = value`."""
    targets = targets_of(statement)
    return targets[0].id if len(targets) == 1 and isinstance(targets[0], ast.Name) else None


def possible_reads(code: Code, path: str, statement: ast.stmt, name: str) -> list[ast.AST]:
    """The code that may see the value which the statement gives to the variable."""
    ancestry = code.ancestry(Span.of(path, statement))
    ancestry = ancestry[ancestry.index(statement) :]
    scope = next(each for each in ancestry[1:] if isinstance(each, (*_DEFERRED, ast.Module)))
    reads: list[ast.AST] = []
    for node in ast.walk(scope):
        is_shared = isinstance(node, (ast.Global, ast.Nonlocal)) and name in node.names
        is_unparsed = isinstance(node, ast.stmt) and not hasattr(ast, type(node).__name__)  # It is still being written.
        if is_shared or is_unparsed or (isinstance(node, ast.Name) and node.id in _REFLECTION):
            reads.append(node)
        elif isinstance(node, _DEFERRED) and node is not scope and not isinstance(node, ast.ClassDef):
            reads += () if _has_its_own(node, name) else _reads([node], name)
    for inner, outer in pairwise(ancestry[: ancestry.index(scope) + 1]):
        block = next((each for each in _blocks(outer) if inner in each), [])
        if isinstance(outer, ast.Try):
            reads += _reads([*outer.handlers, *outer.orelse, *outer.finalbody], name)
        for later in block[block.index(inner) + 1 :] if block else ():
            reads += () if _has_its_own(later, name) else _reads([later], name)
            if assigned_name(later) == name:
                return reads
            if any(isinstance(node, (ast.Break, ast.Continue)) for node in ast.walk(later)):
                return [*reads, *_reads([scope], name)]
        if isinstance(outer, (ast.For, ast.AsyncFor, ast.While)) and not _binds(outer, name):
            reads += _reads([outer], name)
    return reads


def is_commented_out(code: Code, place: Span, name: str) -> bool:
    """Returns whether a comment in the function uses the name as code would, beside an operator or a bracket."""
    scope = next((each for each in code.ancestry(place) if isinstance(each, ast.FunctionDef)), None)
    whole = Span.of(place.path, scope or code.tree(place.path).body[-1])
    span = whole if scope else place.through(whole)
    word = re.escape(name)
    return re.search(rf"[-+*/=,(\[.] *{word}\b|\b{word} *[-+*/)(\]]", code.comments_in(span)) is not None


def _binds(loop: ast.AST, name: str) -> bool:
    """A `for` loop gives its own variables new values before it comes round."""
    return isinstance(loop, ast.For) and any(getattr(each, "id", None) == name for each in ast.walk(loop.target))


def _has_its_own(function: ast.AST, name: str) -> bool:
    """Returns whether a statement of the function's body assigns to the name, which makes it another variable."""
    body = function.body if isinstance(function, (ast.FunctionDef, ast.AsyncFunctionDef)) else []
    return any(assigned_name(each) == name for each in body)


def _blocks(node: ast.AST) -> Iterator[list[ast.AST]]:
    for holder in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
        yield from (getattr(holder, field, []) for field in ("body", "orelse", "finalbody"))


def _reads(roots: Collection[ast.AST], name: str) -> Iterator[ast.AST]:
    for node in (each for root in roots for each in ast.walk(root)):
        if isinstance(node, ast.AugAssign) and getattr(node.target, "id", None) == name:
            yield node.target
        elif isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load):
            yield node


def is_differentiated_by_hand(code: Code, place: Span, attribute: str) -> bool:
    """Returns whether the class takes the attribute's gradient itself, as it would a perturbation's."""
    owner = next((each for each in code.ancestry(place) if isinstance(each, ast.ClassDef)), None)
    for node in ast.walk(owner) if owner else ():
        wanted: list[ast.AST] = []
        if isinstance(node, ast.Call) and called_name(node) == "grad":
            wanted = [*node.args[1:2], *(each.value for each in node.keywords if each.arg == "inputs")]
        elif isinstance(node, ast.Attribute) and node.attr == "grad":
            # `self.layers[0].weight.grad` is read for a log, and says nothing about who trains the layers.
            is_in_layer = getattr(node.value, "attr", None) in {"weight", "bias"} - {attribute}
            wanted = [] if is_in_layer else [node.value]
        if any(getattr(part, "attr", None) == attribute for each in wanted for part in ast.walk(each)):
            return True
    return False
