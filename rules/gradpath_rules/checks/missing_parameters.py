from collections.abc import Iterator

from gradpath_rules.diagnostic import Related
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.naming import trainables
from gradpath_rules.queries.omissions import forgotten_models, ungrouped_part
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for model, optimizer in forgotten_models(graph):
        yield Finding(
            optimizer.span,
            f"`{model.name}` gets gradients and is never trained: no optimizer holds its parameters",
            related=(Related(model.span, f"`{model.name}` is built here"),),
        )
    if part := ungrouped_part(graph):
        yield Finding(
            part.optimizer.span,
            f"{trainables(part.leaves, part.optimizer.parameters)} is never trained: it is in no parameter group",
            related=(Related(part.leaves[0].span, "It is built here"),),
        )


RULE = Rule(
    code="GP306",
    name="missing-parameters",
    summary="A freshly built model feeds the loss, and no optimizer holds its parameters.",
    explanation="""
    This happens when a second module or a parameter group is forgotten, or when an optimizer is given the wrong model.

    A model is left alone if it is frozen, loaded, copied, put in evaluation mode or named like a teacher, a judge
    or a backbone, and when the optimizer is named for one part.
    To keep a random network fixed on purpose, say so with `requires_grad_(False)`.
    """,
    example=Example(
        """
  import torch

  encoder, decoder = torch.nn.Linear(2, 2), torch.nn.Linear(2, 1)
- optimizer = torch.optim.SGD(encoder.parameters(), lr=0.1)
+ optimizer = torch.optim.SGD([*encoder.parameters(), *decoder.parameters()], lr=0.1)
  before = decoder.bias.item()
  decoder(encoder(torch.ones(2))).backward()
  optimizer.step()
  assert decoder.bias.item() != before, "never changes"
""",
        "AssertionError: never changes",
    ),
    check=check,
)
