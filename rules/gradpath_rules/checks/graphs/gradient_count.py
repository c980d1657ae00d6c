import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Safety, Severity
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import FunctionSignature
from gradpath_rules.rewrites import Replace
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for event in graph.all(FunctionSignature):
        for span, returned in event.gradients_returned:
            if returned < event.inputs:
                message = (
                    f"Backward raises: `{event.function}` takes {event.inputs} inputs and needs a gradient for each, "
                    f"but this returns {returned}"
                )
                fixes = _return_more(span, event.inputs - returned, code)
                yield Finding(span, message, Severity.ERROR, fixes=fixes, calls=event.moment.calls)
        if event.outputs > event.gradients_taken > 0:
            message = (
                f"Backward raises: `{event.function}` has {event.outputs} outputs, and needs a parameter for each here"
            )
            more = "".join(f", _grad{number}" for number in range(event.gradients_taken, event.outputs))
            fix = Fix(
                "Take the others too",
                Safety.UNSAFE,
                (Replace(event.span._replace(column=event.span.end_column), more),),
            )
            yield Finding(event.span, message, Severity.ERROR, fixes=(fix,), calls=event.moment.calls)


def _return_more(statement: Span, count: int, code: Code) -> tuple[Fix, ...]:
    value = getattr(code.statement(statement), "value", None)
    last = value.elts[-1] if isinstance(value, ast.Tuple) and value.elts else value
    if last is None:
        return ()
    append = Replace(Span.of(statement.path, last).at_end, ", None" * count)
    return (Fix("Return None for the other inputs", Safety.UNSAFE, (append,)),)


RULE = Rule(
    code="GP507",
    name="gradient-count",
    summary="A custom Function's `backward` returns or takes too few gradients.",
    explanation="""
    It must return one value for each argument of `apply`: None for those that need no gradient. It must take one
    gradient for each output of `forward`. One that only raises, or that gives nothing for results that are marked
    non-differentiable, is left alone. The fix adds what is missing at the end.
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
