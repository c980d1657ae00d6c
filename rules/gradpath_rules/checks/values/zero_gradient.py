from __future__ import annotations

from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Safety
from gradpath_rules.flow.events import (
    Backward,
)
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Arithmetic
from gradpath_rules.queries.naming import subject
from gradpath_rules.queries.runs.zeros import blockages, zeroed
from gradpath_rules.queries.structure import (
    share_of,
    victims_of,
)
from gradpath_rules.queries.walks import models_of
from gradpath_rules.rewrites import RenameAttribute
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code, receiver_of

_CLAMPS = ("clamp", "clamp_min", "clamp_max", "hardtanh", "threshold")
_JUDGED_APART = ("relu", "relu6", "sigmoid", "tanh", "softmax")


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for backward in graph.all(Backward):
        seed = backward.seed
        if seed and seed.operator in ("zeros", "zeros_like") and backward.span.contains(seed.span):
            call = code.expression(seed.span)
            rename = RenameAttribute(seed.span, seed.operator.replace("zeros", "ones"))
            fix = Fix("Seed it with ones", Safety.UNSAFE, (rename,)) if receiver_of(call) else None
            yield Finding(
                seed.span, "This gradient is all zeros: it is seeded with zeros", fixes=[fix], calls=seed.moment.calls
            )


def check_run(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for node, leaves, since in graph.ask(blockages):
        silent = [leaf for leaf in graph.ask(zeroed) if models_of([leaf]) <= models_of(leaves)]
        is_grave = share_of(graph, leaves) >= 0.1 if node.operator in _CLAMPS else share_of(graph, silent) == 1
        is_weighted_by_zero = node.arithmetic is Arithmetic.PRODUCT and any(value == 0 for _, value in node.constants)
        if since <= 2 and is_grave and node.operator not in _JUDGED_APART and not is_weighted_by_zero:
            victims = victims_of(graph, leaves)
            yield Finding(
                node.span,
                f"{subject(victims, 'gets')} only zeros: `{code.quote(node.span)}` passes nothing back",
                calls=node.moment.calls,
                victims=victims,
                repair="Look for an operand that is all zeros, or that is always beyond a limit",
            )


RULE = Rule(
    code="GP607",
    name="zero-gradient",
    summary="An operation turns the gradient into zeros, in every step.",
    explanation="""
    The graph is whole and the gradient arrives, but it is all zeros: a mask is empty, a clamp is always at its limit,
    or `autograd.grad` was seeded with zeros. The rule speaks when this holds from the first step, for a whole model or
    for all that lies behind a clamp. An adapter or a gate that starts at zero wakes within a few steps, and is left
    alone.
    """,
    example=Example(
        """
  import torch

  w = torch.ones(2, requires_grad=True)
  y = w * 3
- y.backward(torch.zeros_like(y))
+ y.backward(torch.ones_like(y))
  assert w.grad.any(), "only zeros"
""",
        "AssertionError: only zeros",
    ),
    check=check,
    check_run=check_run,
)
