import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Safety, Severity
from gradpath_rules.fixes.rewrites import Replace
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.slips import GradientCount, OutputCount
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for slip in graph.all(GradientCount):
        message = (
            f"Backward raises: `{slip.function}` takes {slip.needed} inputs and needs a gradient for each, "
            f"but this returns {slip.returned}"
        )
        yield Finding(slip.span, message, Severity.ERROR, fixes=_fixes(slip, code), calls=slip.moment.calls)
    for short in graph.all(OutputCount):
        message = f"Backward raises: `{short.function}` has {short.needed} outputs, and needs a parameter for each here"
        end = short.span._replace(column=short.span.end_column)
        more = "".join(f", _grad{number}" for number in range(short.taken, short.needed))
        yield Finding(
            short.span,
            message,
            Severity.ERROR,
            fixes=(Fix("Take the others too", Safety.UNSAFE, (Replace(end, more),)),),
            calls=short.moment.calls,
        )


def _fixes(slip: GradientCount, code: Code) -> tuple[Fix, ...]:
    value = getattr(code.statement(slip.span), "value", None)
    last = value.elts[-1] if isinstance(value, ast.Tuple) and value.elts else value
    if last is None:
        return ()
    append = Replace(Span.of(slip.span.path, last).at_end, ", None" * (slip.needed - slip.returned))
    return (Fix("Return None for the other inputs", Safety.UNSAFE, (append,)),)


RULE = Rule(
    code="GP507",
    name="gradient-count",
    summary="A custom Function's `backward` returns or takes too few gradients.",
    explanation="""
    It must return one value for each argument of `apply`: None for those that need no gradient. It must take one
    gradient for each output of `forward`. The fix adds what is missing at the end.
    """,
    example=Example(
        """
  import torch

  class Scale(torch.autograd.Function):
      @staticmethod
      def forward(ctx, x, factor):
          ctx.factor = factor
          return x * factor

      @staticmethod
      def backward(ctx, grad):
-         return grad * ctx.factor
+         return grad * ctx.factor, None

  Scale.apply(torch.ones(1, requires_grad=True), 2.0).backward()
""",
        "RuntimeError: function ScaleBackward returned an incorrect number of gradients",
    ),
    check=check,
)
