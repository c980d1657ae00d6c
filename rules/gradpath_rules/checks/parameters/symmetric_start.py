from __future__ import annotations

from collections.abc import Iterator

from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.naming import subject
from gradpath_rules.queries.runs.structure import (
    victims_of,
)
from gradpath_rules.queries.runs.zeros import symmetric_layers, zeroed
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    by_place: dict[Span, list[Node]] = {}
    for leaf in graph.ask(symmetric_layers):
        filled = graph.measured.weights[leaf].filled
        by_place.setdefault(filled.span if filled else leaf.span, []).append(leaf)
    for span, leaves in by_place.items():
        victims = victims_of(graph, leaves)
        harm = "only zeros" if leaves[0] in graph.ask(zeroed) else "the same gradient for each unit"
        message = f"{subject(victims, 'gets')} {harm}: all the units start with the same weights"
        yield Finding(span, message, victims=victims, repair="Start the weights at random, as torch does by default")


RULE = Rule(
    code="GP313",
    name="symmetric-start",
    summary="All the units of a hidden layer start alike, and so stay alike.",
    explanation="""
    Units with the same weights get the same gradient, so the layer never has more than one. If they are zeros, it gets
    no gradient at all. A last layer, or one factor of an adapter, may well start at zero: its units soon differ, and
    the rule is silent.
    """,
    example=Example(
        """
  import torch

  torch.manual_seed(0)
  model = torch.nn.Sequential(torch.nn.Linear(2, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1))
  for parameter in model.parameters():
-     torch.nn.init.constant_(parameter, 0.1)
+     torch.nn.init.normal_(parameter, std=0.1)
  optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
  for x in torch.randn(3, 8, 2):
      optimizer.zero_grad()
      (model(x) - x[:, :1]).square().mean().backward()
      optimizer.step()
  assert not model[0].weight[0].equal(model[0].weight[1]), "all alike"
""",
        "AssertionError: all alike",
    ),
    check_run=check,
)
