"""Lists, tuples and dictionaries, built as their annotation says from the values that suit their members."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable

from .needs import UNKNOWN

_LIST = re.compile(r"list|sequence|iterable|collection", re.IGNORECASE)
_DICT = re.compile(r"dict|mapping", re.IGNORECASE)
_LENGTHS = (2, 1, 4, 3)
_MOST_MEMBERS = 4

Members = Callable[[str], list[str]]
"""Gives the expressions that suit an annotation."""


def containers(annotation: str, members: Members) -> list[str]:
    """It is empty if the annotation is of no container, or if nothing suits its members."""
    try:
        return _options(ast.parse(annotation, mode="eval").body, members, is_member=False)
    except SyntaxError:
        return []


def _options(node: ast.expr, members: Members, is_member: bool = True) -> list[str]:
    match node:
        case ast.BinOp(left, ast.BitOr(), right):
            return [*_options(left, members, is_member), *_options(right, members, is_member)]
        case ast.Subscript(base, inner):
            kind = ast.unparse(base).rpartition(".")[2]
            parts = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            if kind in ("Optional", "Union"):
                return [each for part in parts for each in _options(part, members, is_member)]
            if found := _filled(kind, parts, members):
                return found
        case ast.Constant():
            return []
    return [each for each in members(ast.unparse(node)) if each != UNKNOWN][:_MOST_MEMBERS] if is_member else []


def _filled(kind: str, parts: list[ast.expr], members: Members) -> list[str]:
    is_tuple = kind.lower() == "tuple"
    if _DICT.search(kind):
        return [f"{{'0': {each}}}" for each in _options(parts[-1], members)]
    if is_tuple and ast.unparse(parts[-1]) != "..." and len(parts) > 1:
        columns = [_options(part, members) for part in parts]
        rows = range(max(map(len, columns))) if all(columns) else ()
        return [f"({', '.join(each[min(row, len(each) - 1)] for each in columns)})" for row in rows]
    template = "({},)" if is_tuple else "[{}]"
    values = _options(parts[0], members)[:_MOST_MEMBERS] if is_tuple or _LIST.search(kind) else []
    return [template.format(", ".join([each] * length)) for each in values for length in _LENGTHS]
