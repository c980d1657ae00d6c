import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety, Severity
from gradpath_rules.fixes.leaves import restart_graph
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Node
from gradpath_rules.queries.protocol.rebinding import harmful_rebindings
from gradpath_rules.rewrites import Replace
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for leaf, result, needed_at in harmful_rebindings(graph):
        made = Related(leaf.span, f"`{result.name}` is made a leaf here")
        yield Finding(
            result.span,
            f"`{result.name}` is no longer a leaf, so its `.grad` stays None: this update makes a new tensor",
            Severity.ERROR,
            (made, Related(needed_at, "Its gradient is needed here")),
            _fixes(result, code),
            result.moment.calls,
        )


def _fixes(tensor: Node, code: Code) -> tuple[Fix, ...]:
    span, statement, update = tensor.span, code.statement(tensor.span), code.expression(tensor.span)
    if tensor.cut is Cut.NO_GRAD and isinstance(statement, ast.Assign) and isinstance(update, ast.BinOp):
        sign = "-" if isinstance(update.op, ast.Sub) else "+"
        text = f"{code.text(Span.of(span.path, update.left))} {sign}= {code.text(Span.of(span.path, update.right))}"
        return (Fix("Update it in place", Safety.UNSAFE, (Replace(Span.of(span.path, statement), text),)),)
    return (restart_graph(span),)


RULE = Rule(
    code="GP106",
    name="leaf-rebound",
    summary="A hand-written update replaces a leaf with a tensor that is not one.",
    explanation="""
    `w = w - rate * w.grad` binds `w` to a new tensor. That one has no `.grad`, and under `no_grad` it has no graph
    either, so the next step fails.

    Under `no_grad` the fix updates in place. Elsewhere it makes the result a leaf again.
    """,
    example=Example(
        """
  import torch

  w = torch.zeros(1, requires_grad=True)
  for _ in range(5):
      (w - 3).pow(2).backward()
      with torch.no_grad():
-         w = w - 0.1 * w.grad
+         w -= 0.1 * w.grad
      w.grad.zero_()
""",
        "AttributeError: 'NoneType' object",
    ),
    check=check,
)
