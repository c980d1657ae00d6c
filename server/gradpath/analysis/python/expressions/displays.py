"""Literals, displays, attributes, subscripts and calls."""

from __future__ import annotations

import ast

from gradpath.analysis.python import containers
from gradpath.analysis.state.branches import MOST_SAMPLES
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.values import (
    NONE,
    Call,
    Const,
    Items,
    Key,
    Mapping,
    Slice,
    Value,
)

_LONGEST_PART = 200
_DISPLAYS: dict[type, str] = {ast.List: "list", ast.Tuple: "tuple", ast.Set: "set"}


def formatted(m: Machine, node: ast.JoinedStr) -> Value:
    texts = []
    for part in node.values:
        value = m.evaluate(part if isinstance(part, ast.Constant) else part.value)  # type: ignore[attr-defined]
        is_verbatim = isinstance(part, ast.Constant) or not getattr(part, "format_spec", None)
        if is_verbatim and type(value) is Const and isinstance(value.value, (str, int)):
            texts.append(str(value.value)[:_LONGEST_PART])
    return Const("".join(texts)) if len(texts) == len(node.values) else m.values.plain()


def sequence(m: Machine, node: ast.List | ast.Tuple | ast.Set) -> Value:
    values, is_exact = _spread(m, node.elts)
    lead = next((index for index, each in enumerate(node.elts) if type(each) is ast.Starred), 0)
    items = Items(tuple(values), is_exact, lead=min(lead, MOST_SAMPLES))
    return containers.sequence_of(m, _DISPLAYS[type(node)], items, m.span(node))


def _spread(m: Machine, expressions: list[ast.expr]) -> tuple[list[Value], bool]:
    """Returns the values, and whether they are all that there are."""
    values: list[Value] = []
    exact = True
    for expression in expressions:
        if type(expression) is ast.Starred:
            items = containers.elements(m, m.evaluate(expression.value), expression)
            values += items.values[:1] if items.alike else items.values
            exact = exact and items.exact
        else:
            values.append(m.evaluate(expression))
    if len(values) > containers.LONGEST_EXACT:
        return list(m.branches.samples(values).values), False
    return values, exact


def dictionary(m: Machine, node: ast.Dict) -> Value:
    mapping = m.values.mapping(m.span(node))
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            containers.update(m, mapping, m.evaluate(value), node)
        else:
            containers.put(m, mapping, m.evaluate(key), m.evaluate(value), node)
    return mapping


def slice_of(m: Machine, node: ast.Slice) -> Value:
    bounds = [m.evaluate(bound) if bound else NONE for bound in (node.lower, node.upper, node.step)]
    known = [b.value for b in bounds if type(b) is Const and (b.value is None or isinstance(b.value, int))]
    return Slice(slice(*known) if len(known) == 3 and known[2] != 0 else None)


def evaluate_call(m: Machine, node: ast.Call, is_discarded: bool = False) -> Value:
    callee = node.func
    target = m.evaluate(callee.value if type(callee) is ast.Attribute else callee)
    arguments, is_exact = _spread(m, node.args)
    is_open, keywords = not is_exact, {}
    for keyword in node.keywords:
        value = m.evaluate(keyword.value)
        if keyword.arg:
            keywords[keyword.arg] = value
        elif type(value) is Mapping and (value.is_settings or containers.is_closed(value)):
            keywords.update({str(key): entry for key, entry in value.fields.items() if type(key) is not Key})
            is_open |= value.is_settings
        elif type(value) is Mapping and m.world:
            known = {key: entry for key, entry in value.fields.items() if type(key) is str}
            rest = m.values.mapping()
            rest.fields = {key: entry for key, entry in value.fields.items() if key not in known}
            is_open, keywords = True, keywords | {key: m.values.present(entry) for key, entry in known.items()}
            keywords[f"**{len(keywords)}"] = rest
        else:
            is_open, keywords[f"**{len(keywords)}"] = True, value
    unplaced = 0 if is_exact else max(len(arguments) - _before_star(node.args), 0)
    call = Call(node, arguments, keywords, is_open, is_discarded, unplaced)
    return m.call_method(target, callee.attr, call) if type(callee) is ast.Attribute else m.call(target, call)


def _before_star(arguments: list[ast.expr]) -> int:
    return next((index for index, argument in enumerate(arguments) if type(argument) is ast.Starred), 0)
