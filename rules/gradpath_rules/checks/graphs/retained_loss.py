from __future__ import annotations

from collections.abc import Iterator

from gradpath_rules.diagnostic import Related
from gradpath_rules.flow.events import (
    Backward,
    Optimizer,
)
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Fact, Node, Origin
from gradpath_rules.queries.naming import called, sentence
from gradpath_rules.queries.protocol.ledger import ledger
from gradpath_rules.queries.structure import (
    victims_of,
)
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    if not any(each.retains_graph is Fact.MUST for each in graph.all(Backward)):
        return
    users: dict[tuple[Node, Optimizer], list[Backward]] = {}
    for step, used in graph.ask(ledger).applied.items():
        for backward in list(used)[-1:]:
            users.setdefault((backward.root, step.optimizer), []).append(backward)
    for (root, optimizer), backwards in users.items():
        if len(set(backwards)) > 1 and backwards[0].retains_graph is Fact.MUST and root.origin is Origin.COMPUTED:
            yield Finding(
                root.span,
                f"{sentence(called(root, 'the loss'))} is computed once, so every step follows a stale gradient",
                related=(Related(backwards[-1].span, "This goes through the same graph again"),),
                calls=root.moment.calls,
                victims=victims_of(graph, graph.ask(ledger).fed[backwards[0]].intersection(optimizer.parameters)),
                repair="Compute it inside the loop, and drop `retain_graph=True`",
            )


RULE = Rule(
    code="GP510",
    name="retained-loss",
    summary="A loss is computed once, and backpropagated again after each step.",
    explanation="""
    `retain_graph=True` silences the error, but the graph still holds the first step's values. Every step follows the
    same stale gradient. Compute the loss inside the loop, and drop `retain_graph`.
    """,
    example=Example(
        """
  import torch

  w = torch.ones(1, requires_grad=True)
  optimizer = torch.optim.SGD([w], lr=0.25)
- loss = (w - 0).square().sum()
  for _ in range(9):
+     loss = (w - 0).square().sum()
      optimizer.zero_grad()
      loss.backward(retain_graph=True)
      optimizer.step()
  assert w.abs() < 0.01, "overshoots"
""",
        "AssertionError: overshoots",
    ),
    check=check,
)
