from __future__ import annotations

import math
from collections.abc import Iterator

from gradpath_rules.diagnostic import Related
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.naming import called
from gradpath_rules.queries.steps import accumulations
from gradpath_rules.queries.structure import (
    consumers,
    victims_of,
    weights_in_order,
)
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code

_VAST = 1e10
_STEEP = 1e5
_FEWEST_LAYERS = 4


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for layers in graph.ask(weights_in_order) if graph.measured.inputs_are_real else ():
        sample = next((each for each in graph.measured.samples if layers[0] in each.gradients), None)
        norms = {leaf: norm for leaf in layers if sample and (norm := sample.gradients.get(leaf)) and norm < math.inf}
        first = next((each.time for each in accumulations(graph)), 0)
        if sum(use.time < first for leaf in norms for use in graph.ask(consumers)[leaf]) < _FEWEST_LAYERS:
            continue
        mark = min(_VAST, _STEEP * max(1, *list(norms.values())[-2:]))
        if harmed := [leaf for leaf, norm in norms.items() if norm > mark]:
            # Where even the last layer's is vast, the activations have grown, most likely in a recurrence.
            likeliest = max(norms, key=lambda each: (len(graph.ask(consumers)[each]), norms[each]))
            leaf = likeliest if harmed[-1] is list(norms)[-1] else harmed[-1]
            filled = graph.measured.weights[leaf].filled
            yield Finding(
                leaf.span,
                f"The gradient explodes from {called(leaf, 'this weight')} back: it reaches {max(norms.values()):.1g}",
                related=(Related(filled.span, "It is initialised here"),)
                if filled and filled.span != leaf.span
                else (),
                victims=victims_of(graph, harmed),
                repair="Scale the first weights by their fan-in, normalise the inputs, or add normalisation layers",
            )


RULE = Rule(
    code="GP605",
    name="exploding-gradient",
    summary="The gradient of a deep model is vast from the first step.",
    explanation="""
    Each layer scales the activations and the gradient, and many large factors make any step far too long. The rule
    speaks when a model of four layers or recurrences starts with a gradient above 1e10, or above 1e5 and a hundred
    thousand times that of its last layer. The finding is on the layer, counted from the loss, at which it passes that
    mark, or else on the weight that is used most.
    """,
    example=Example(
        """
  import torch

  torch.manual_seed(0)
  model = torch.nn.Sequential(*[torch.nn.Linear(32, 32) for _ in range(10)])
  for layer in model:
-     torch.nn.init.normal_(layer.weight)
+     torch.nn.init.orthogonal_(layer.weight)
  model(torch.randn(4, 32)).square().mean().backward()
  assert model[0].weight.grad.norm() < 1e3, "explodes"
""",
        "AssertionError: explodes",
    ),
    check_run=check,
)
