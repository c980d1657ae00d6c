import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Safety, Severity
from gradpath_rules.fixes.rewrites import Replace
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.slips import ForwardCalled
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for slip in graph.all(ForwardCalled):
        harm = "Calling an instance raises" if slip.raises else f"Autograd never calls `{slip.function}.backward`"
        yield Finding(
            slip.span,
            f"{harm}: a Function works only through `{slip.function}.apply`",
            Severity.ERROR if slip.raises else Severity.WARNING,
            fixes=_fixes(slip, code),
            calls=slip.moment.calls,
        )


def _fixes(slip: ForwardCalled, code: Code) -> tuple[Fix, ...]:
    call, path = code.expression(slip.span), slip.span.path
    if not isinstance(call, ast.Call):
        return ()
    if isinstance(call.func, ast.Call) and not call.func.args:
        rewrite = Replace(Span.of(path, call.func), f"{code.text(Span.of(path, call.func.func))}.apply")
    elif isinstance(call.func, ast.Attribute) and not slip.raises and len(call.args) > 1:
        head = slip.span.up_to(Span.of(path, call.args[1]))
        rewrite = Replace(head, f"{code.text(Span.of(path, call.func.value))}.apply(")
    else:
        return ()
    return (Fix("Call `apply`", Safety.UNSAFE, (rewrite,)),)


RULE = Rule(
    code="GP508",
    name="forward-called",
    summary="A custom Function is used without `apply`.",
    explanation="""
    `Function.forward(...)` is an ordinary call, so the custom `backward` is never used. Calling an instance raises.
    """,
    example=Example(
        """
  import torch

  class Round(torch.autograd.Function):
      @staticmethod
      def forward(ctx, x):
          return x.round()

      @staticmethod
      def backward(ctx, grad):
          return grad

  x = torch.ones(1, requires_grad=True)
- Round.forward(None, x).backward()
+ Round.apply(x).backward()
  assert x.grad == 1, "no gradient"
""",
        "AssertionError: no gradient",
    ),
    check=check,
)
