import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Safety
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import Resize
from gradpath_rules.rewrites import Replace
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, receiver_of


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for event in graph.all(Resize):
        call, statement = code.expression(event.span), code.statement(event.span)
        data = receiver_of(call)
        if event.through_data and isinstance(data, ast.Attribute) and isinstance(statement, ast.Expr):
            tensor = Span.of(event.span.path, data.value)
            message = f"`{code.quote(tensor)}` is not resized: `.data.{event.method}` resizes only a temporary alias"
            yield Finding(event.span, message, fixes=_fixes(event, tensor, statement, code))


def _fixes(event: Resize, tensor: Span, statement: ast.Expr, code: Code) -> tuple[Fix, ...]:
    """Repairs the idiom `a.data.resize_as_(b).copy_(b)`."""
    path, chain = event.span.path, code.ancestry(event.span)
    method, copy = chain[1], chain[2] if len(chain) > 2 else None
    if not (isinstance(method, ast.Attribute) and method.attr == "copy_" and isinstance(copy, ast.Call) and copy.args):
        return ()
    source = copy.args[0]
    source = source.value if isinstance(source, ast.Attribute) and source.attr == "data" else source
    text = code.text(Span.of(path, source))
    text = text if isinstance(source, (ast.Name, ast.Attribute, ast.Call, ast.Subscript)) else f"({text})"
    start = Span.of(path, statement).through(Span.of(path, copy))
    if start.start != Span.of(path, copy).start:
        return ()
    rewrite = Replace(start, f"{code.text(tensor)} = {text}.detach().clone()")
    return (Fix("Assign a detached copy", Safety.UNSAFE, (rewrite,)),)


RULE = Rule(
    code="GP104",
    name="data-resize",
    summary="`.data.resize_` or `.data.resize_as_` does not resize the tensor.",
    explanation="""
    Each read of `.data` makes a new tensor on the same memory. Resizing that one leaves the original's shape as it
    was, so the old idiom for capturing a value silently captures nothing.

    The fix turns `a.data.resize_as_(b).copy_(b)` into `a = b.detach().clone()`.
    """,
    example=Example(
        """
  import torch

  target = torch.Tensor()
  gram = torch.ones(2, 2)
- target.data.resize_as_(gram).copy_(gram)
+ target = gram.detach().clone()
  assert target.shape == gram.shape, "not captured"
""",
        "AssertionError: not captured",
    ),
    check=check,
)
