import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix
from gradpath_rules.explaining import finding
from gradpath_rules.fixes.unwrapping import removal, removal_safety
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut
from gradpath_rules.queries.causes import Cause, causes_by
from gradpath_rules.rewrites import DeleteStatement
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for cause in causes_by(graph, Cut.DETACH):
        if cause.cut.operation == "None":
            yield finding(cause, "`backward` returns None for this input")
            continue
        yield finding(cause, "`detach()` cuts the path here", [_deletion(cause, code) or removal(cause, code)])


def _deletion(cause: Cause, code: Code) -> Fix | None:
    """Repairs `x = x.detach()`, where removing the call would leave `x = x`."""
    span = cause.outermost.span
    statement = code.statement(span)
    if not isinstance(statement, ast.Assign):
        return None
    name = ast.unparse(statement.targets[0])
    if ast.unparse(statement) != f"{name} = {name}.detach()":
        return None
    return Fix("Remove `.detach()`", removal_safety(cause), (DeleteStatement(Span.of(span.path, statement)),))


RULE = Rule(
    code="GP207",
    name="detach-on-path",
    summary="`detach()` cuts a path that training depends on.",
    explanation="""
    `detach()` is usually deliberate, so it takes strong evidence: backward raises, a whole term of the loss trains
    nothing that is stepped, or everything in an optimizer, a parameter group or an explicit unfreeze is starved. One
    starved layer of an optimizer is enough if it still has its random weights: it was never loaded or copied into.
    Targets, baselines and straight-through estimators are left alone, and so is `f(a.detach(), b)` beside
    `f(a, b.detach())`.

    A custom Function that returns None for an input cuts it in the same way, unless that is a layer and its `backward`
    backpropagates by itself.

    The fix removes the call. It is manual when several such cuts could be the wrong one.
    """,
    example=Example(
        """
  import torch

  generator, critic = torch.nn.Linear(2, 2), torch.nn.Linear(2, 1).eval()
  optimizer = torch.optim.SGD(generator.parameters(), lr=0.1)
  fake = generator(torch.ones(2))
- critic(fake.detach()).sum().backward()
+ critic(fake).sum().backward()
  optimizer.step()
  assert generator.weight.grad is not None, "no gradient"
""",
        "AssertionError: no gradient",
    ),
    check=check,
)
