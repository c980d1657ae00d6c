from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.fixes.rewrites import Reshape
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.slips import Exhausted
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for slip in graph.all(Exhausted):
        yield Finding(
            slip.made_at,
            f"`{code.quote(slip.made_at)}` can be walked only once, and is empty when it is used again",
            related=(Related(slip.used_at, "This uses it up"), Related(slip.span, "This finds it empty")),
            fixes=(Fix("Keep them in a list", Safety.UNSAFE, (Reshape.around(slip.made_at, "list({0})"),)),),
            calls=slip.moment.calls,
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
