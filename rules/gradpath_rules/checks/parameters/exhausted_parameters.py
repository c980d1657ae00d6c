from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import ParametersWalked
from gradpath_rules.rewrites import Reshape
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for event in graph.all(ParametersWalked):
        if event.walked_before is None:
            continue
        yield Finding(
            event.made_at,
            f"`{code.quote(event.made_at)}` can be walked only once, and is empty when it is used again",
            related=(Related(event.walked_before, "This uses it up"), Related(event.span, "This finds it empty")),
            fixes=(Fix("Keep them in a list", Safety.UNSAFE, (Reshape.around(event.made_at, "list({0})"),)),),
            calls=event.moment.calls,
        )


RULE = Rule(
    code="GP307",
    name="exhausted-parameters",
    summary="The iterator from `parameters()` is used twice.",
    explanation="""
    The first loop, or the optimizer, uses it up. Whatever comes next sees no parameters: clipping clips nothing, and a
    parameter group trains nothing.

    The fix makes it a list.
    """,
    example=Example(
        """
  import torch

  model = torch.nn.Linear(2, 1)
- parameters = model.parameters()
+ parameters = list(model.parameters())
  print(sum(p.numel() for p in parameters))
  optimizer = torch.optim.SGD(parameters, lr=0.1)
""",
        "ValueError: optimizer got an empty parameter list",
    ),
    check=check,
)
