import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Safety, Severity
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import FunctionCalled
from gradpath_rules.rewrites import Replace
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for event in graph.all(FunctionCalled):
        if not (event.is_static and event.records_graph) or event.expects_error:
            continue
        harm = (
            "Calling an instance raises"
            if event.through_instance
            else f"Autograd never calls `{event.function}.backward`"
        )
        yield Finding(
            event.span,
            f"{harm}: a Function works only through `{event.function}.apply`",
            Severity.ERROR if event.through_instance else Severity.WARNING,
            fixes=_fixes(event, code),
            calls=event.moment.calls,
        )


def _fixes(event: FunctionCalled, code: Code) -> tuple[Fix, ...]:
    call, path = code.expression(event.span), event.span.path
    if not isinstance(call, ast.Call):
        return ()
    if isinstance(call.func, ast.Call) and not call.func.args:
        rewrite = Replace(Span.of(path, call.func), f"{code.text(Span.of(path, call.func.func))}.apply")
    elif isinstance(call.func, ast.Attribute) and not event.through_instance and len(call.args) > 1:
        head = event.span.up_to(Span.of(path, call.args[1]))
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
