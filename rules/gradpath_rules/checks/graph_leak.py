from collections.abc import Iterator

from gradpath_rules.diagnostic import Safety
from gradpath_rules.fixes.carrying import detach_stored
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.leaks import leaks
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for carry in leaks(graph):
        yield Finding(
            carry.span,
            "Memory grows with every step: this keeps each step's graph alive, and no backward call needs it",
            fixes=[detach_stored(carry, Safety.UNSAFE, code)],
            calls=carry.nodes[0].moment.calls,
        )


RULE = Rule(
    code="GP506",
    name="graph-leak",
    summary="A running total, a statistic or a history keeps every step's graph alive.",
    explanation="""
    `total += loss` and `history.append(loss)` keep the loss's graph as well as its value, so memory grows until the
    loop ends. A moving average of activations does the same.

    The fix stores the value detached.
    """,
    example=Example(
        """
  import torch

  w = torch.ones(2, requires_grad=True)
  total = 0.0
  for _ in range(3):
      loss = w.norm()
      loss.backward()
-     total += loss
+     total += loss.detach()
  assert total.grad_fn is None, "keeps three graphs"
""",
        "AssertionError: keeps three graphs",
    ),
    check=check,
)
