from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix
from gradpath_rules.explaining import finding
from gradpath_rules.fixes.placement import statement_span
from gradpath_rules.fixes.unwrapping import removal, removal_safety
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut
from gradpath_rules.queries.causes import Cause, causes_by
from gradpath_rules.rewrites import DeleteStatement
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for cause in causes_by(graph, Cut.FORCED_FLAG):
        reason = "setting `requires_grad` starts a new graph, and does not restore the one that was cut"
        yield finding(cause, reason, [_fix(cause, code)])


def _fix(cause: Cause, code: Code) -> Fix | None:
    span = cause.outermost.span
    if statement_span(code, span) != span:
        return removal(cause, code)
    safety = removal_safety(cause)
    return Fix("Remove the statement that hides the cut", safety, (DeleteStatement(span),))


RULE = Rule(
    code="GP204",
    name="forced-requires-grad",
    summary="`requires_grad` is switched on for a value whose graph was already cut.",
    explanation="""
    This silences "element 0 of tensors does not require grad", and trains nothing. The cut itself is reported too.

    The fix removes the flag. It is manual unless the cut can be repaired along with it.
    """,
    example=Example(
        """
  import torch

  model = torch.nn.Linear(2, 1)
  optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
- loss = model(torch.ones(2)).detach().pow(2)
- loss.requires_grad = True
+ loss = model(torch.ones(2)).pow(2)
  loss.backward()
  optimizer.step()
  assert model.weight.grad is not None, "no gradient"
""",
        "AssertionError: no gradient",
    ),
    check=check,
)
