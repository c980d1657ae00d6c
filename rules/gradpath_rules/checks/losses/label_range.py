from __future__ import annotations

from collections.abc import Iterator

from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.structure import (
    readings_of,
    upstream_of,
)
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code

_LOWEST, _HIGHEST = -0.25, 1.35


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for reading in readings_of(graph, "binary_cross_entropy_with_logits", "binary_cross_entropy"):
        loss, (_, low, high) = reading.node, reading.operands[-1]
        if len(reading.operands) == 2 and low is not None and high is not None and (low < _LOWEST or high > _HIGHEST):
            yield Finding(
                loss.span,
                f"`{loss.operator}` expects labels from 0 to 1, and these run from {low:g} to {high:g}",
                calls=loss.moment.calls,
                victims=upstream_of(graph, loss),
                repair='Scale the labels, and mask out any that mean "ignore"',
            )


RULE = Rule(
    code="GP703",
    name="label-range",
    summary="A binary loss is given labels far outside 0 to 1.",
    explanation="""
    With a label of 255 or -1, `binary_cross_entropy_with_logits` has no minimum: it drives the scores to infinity, and
    the loss below zero. Masks that are stored as images are the usual cause. Noisy labels a little outside the range
    are left alone.
    """,
    example=Example(
        """
  import torch

  scores, mask = torch.ones(2, requires_grad=True), torch.tensor([0.0, 255.0])
- loss = torch.nn.functional.binary_cross_entropy_with_logits(scores, mask)
+ loss = torch.nn.functional.binary_cross_entropy_with_logits(scores, mask / 255)
  loss.backward()
  assert loss >= 0, "below zero"
""",
        "AssertionError: below zero",
    ),
    check_run=check,
)
