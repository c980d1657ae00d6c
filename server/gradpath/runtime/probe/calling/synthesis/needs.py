"""What a function needs of each parameter, as far as its signature and its body tell."""

from __future__ import annotations

import ast
import functools
import inspect
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

UNKNOWN = "..."


class Need(NamedTuple):
    name: str
    annotation: str = ""
    kind: type | None = None
    """The annotation itself, if it is a class."""
    is_optional: bool = False
    default: object = None
    by_keyword: bool = False
    keys: tuple[str, ...] = ()
    """The strings that it is indexed with."""
    members: tuple[str, ...] = ()
    """The names that it is unpacked into."""
    attributes: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()
    """The strings that it is compared with."""
    is_iterated: bool = False


def needs_of(function: Callable[..., Any]) -> list[Need]:
    if isinstance(function, type):
        function = _constructor(function)
        parameters = list(inspect.signature(function).parameters.values())[1:]
    else:
        parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    nodes = list(ast.walk(tree_of(function)))
    return [_need(each, nodes) for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def choices_in(tree: ast.AST) -> dict[str, tuple[str, ...]]:
    """The strings with which any variable or attribute of each name is compared. A constructor only keeps its mode."""
    found: dict[str, dict[str, None]] = {}
    for node in ast.walk(tree):
        match node:
            case ast.Compare(ast.Name(name) | ast.Attribute(attr=name), _, others):
                found.setdefault(name, {}).update(dict.fromkeys(_strings_in(others)))
    return {name: tuple(strings) for name, strings in found.items()}


def returns_a_value(function: Callable[..., Any]) -> bool:
    returns = (node.value for node in ast.walk(tree_of(function)) if isinstance(node, ast.Return))
    return any(value and not isinstance(value, ast.Constant) for value in returns)


def spell(needs: Sequence[Need], values: Sequence[str | None]) -> str:
    """None leaves an argument out. A gap is labelled with its name, and so is everything after it."""
    texts, by_keyword = [], False
    for need, value in zip(needs, values, strict=True):
        by_keyword |= value in (None, UNKNOWN) or need.by_keyword or need.is_optional
        if value is not None:
            texts.append(f"{need.name}={value}" if by_keyword else value)
    return ", ".join(texts)


def tree_of(function: Callable[..., Any]) -> ast.AST:
    """It is empty if the source cannot be had."""
    return _parsed(getattr(inspect.unwrap(function), "__code__", None))


@functools.cache
def _parsed(code: Any) -> ast.AST:
    try:
        text = inspect.getsource(code)
        return ast.parse(f"if 1:\n{text}" if text[0].isspace() else textwrap.dedent(text))
    except (OSError, TypeError, SyntaxError):
        return ast.Module([], [])


def _constructor(kind: type) -> Callable[..., Any]:
    """One that takes only `*args` and `**kwargs` hands them to its base."""
    found = [_undecorated(vars(base)["__init__"]) for base in kind.__mro__ if "__init__" in vars(base)]
    for each in found:
        parameters = list(inspect.signature(each).parameters.values())[1:]
        if not parameters or any(p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
            return each  # type: ignore[no-any-return]
    return found[0]  # type: ignore[no-any-return]


def _undecorated(constructor: Any) -> Any:
    """A class's decorator may replace it without `functools.wraps`, and then keeps it in a closure."""
    if not inspect.isfunction(constructor) or constructor.__name__ == "__init__":
        return constructor
    kept = inspect.getclosurevars(constructor).nonlocals.values()
    return next((each for each in kept if inspect.isfunction(each) and each.__name__ == "__init__"), constructor)


def _need(parameter: inspect.Parameter, nodes: list[ast.AST]) -> Need:
    annotation, name = parameter.annotation, parameter.name
    is_class = isinstance(annotation, type) and not hasattr(annotation, "__origin__")
    kind = annotation if is_class and annotation is not parameter.empty else None
    text = "" if annotation is parameter.empty else kind.__name__ if kind else str(annotation).replace("typing.", "")
    uses = list(_uses(name, nodes))

    def used(how: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(word for each, word in uses if each == how))

    members = next((tuple(word.split()) for how, word in uses if how == "members"), ())
    is_optional, by_keyword = parameter.default is not parameter.empty, parameter.kind is parameter.KEYWORD_ONLY
    default = parameter.default if is_optional else None
    text = "" if text in ("Any", "None") else text  # TorchScript's `BroadcastingList2[int]` evaluates to None.
    usage = used("key"), members, used("dot"), used("choice"), bool(used("loop"))
    return Need(name, text, kind, is_optional, default, by_keyword, *usage)


def _uses(name: str, nodes: list[ast.AST]) -> Iterator[tuple[str, str]]:
    for node in nodes:
        match node:
            case ast.Subscript(ast.Name(used), ast.Constant(str(key))) if used == name:
                yield "key", key
            case ast.Attribute(ast.Name(used), attribute) if used == name:
                yield "dot", attribute
            case ast.Assign([ast.Tuple(targets)], ast.Name(used)) if used == name:
                yield "members", " ".join(getattr(each, "id", "x") for each in targets)
            case ast.Compare(ast.Name(used), _, others) if used == name:
                yield from (("choice", each) for each in _strings_in(others))
            case ast.For(iter=ast.Name(used)) | ast.comprehension(iter=ast.Name(used)) if used == name:
                yield "loop", name
            case ast.Call(ast.Name("zip" | "enumerate" | "reversed"), arguments):
                yield from (("loop", name) for each in arguments if getattr(each, "id", None) == name)


def _strings_in(expressions: list[ast.expr]) -> Iterator[str]:
    constants = (each for expression in expressions for each in ast.walk(expression) if isinstance(each, ast.Constant))
    return (each.value for each in constants if isinstance(each.value, str))
