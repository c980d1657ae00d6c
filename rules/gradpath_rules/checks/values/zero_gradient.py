from __future__ import annotations

from collections.abc import Iterator

from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Arithmetic
from gradpath_rules.queries.naming import subject
from gradpath_rules.queries.runs.structure import (
    share_of,
    victims_of,
)
from gradpath_rules.queries.runs.zeros import blockages, zeroed
from gradpath_rules.queries.walks import models_of
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code

_CLAMPS = ("clamp", "clamp_min", "clamp_max", "hardtanh", "threshold")
_JUDGED_APART = ("relu", "relu6", "sigmoid", "tanh", "softmax")


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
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

  torch.manual_seed(0)
  model = torch.nn.Linear(2, 1)
  optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
  for _ in range(3):
      optimizer.zero_grad()
-     (model(torch.randn(8, 2)).clamp(min=9) - 20).abs().mean().backward()
+     (model(torch.randn(8, 2)).exp() - 20).abs().mean().backward()
      optimizer.step()
  assert model.weight.grad.any(), "only zeros"
""",
        "AssertionError: only zeros",
    ),
    check_run=check,
)
