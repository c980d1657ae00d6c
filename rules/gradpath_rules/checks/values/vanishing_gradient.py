from __future__ import annotations

from collections.abc import Iterator

from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.naming import called
from gradpath_rules.queries.runs.trends import divergences, vanishing
from gradpath_rules.queries.structure import (
    trained,
    victims_of,
)
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for leaves, least, greatest in graph.ask(vanishing) if not graph.ask(divergences) else ():
        layer, layers = leaves[-1].layer, {leaf.layer for leaf in leaves}
        harmed = [leaf for leaf in graph.ask(trained) if leaf in leaves or (leaf.layer and leaf.layer in layers)]
        where = f"`{layer.full_name}`" if layer else called(leaves[-1], "this weight")
        yield Finding(
            layer.span if layer else leaves[-1].span,
            f"The gradient vanishes from {where} back: it is {least:.1g} in the first layer and {greatest:.1g} at most",
            victims=victims_of(graph, harmed),
            repair="Add residual connections or normalisation, or use ReLU with an initialisation that suits it",
        )


RULE = Rule(
    code="GP604",
    name="vanishing-gradient",
    summary="The gradient fades from layer to layer, until the first layers stop moving.",
    explanation="""
    Each layer scales the gradient, and many small factors leave nothing. The rule speaks when, in the latest steps, the
    first layers get less than a hundred-thousandth of the largest gradient, and a step changes them by less than that
    share. The finding is on the layer at which the gradient falls below that mark.
    """,
    example=Example(
        """
  import torch

  torch.manual_seed(0)
- blocks = [torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Sigmoid()) for _ in range(12)]
+ blocks = [torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8)) for _ in range(12)]
  model = torch.nn.Sequential(*blocks)
  optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
  for _ in range(3):
      optimizer.zero_grad()
      (model(torch.randn(16, 8)) - torch.randn(16, 8)).square().mean().backward()
      optimizer.step()
  assert blocks[0][0].weight.grad.norm() > 1e-6, "vanishes"
""",
        "AssertionError: vanishes",
    ),
    check_run=check,
)
