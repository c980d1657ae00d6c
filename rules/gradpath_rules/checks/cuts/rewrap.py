import ast
from collections.abc import Iterator

from gradpath_rules.explaining import finding
from gradpath_rules.fixes.unwrapping import removal
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut
from gradpath_rules.queries.causes import Cause, causes_by
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, targets_of


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for cause in causes_by(graph, Cut.REWRAP):
        span, name = cause.cut.span, cause.cut.operation
        if isinstance(call := code.expression(span), ast.Call):
            name = code.quote(Span.of(span.path, call.func))
        effect = "starts a new graph here" if cause.cut.requires_grad else "copies the values without their graph"
        fix = None if _must_stay_parameter(cause, code) else removal(cause, code)
        yield finding(cause, f"`{name}(...)` {effect}", [fix])


def _must_stay_parameter(cause: Cause, code: Code) -> bool:
    """A module refuses a plain tensor in a parameter's place."""
    attributes = {each.attr for each in targets_of(code.statement(cause.cut.span)) if isinstance(each, ast.Attribute)}
    return cause.cut.operation == "Parameter" and not attributes.isdisjoint(("weight", "bias"))


RULE = Rule(
    code="GP203",
    name="rewrap",
    summary="A computed tensor is wrapped in a new one, which has no history.",
    explanation="""
    `nn.Parameter(t)`, `Variable(t)`, `torch.tensor(t)` and `new_tensor(t)` make a new leaf, and any constructor given
    a list of tensors copies their values. With `requires_grad=True` backward runs without complaint, and stops there.

    A new leaf whose own gradient is read or optimised, as in a saliency map, counts as deliberate.

    The fix removes the wrapper, or uses `torch.stack` for a list.
    """,
    example=Example(
        """
  import torch

  G = torch.nn.Parameter(torch.ones(3))
  optimizer = torch.optim.SGD([G], lr=0.1)
- loss = torch.nn.Parameter((G * G).sum())
+ loss = (G * G).sum()
  loss.backward()
  optimizer.step()
  assert G[0] < 1, "never changes"
""",
        "AssertionError: never changes",
    ),
    check=check,
)
