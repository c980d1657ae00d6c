from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator
from itertools import zip_longest

from gradpath_rules.diagnostic import Fix, Safety
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.runs.structure import (
    backpropagated,
    consumers,
    readings_of,
    trained,
    victims_of,
)
from gradpath_rules.queries.walks import ancestors, is_recorded
from gradpath_rules.rewrites import Reshape
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

_LOSSES = ("mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss")
_ARITHMETIC = ("add", "sub", "mul", "div")
_ELEMENTWISE = {*_ARITHMETIC, "abs", "pow", "square", "sqrt", "neg", "clamp", "min", "minimum", "where"}


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for reading in readings_of(graph, *_LOSSES, *_ARITHMETIC):
        node, shapes = reading.node, [each.shape or () for each in reading.operands]
        if len(shapes) != 2 or not _is_mismatch(*shapes):
            continue
        if node.operator in _LOSSES or (len(shapes[0]) != len(shapes[1]) and _is_accident(graph, node, code)):
            yield Finding(
                node.span,
                f"Shapes {shapes[0]} and {shapes[1]} broadcast to {_broadcast(*shapes)}: each sample meets every other",
                fixes=[_squeeze(node.span, shapes, code)],
                calls=node.moment.calls,
                victims=victims_of(graph, ancestors([node], is_recorded).intersection(graph.ask(trained))),
                repair="Give both operands the same shape",
            )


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
    for each in pending:
        for user in (user for user in users.get(each, ()) if user in walked and graph.measured.shapes.get(user) != ()):
            if user.operator not in _ELEMENTWISE or graph.measured.shapes.get(user) != graph.measured.shapes.get(node):
                return False
            pending += [] if user in pending else [user]
    return True


def _squeeze(span: Span, shapes: list[tuple[int, ...]], code: Code) -> Fix | None:
    match code.expression(span):
        case ast.BinOp(left=first, right=second) | ast.Call(args=[first, second]):
            for operand, own, other in ((first, shapes[0], shapes[1]), (second, shapes[1], shapes[0])):
                if own == (*other, 1):
                    squeeze = Reshape.around(Span.of(span.path, operand), "{0}.squeeze(-1)")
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

  w, target = torch.zeros(3, 1, requires_grad=True), torch.tensor([1.0, 2.0, 6.0])
- (w - target).square().mean().backward()
+ (w.squeeze(-1) - target).square().mean().backward()
  assert w.grad[0] != w.grad[2], "all alike"
""",
        "AssertionError: all alike",
    ),
    check_run=check,
)
