from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from gradpath_rules.diagnostic import Fix, Safety
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Arithmetic, Node
from gradpath_rules.queries.operands import constant, operand
from gradpath_rules.queries.shapes import Shape, shape_of
from gradpath_rules.queries.structure import (
    backpropagated,
    consumers,
    readings_of,
    upstream_of,
)
from gradpath_rules.rewrites import Reshape
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

_LOSSES = ("mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss")
_ARITHMETIC = ("add", "sub", "mul", "div")
_ELEMENTWISE = {*_ARITHMETIC, "abs", "pow", "square", "sqrt", "neg", "clamp", "min", "minimum", "where"}


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    comparing = {*_LOSSES, "sub"}
    for node in (each for each in graph.nodes if each.operator in comparing and len(each.edges) == 2):
        one, other = (shape_of(operand(node, position)) for position in (0, 1))
        if not (one and other and node.requires_grad and (_are_crossed(one, other) or _are_crossed(other, one))):
            continue
        if node in graph.ask(backpropagated) and (node.operator in _LOSSES or _is_accident(graph, node, code)):
            yield _finding(
                graph, node, f"Shapes {one} and {other} broadcast to a square", [one.sizes, other.sizes], code
            )


def _are_crossed(column: Shape, vector: Shape) -> bool:
    """Where the column's rank is not known, it may be one sample, which a vector of one would suit."""
    if vector.is_open or len(vector.sizes) != 1 or vector.sizes == (1,) or column.sizes[-1:] != (1,):
        return False
    return vector.sizes != (None,) if column.is_open else len(column.sizes) == 2 and column.sizes[0] != 1


def _finding(graph: FlowGraph, node: Node, fault: str, shapes: Sequence[tuple[int | None, ...]], code: Code) -> Finding:
    return Finding(
        node.span,
        f"{fault}: each sample meets every other",
        fixes=[_squeeze(node.span, shapes, code)],
        calls=node.moment.calls,
        victims=upstream_of(graph, node),
        repair="Give both operands the same shape",
    )


def check_run(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for reading in readings_of(graph, *_LOSSES, *_ARITHMETIC):
        node, shapes = reading.node, [each.shape or () for each in reading.operands]
        if len(shapes) != 2 or not _is_mismatch(*shapes):
            continue
        if node.operator in _LOSSES or (len(shapes[0]) != len(shapes[1]) and _is_accident(graph, node, code)):
            fault = f"Shapes {shapes[0]} and {shapes[1]} broadcast to {_broadcast(*shapes)}"
            yield _finding(graph, node, fault, shapes, code)


def _broadcast(one: tuple[int, ...], other: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(max, zip_longest(reversed(one), reversed(other), fillvalue=1)))[::-1]


def _is_mismatch(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """They hold as many elements as each other, or one is already a square table of the other's."""
    small, large = sorted(map(math.prod, (one, other)))
    is_table = len(max(one, other, key=math.prod)) == 2 and large == small**2 and math.prod(one) == small
    return small > 1 and (is_table or small == large < math.prod(_broadcast(one, other)))


def _is_accident(graph: FlowGraph, node: Node, code: Code) -> bool:
    """Returns whether the table is only ever averaged as a whole, and no axis was added to make it."""
    if re.search(r"\bNone\b|unsqueeze|newaxis|\.m?T\b|\.t\(\)", code.text(node.span)):
        return False
    users, walked, pending = graph.ask(consumers), graph.ask(backpropagated), [node]
    shapes = graph.measured.shapes
    for each in pending:
        for user in (user for user in users.get(each, ()) if user in walked):
            is_whole_mean = user.arithmetic is Arithmetic.REDUCTION and constant(user, "dim") is None
            if shapes.get(user) == () if graph.observed else is_whole_mean:
                continue
            if user.operator not in _ELEMENTWISE or shapes.get(user) != shapes.get(node):
                return False
            pending += [] if user in pending else [user]
    return True


def _squeeze(span: Span, shapes: Sequence[tuple[int | None, ...]], code: Code) -> Fix | None:
    match code.expression(span):
        case ast.BinOp(left=first, right=second) | ast.Call(args=[first, second]):
            for given, own, other in ((first, shapes[0], shapes[1]), (second, shapes[1], shapes[0])):
                if own[-1:] == (1,) and len(other) == 1 != other[0]:
                    squeeze = Reshape.around(Span.of(span.path, given), "{0}.squeeze(-1)")
                    return Fix("Drop the last axis", Safety.UNSAFE, (squeeze,))
    return None


RULE = Rule(
    code="GP701",
    name="loss-broadcast",
    summary="A loss compares every prediction with every target.",
    explanation="""
    Shapes `(N, 1)` and `(N,)` broadcast to `(N, N)`. The best prediction is then the mean of all targets, whatever the
    input. The rule covers torch's regression losses, and arithmetic that is then averaged into a loss. A table of pairs
    that is written out, as with `x[:, None]`, is left alone.

    The fix gives the column the shape of the vector.
    """,
    example=Example(
        """
  import torch

  w, target = torch.nn.Parameter(torch.zeros(3)), torch.arange(3.0)
  column = w.view(3, 1)
- (column - target).square().mean().backward()
+ (column.squeeze(-1) - target).square().mean().backward()
  assert w.grad[0] != w.grad[2], "all alike"
""",
        "AssertionError: all alike",
    ),
    check=check,
    check_run=check_run,
)
