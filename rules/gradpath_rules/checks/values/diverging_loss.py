from __future__ import annotations

from collections.abc import Iterator

from gradpath_rules.diagnostic import Related
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.runs.trends import divergences
from gradpath_rules.queries.structure import (
    holder_of,
    victims_of,
)
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for backward, first, last, step, leaves in graph.ask(divergences):
        optimizer, broken = holder_of(graph, leaves), graph.measured.nonfinite
        end = f", and its gradient is not finite at step {broken[0].step}" if broken else ""
        yield Finding(
            optimizer.span if optimizer else backward.span,
            f"The loss diverges: it grows from {first:.3g} to {last:.3g} by step {step}{end}",
            related=(Related(backward.span, "This is the loss"),) if optimizer else (),
            victims=victims_of(graph, leaves),
            repair="Normalise the inputs and the targets, lower the rate, or clip the gradients",
        )


RULE = Rule(
    code="GP606",
    name="diverging-loss",
    summary="The loss grows with every step.",
    explanation="""
    Each step overshoots by more than the last. The rate is too high for the scale of the inputs. The rule speaks when a
    loss has grown a thousandfold and still rises; the NaN that follows is not reported apart.
    """,
    example=Example(
        """
  import torch

  w = torch.ones(1, requires_grad=True)
- optimizer = torch.optim.SGD([w], lr=0.1)
+ optimizer = torch.optim.SGD([w], lr=0.00001)
  for _ in range(3):
      optimizer.zero_grad()
      (100 * w).square().sum().backward()
      optimizer.step()
  assert w.abs() < 1, "diverges"
""",
        "AssertionError: diverges",
    ),
    check_run=check,
)
