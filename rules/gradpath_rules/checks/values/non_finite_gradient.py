from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety, Severity
from gradpath_rules.fixes.spelling import operand_text
from gradpath_rules.flow.events import Backward, Output
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.measurements import (
    Extent,
    Singularity,
)
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.naming import quoted
from gradpath_rules.queries.operands import operand
from gradpath_rules.queries.runs.trends import divergences
from gradpath_rules.queries.singularities import hazards
from gradpath_rules.queries.structure import (
    upstream_of,
    victims_of,
)
from gradpath_rules.queries.walks import ancestors
from gradpath_rules.rewrites import Replace
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, receiver_of

_KEEP_POSITIVE = "Keep the operand above zero, as by adding a small constant, before the operation"
_REPAIRS = {
    **dict.fromkeys(("sqrt", "rsqrt", "pow", "log", "log2", "log10", "std", "norm"), _KEEP_POSITIVE),
    **dict.fromkeys(("acos", "asin", "atanh"), "Clamp the operand to just inside its range, as to 1 - 1e-6"),
    **dict.fromkeys(("div", "reciprocal"), "Keep the divisor away from zero before dividing, also where it is masked"),
    **dict.fromkeys(("softmax", "log_softmax"), "Leave at least one score of each row unmasked"),
    "exp": "Clamp the operand before `exp`, also in a branch that `where` discards",
}
_SOURCES = {
    "data": ("the data already holds", "Clean the data before it meets anything that learns; a later mask is too late"),
    "weight": ("a weight already holds", "Initialise it, or look for the update that broke it"),
    "untraced": ("an operand already holds", "Watch this step alone, to trace it in full"),
}


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for node, reason, repair, mask in hazards(graph):
        yield Finding(
            node.span,
            f"The gradient can be NaN: {reason}",
            Severity.HINT if _guards_inference(graph, node) else Severity.WARNING,
            related=(Related(mask.span, "This passes back a zero, and zero times infinity is NaN"),) if mask else (),
            fixes=[_stay_inside(node, code), _mask_operand(node, mask, code) if mask else None],
            calls=node.moment.calls,
            victims=upstream_of(graph, node),
            repair=repair,
        )


def _guards_inference(graph: FlowGraph, node: Node) -> bool:
    """A clamp before a root or a logarithm is right in code that nothing differentiates, and none in sight does."""
    given = operand(node, 0)
    is_clamped = (
        given is not None and given.operator in ("clamp", "clamp_min") and node.operator not in ("acos", "asin")
    )
    return is_clamped and not graph.has(Backward) and not any(each.is_loss for each in graph.all(Output))


def _mask_operand(node: Node, mask: Node, code: Code) -> Fix | None:
    """Give the operation a 1 wherever `where` will discard its result."""
    test, written = operand(mask, 0) if mask.operator == "where" else None, code.expression(node.span)
    compare = code.expression(test.span) if test else None
    if not (test and written and isinstance(compare, ast.Compare)) or test.moment.calls != node.moment.calls:
        return None
    given = (*ast.iter_child_nodes(written), receiver_of(written))
    same = [each for each in given if isinstance(each, ast.expr) and ast.unparse(each) == ast.unparse(compare.left)]
    if len(same) != 1 or not isinstance(compare.comparators[0], ast.Constant):
        return None
    chosen, condition = operand(mask, 1), ast.unparse(compare)
    discarded = f"~({condition})" if chosen and node in ancestors([chosen]) else condition
    place = Span.of(node.span.path, same[0])
    text = f"{operand_text(code, place.path, same[0])}.masked_fill({discarded}, 1)"
    return Fix("Mask the operand too", Safety.UNSAFE, (Replace(place, text),))


def _stay_inside(node: Node, code: Code) -> Fix | None:
    clamp = operand(node, 0)
    call = code.expression(clamp.span) if clamp and clamp.operator in ("clamp", "clamp_min") else None
    if not (clamp and isinstance(call, ast.Call)):
        return None
    inside = {-1: "-1 + 1e-6", 1: "1 - 1e-6"} if node.operator in ("acos", "asin") else {0: "1e-12"}
    given = {
        Span.of(clamp.span.path, each): ast.unparse(each)
        for each in (*call.args, *(each.value for each in call.keywords))
    }
    bounds = {span: float(text) for span, text in given.items() if re.fullmatch(r"-?\d(\.0*)?", text)}
    rewrites = tuple(Replace(span, inside[int(bound)]) for span, bound in bounds.items() if bound in inside)
    return Fix("Clamp to just inside the range", Safety.UNSAFE, rewrites) if rewrites else None


def check_run(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    if graph.ask(divergences) or not graph.measured.inputs_are_real:
        return
    for event in graph.measured.nonfinite[:1]:  # The later ones follow from it.
        origin, victims = event.origin, victims_of(graph, event.leaves)
        harm = f"The gradient of {quoted(victims)} is not finite" if event.leaves else "The loss is NaN"
        place = origin.place if origin else event.backward
        cause, repair = _explain(origin) if origin else ("it begins inside this backward call", None)
        yield Finding(
            place.span,
            f"{harm} at step {event.step}: {cause}",
            related=(Related(event.backward.span, "Backward starts here"),) if origin else (),
            calls=place.moment.calls,
            victims=victims,
            repair=repair,
        )


def _explain(origin: Singularity) -> tuple[str, str | None]:
    value, share = "NaN" if origin.is_nan else "infinity", f"in {origin.elements:,} of {origin.total:,} elements"
    if origin.source:
        holder, repair = _SOURCES[origin.source]
        return f"{holder} {value} when it reaches `{origin.operator}`, {share}", repair
    operands = " and ".join(_describe(each) for each in origin.operands if each.low is not None)
    direction = "backward" if origin.in_backward else "forward"
    operation = f"`{origin.operator}` of {operands}" if operands else f"`{origin.operator}`"
    return f"{operation} {share} gives {value} in {direction}", _REPAIRS.get(origin.operator)


def _describe(operand: Extent) -> str:
    low, high = (f"{(value or 0) + 0.0:.3g}" for value in (operand.low, operand.high))
    return low if low == high else f"{low} to {high}"


RULE = Rule(
    code="GP601",
    name="non-finite-gradient",
    summary="A gradient is NaN or infinite.",
    explanation="""
    One such step ruins the weights for good. Without a run, the rule finds a mask that comes too late, a clamp that
    allows the very point where the slope is infinite, and the root of a point's distance to itself; the fixes move such
    a clamp inside, or mask the operand too. A clamp before a root or a logarithm gets a hint while neither a loss nor a
    backward call is in sight.

    A run names the step, the operator at which the first NaN or infinity appeared, whether in forward
    or in backward, and the operand's value there. `--steps all` runs until it happens.

    A mask does not help afterwards: `where` and `nan_to_num` pass back a zero, and zero times infinity is NaN. Make the
    operand safe before the operation. A GradScaler's overflows are normal, unless 20 come in a row.
    """,
    example=Example(
        """
  import torch

  w = torch.zeros(2, requires_grad=True)
- w.sum().clamp(min=0).sqrt().backward()
+ w.sum().clamp(min=1e-12).sqrt().backward()
  assert w.grad.isfinite().all(), "not finite"
""",
        "AssertionError: not finite",
    ),
    check=check,
    check_run=check_run,
)
