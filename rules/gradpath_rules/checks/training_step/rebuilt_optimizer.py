from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from gradpath_rules.flow.events import Optimizer, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.runs.structure import (
    victims_of,
)
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    steps = Counter(step.optimizer for step in graph.all(Step))
    successors: dict[tuple[Span, frozenset[Node]], list[Optimizer]] = {}
    for optimizer in (each for each in steps if each in graph.measured.stateful):
        successors.setdefault((optimizer.span, frozenset(optimizer.parameters)), []).append(optimizer)
    for (span, leaves), optimizers in successors.items():
        # L-BFGS does a whole search in one step.
        if len(optimizers) >= 3 and all(steps[each] == 1 and each.algorithm != "LBFGS" for each in optimizers):
            yield Finding(
                span,
                f"This builds a new {optimizers[0].algorithm} for every step, so it forgets all that it has gathered",
                victims=victims_of(graph, leaves),
                repair="Build it once, outside the loop",
            )


RULE = Rule(
    code="GP409",
    name="rebuilt-optimizer",
    summary="An optimizer with momentum is built anew for every step.",
    explanation="""
    Adam's averages and SGD's momentum start from nothing each time, so Adam steps by the sign of the gradient alone and
    never settles. Build the optimizer once, outside the loop. One that is rebuilt for each epoch or task is left alone.
    """,
    example=Example(
        """
  import torch

  w = torch.zeros(1, requires_grad=True)
+ optimizer = torch.optim.Adam([w])
  for _ in range(3):
-     optimizer = torch.optim.Adam([w])
      optimizer.zero_grad()
      w.sum().backward()
      optimizer.step()
  assert optimizer.state[w]["step"] == 3, "forgets"
""",
        "AssertionError: forgets",
    ),
    check_run=check,
)
