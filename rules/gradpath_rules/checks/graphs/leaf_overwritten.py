import ast
from collections.abc import Iterator
from dataclasses import replace

from gradpath_rules.diagnostic import Related, Safety, Severity
from gradpath_rules.fixes.writing import out_of_place, under_no_grad
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.naming import called, sentence
from gradpath_rules.queries.protocol.refusals import leaf_writes, presumed_leaf_writes
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for write, leaf in leaf_writes(graph):
        is_total = write.adds_graph and leaf.layer is None
        yield Finding(
            write.span,
            f"{sentence(called(leaf, 'this'))} is a leaf that requires grad, so changing it in place raises",
            Severity.HINT if leaf.layer is None and _is_caught(write.span, code) else Severity.ERROR,
            (Related(leaf.span, "It is made here"),),
            [out_of_place(write.span, code) if is_total else under_no_grad(write.span, code)],
            write.moment.calls,
        )
    for write, leaf in presumed_leaf_writes(graph):
        fix = under_no_grad(write.span, code)
        yield Finding(
            write.span,
            f"This changes a view of a layer's `{leaf.operation}` in place, which raises if that requires grad",
            related=(Related(leaf.span, "It is taken from the layer here"),),
            fixes=[fix and replace(fix, safety=Safety.MANUAL)],
            calls=write.moment.calls,
        )


def _is_caught(span: Span, code: Code) -> bool:
    """A statement with a `try` of its own for this very error is there to show it."""
    tries = (each for each in code.ancestry(span) if isinstance(each, ast.Try) and each.body == [code.statement(span)])
    return any(getattr(handler.type, "id", "") == "RuntimeError" for each in tries for handler in each.handlers)


RULE = Rule(
    code="GP504",
    name="leaf-overwritten",
    summary="A leaf that requires grad is changed in place while gradients are recorded.",
    explanation="""
    torch refuses this, for a view of the leaf too. For an update or an initialisation, the fix runs the statement under
    `torch.no_grad()`. For a total that other tensors are added to, it makes a new tensor.

    A function or method that only fills a layer which it has built is left alone, since its caller may switch gradients
    off. A constructor or a `forward` is not. In a constructor, the `weight` or `bias` of an unknown layer is taken to
    be a parameter. A write to a plain tensor, alone in a `try` that catches the `RuntimeError`, gets a hint.
    """,
    example=Example(
        """
  import torch

  w = torch.ones(1, requires_grad=True)
  w.sum().backward()
- w -= 0.1 * w.grad
+ with torch.no_grad():
+     w -= 0.1 * w.grad
""",
        "RuntimeError: a leaf Variable that requires grad",
    ),
    check=check,
)
