"""Arithmetic, comparisons and boolean operators. What they do to tensors is the library's business."""

from __future__ import annotations

import ast
import operator

from gradpath.analysis.python import containers
from gradpath.analysis.python.expressions.truth import compare, truth_of
from gradpath.analysis.state.conditions import Truth, negate
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.syntax import Syntax
from gradpath.analysis.state.value_builder import CONSTANT
from gradpath.analysis.state.values import (
    TENSORS,
    Call,
    Const,
    External,
    Instance,
    Items,
    Kind,
    Mapping,
    OneOf,
    Seq,
    Symbol,
    Value,
    identity,
    integer_of,
)

METHOD_STEMS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.MatMult: "matmul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.BitAnd: "and",
}
_COMPARISONS: dict[type, str] = {
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
_FOLDED = frozenset({"add", "sub", "mul", "truediv", "floordiv", "mod"})
_LARGEST_FOLDED = 10**12
_LONGEST_FOLDED_TEXT = 500
_MOST_REPEATS = 8


def evaluate_binary(m: Machine, node: ast.BinOp, is_discarded: bool = False) -> Value:
    return binary(m, METHOD_STEMS[type(node.op)], m.evaluate(node.left), m.evaluate(node.right), node, is_discarded)


def binary(m: Machine, stem: str, left: Value, right: Value, site: Syntax, is_discarded: bool = False) -> Value:
    if type(left) is Const:
        if stem == "mod" and isinstance(left.value, str):
            return _interpolated(left.value, right) or m.values.plain()
        if type(right) is Const:
            return _folded(stem, left.value, right.value) or m.values.plain()
        if isinstance(left.value, str):
            return m.values.plain()
    first, second = _operand(m, left), _operand(m, right)
    if first is None or second is None:
        return _on_objects(m, stem, left, right, site)
    if _is_constant(first) and _is_constant(second):
        return _constant_result(m, stem, left, right, first.kind is second.kind is Kind.PLAIN)
    result = m.call_method(first, f"__{stem}__", Call(site, [second], {}, is_discarded=is_discarded))
    if stem == "mod" and type(result) is Symbol and not result.is_tensor:
        m.heap.edit(result).is_remainder = True  # A counter from out of sight, such as a framework's.
    return result


def _operand(m: Machine, value: Value) -> Symbol | None:
    return m.values.plain() if type(value) is External else m.values.as_symbol(value)


def _is_constant(symbol: Symbol) -> bool:
    return symbol.node is CONSTANT and not symbol.fields


def _constant_result(m: Machine, stem: str, left: Value, right: Value, is_plain: bool) -> Value:
    """Remembered, so that `(i + 1) % n == 0` is the same condition wherever it is written."""
    memo = left.memo if type(left) is Symbol else {}
    result: Symbol | None = memo.get((stem, identity(right)))
    if result is None:
        result = m.heap.edit(memo)[stem, identity(right)] = m.values.plain() if is_plain else m.values.untracked()
        if stem == "mod":
            result.is_remainder = True
    return result


def _folded(stem: str, left: object, right: object) -> Const | None:
    if (
        isinstance(left, str)
        and isinstance(right, str)
        and stem == "add"
        and len(left) + len(right) < _LONGEST_FOLDED_TEXT
    ):
        return Const(left + right)
    if stem not in _FOLDED or not isinstance(left, (int, float)) or not isinstance(right, (int, float)):
        return None
    is_safe = max(abs(left), abs(right)) < _LARGEST_FOLDED and (right or stem in ("add", "sub", "mul"))
    return Const(getattr(operator, stem)(left, right)) if is_safe else None


def _interpolated(template: str, given: Value) -> Const | None:
    """Names of layers are often made as `"conv%d" % number`."""
    values = given.items.values if type(given) is Seq and given.type == "tuple" and given.items.exact else (given,)
    parts = tuple(each.value for each in values if type(each) is Const and type(each.value) in (int, str))
    is_simple = len(parts) == len(values) == template.count("%") == template.count("%d") + template.count("%s")
    if not is_simple or sum(len(str(each)) for each in (template, *parts)) >= _LONGEST_FOLDED_TEXT:
        return None
    return Const(template.replace("%d", "%s") % parts)


def _on_objects(m: Machine, stem: str, left: Value, right: Value, site: Syntax) -> Value:
    if type(left) is OneOf and m.values.as_symbol(left) is None:
        return m.branches.for_each(left, lambda option: binary(m, stem, option, right, site))
    if type(right) is OneOf and m.values.as_symbol(right) is None:
        return m.branches.for_each(right, lambda option: binary(m, stem, left, option, site))
    sequence = left if type(left) is Seq else right if type(right) is Seq else None
    if sequence and stem in ("add", "or") and not isinstance(left, (Const, Instance)) and type(right) is not Const:
        items = containers.joined(m, (containers.elements(m, part, site) for part in (left, right)))
        return containers.sequence_of(m, sequence.type, items, m.span(site))
    if sequence and stem == "mul":
        count = integer_of(right if sequence is left else left)
        repeated = [sequence.items] * count if count is not None and count <= _MOST_REPEATS else None
        items = Items(sequence.items.values, False) if repeated is None else containers.joined(m, repeated)
        return containers.sequence_of(m, sequence.type, items, m.span(site))
    if type(left) is Mapping and stem == "or":
        merged = m.values.mapping()
        containers.update(m, merged, left, site)
        containers.update(m, merged, right, site)
        return merged
    if isinstance(left, Instance):
        return m.call_method(left, f"__{stem}__", Call(site, [right], {}))
    return m.values.unknown(m.span(site), stem, [left, right])


def unary(m: Machine, node: ast.UnaryOp) -> Value:
    if isinstance(node.op, ast.Not):
        return m.branches.boolean(negate(test(m, node.operand)))
    value = m.evaluate(node.operand)
    if type(value) is Const and isinstance(value.value, (int, float)) and isinstance(node.op, ast.USub):
        return Const(-value.value)
    symbol = _operand(m, value)
    if symbol is None:
        return m.values.unknown(m.span(node), "neg", [value])
    if isinstance(node.op, ast.UAdd) or _is_constant(symbol):
        return m.values.copy_of(symbol)
    return m.call_method(symbol, "__neg__" if isinstance(node.op, ast.USub) else "__invert__", Call(node, [], {}))


def comparison(m: Machine, node: ast.Compare) -> Value:
    left, truths = m.evaluate(node.left), []
    for how, comparator in zip(node.ops, node.comparators, strict=True):
        right = m.evaluate(comparator)
        if type(how) in _COMPARISONS and (operands := _compared_tensors(m, left, right)):
            return m.call_method(operands[0], f"__{_COMPARISONS[type(how)]}__", Call(node, [operands[1]], {}))
        truths.append(compare(m, how, left, right))
        left = right
    return m.branches.boolean(truths[0] if len(truths) == 1 else conjunction(m, truths))


def _compared_tensors(m: Machine, left: Value, right: Value) -> tuple[Symbol, Symbol] | None:
    if any(type(side) is Const and not isinstance(side.value, (int, float)) for side in (left, right)):
        return None
    first, second = m.values.as_symbol(left), m.values.as_symbol(right)
    if first and second and any(side.kind in TENSORS or side.kind is Kind.ARRAY for side in (first, second)):
        return first, second
    return None


def conjunction(m: Machine, truths: list[Truth]) -> Truth:
    if any(truth is False for truth in truths):
        return False
    both = m.conditions.all_of([truth for truth in truths if truth is not True])
    return both if isinstance(both, bool) else m.conditions.decide(both)


def test(m: Machine, node: ast.expr) -> Truth:
    """The truth of an expression whose value is not needed."""
    if type(node) is not ast.BoolOp:
        return truth_of(m, m.evaluate(node))
    is_or, outer, truths = isinstance(node.op, ast.Or), m.conditions.guard, []
    for operand in node.values:
        truth = negate(test(m, operand)) if is_or else test(m, operand)
        truths.append(truth)
        if truth is False:
            break
        if truth is not True:
            m.conditions.guard = m.conditions.assuming(truth)
    m.conditions.guard = outer
    return negate(conjunction(m, truths)) if is_or else conjunction(m, truths)


def boolean_operation(m: Machine, node: ast.BoolOp, start: int = 0) -> Value:
    value = m.evaluate(node.values[start])
    if start == len(node.values) - 1:
        return value
    goes_on = truth_of(m, value) if isinstance(node.op, ast.And) else negate(truth_of(m, value))
    if isinstance(goes_on, bool):
        return boolean_operation(m, node, start + 1) if goes_on else value
    return (
        m.branches.either(goes_on, lambda: boolean_operation(m, node, start + 1), lambda: m.values.present(value))
        or value
    )


def conditional(m: Machine, node: ast.IfExp) -> Value:
    truth = test(m, node.test)
    if isinstance(truth, bool):
        return m.evaluate(node.body if truth else node.orelse)
    return (
        m.branches.either(truth, lambda: m.evaluate(node.body), lambda: m.evaluate(node.orelse)) or m.values.untracked()
    )
