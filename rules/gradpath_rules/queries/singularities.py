"""Operations that the text shows to reach a point where they, or their derivatives, are not finite."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Arithmetic, Node, Origin
from gradpath_rules.queries.operands import constant, operand
from gradpath_rules.queries.structure import (
    backpropagated,
)
from gradpath_rules.queries.walks import ancestors, is_open, is_recorded, see_through

_POLES = ("log", "log2", "log10", "sqrt", "rsqrt", "reciprocal")
_COMPARISONS = ("gt", "ge", "lt", "le", "eq", "ne")
_PASSING = ("add", "sub", "mul", "neg", "abs", "sum", "mean")
_SQUARING = ("pow", "square", "mse_loss")
_KEEPING_SAFE = ("add", "clamp", "clamp_min", "exp", "softplus", "maximum", "max")
_NEAR = 4


class Hazard(NamedTuple):
    node: Node
    reason: str
    repair: str
    mask: Node | None = None


def hazards(graph: FlowGraph) -> Iterator[Hazard]:
    for node in graph.nodes:
        find = _FINDERS.get(node.operator or "")
        if find and node.requires_grad and node in graph.ask(backpropagated) and (hazard := find(node)):
            yield from [hazard] if _may_train(hazard.node) else []


def _may_train(node: Node) -> bool:
    """What unknown code computes from data alone, such as the degrees of a graph, has no gradient to spoil."""
    return any(each.origin in (Origin.INPUT, Origin.LEAF) for each in ancestors([node], is_open))


def _nearby(node: Node, depth: int = _NEAR) -> Iterator[Node]:
    """The node, and what goes into it through plain arithmetic."""
    yield node
    if depth and (node.operator in _PASSING or node.arithmetic is Arithmetic.SAME):
        for edge in filter(is_recorded, node.edges):
            yield from _nearby(edge.source, depth - 1)


def _singular_operand(node: Node) -> Node | None:
    """The operand whose zero makes the result or its derivative infinite."""
    if node.operator == "div":
        return operand(node, 1)
    exponent = constant(node, "exponent", "other", 1)
    is_root = node.operator == "pow" and isinstance(exponent, (int, float)) and exponent < 1 and exponent != 0
    return operand(node, 0) if is_root or node.operator in _POLES else None


def _masked_by_where(node: Node) -> Hazard | None:
    """The author tests the very value that makes the discarded branch blow up, and so expects that it will."""
    test = operand(node, 0)
    tested = test.edges[0].source if test and test.operator in _COMPARISONS and len(test.edges) == 1 else None
    if test is None or tested is None or not isinstance(bound := constant(test, "other", 1), (int, float)):
        return None
    for position in (1, 2):
        branch = operand(node, position)
        is_for_large = test.operator in ("gt", "ge", "ne") if position == 1 else test.operator in ("lt", "le", "eq")
        for each in _nearby(branch) if branch and branch.requires_grad else ():
            at_pole = is_for_large and 0 <= bound < 1e-3 and _singular_operand(each) is tested
            overflows = (
                not is_for_large
                and each.operator == "exp"
                and operand(each, 0) is tested
                and test.operator not in ("eq", "ne")
            )
            if at_pole or overflows:
                reason = f"`where` hides the result of `{each.operator}`, but not its gradient"
                return Hazard(each, reason, f"Make the operand safe before `{each.operator}`, as with `clamp`", node)
    return None


def _has_weights(node: Node) -> bool:
    return any(each.origin is Origin.LEAF for each in ancestors([node], is_open))


def _cleaned_late(node: Node) -> Hazard | None:
    cleaned = operand(node, 0)
    for each in _nearby(cleaned) if cleaned else ():
        base = operand(each, 0)
        has_data = each.operator == "mse_loss" or (
            base and base.operator == "sub" and sum(map(is_recorded, base.edges)) == 1
        )
        value = _singular_operand(each)
        # Code that is not followed gives the degrees of a graph as readily as an activation.
        is_followed = any(source.origin in (Origin.INPUT, Origin.LEAF) for source in ancestors([each], is_recorded))
        if (
            each.requires_grad
            and (is_followed or _has_weights(each))
            and ((value and value.operator not in _KEEPING_SAFE) or (each.operator in _SQUARING and has_data))
        ):
            reason = f"`nan_to_num` cleans the result of `{each.operator}`, but not its gradient"
            return Hazard(each, reason, f"Clean or clamp the operands before `{each.operator}`", node)
    return None


def _bounds(node: Node | None) -> tuple[object, object]:
    if node is None or node.operator not in ("clamp", "clamp_min"):
        return None, None
    return constant(node, "min", 1), constant(node, "max", 2)


def _at_the_rim(node: Node) -> Hazard | None:
    low, high = _bounds(operand(node, 0))
    if low == -1 or high == 1:
        reason = f"the slope of `{node.operator}` is infinite at 1 and -1, which the clamp allows"
        return Hazard(node, reason, "Clamp to just inside the range, as to 1 - 1e-6")
    return None


def _at_zero(node: Node) -> Hazard | None:
    """ReLU passes no gradient at zero, which saves a root but not a logarithm."""
    value = _singular_operand(node)
    if value is None:
        return None
    repair = "Keep the operand above zero, as by adding a small constant"
    if _bounds(value)[0] == 0 or (value.operator == "relu" and node.operator not in ("sqrt", "pow")):
        return Hazard(node, f"`{node.operator}` has no finite slope at 0, which `{value.operator}` gives it", repair)
    if _has_zero_diagonal(value):
        return Hazard(
            node, f"each point's distance to itself is 0, where `{node.operator}` has no finite slope", repair
        )
    return None


def _has_zero_diagonal(node: Node) -> bool:
    square = operand(node, 0) if node.operator == "sum" else None
    difference = operand(square, 0) if square and square.operator in ("pow", "square") else None
    if not difference or difference.operator != "sub" or len(difference.edges) != 2:
        return False
    one, other = (see_through(edge.source, _adds_an_axis) for edge in difference.edges)
    return one is other


def _adds_an_axis(node: Node) -> bool:
    keys = constant(node, "index") if node.operator == "getitem" else None
    return node.operator == "unsqueeze" or (
        isinstance(keys, tuple) and all(key in ("new", slice(None), ...) for key in keys)
    )


_FINDERS: dict[str, Callable[[Node], Hazard | None]] = {
    "where": _masked_by_where,
    "nan_to_num": _cleaned_late,
    **dict.fromkeys(("acos", "asin"), _at_the_rim),
    **dict.fromkeys((*_POLES, "pow"), _at_zero),
}
