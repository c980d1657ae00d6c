import ast
from collections.abc import Iterator
from itertools import takewhile

from gradpath_rules import guesses
from gradpath_rules.diagnostic import Fix, Safety, Severity
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import NewLayerCalled
from gradpath_rules.rewrites import InsertStatement, Replace
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, called_name


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for event in (each for each in throwaway_layers(graph) if not _may_be_cached(each, code)):
        message = f"This `{event.kind}` is never trained: it is built anew, with fresh weights, on every forward pass"
        # A fresh normalisation layer scales by one and shifts by zero, just as its function does.
        # A fresh batch norm also lacks running statistics, and stays in training mode after `eval()`.
        severity = Severity.HINT if "Norm" in event.kind and "Batch" not in event.kind else Severity.WARNING
        yield Finding(event.span, message, severity, fixes=_fixes(event, code))


def throwaway_layers(graph: FlowGraph) -> list[NewLayerCalled]:
    calls = graph.all(NewLayerCalled)
    return [each for each in calls if not (each.is_attached or each.has_chosen_weights or each.is_optimised)]


def _may_be_cached(event: NewLayerCalled, code: Code) -> bool:
    """Returns whether a helper with a decorator builds it, which may keep the result for the next call."""
    holders = (each for place in (event.span, *reversed(event.builders)) for each in code.ancestry(place))
    helpers = takewhile(lambda each: each.name != "forward", (e for e in holders if isinstance(e, ast.FunctionDef)))
    decorators = (ast.unparse(decorator) for each in helpers for decorator in each.decorator_list)
    return not all(map(guesses.FORGETFUL_DECORATOR.search, decorators))


def _fixes(event: NewLayerCalled, code: Code) -> tuple[Fix, ...]:
    ancestry = code.ancestry(event.span)
    method = next((node for node in ancestry if isinstance(node, ast.FunctionDef)), None)
    cls = next((node for node in ancestry if isinstance(node, ast.ClassDef)), None)
    if cls is None or method is None:
        return ()
    constructor = next((node for node in cls.body if getattr(node, "name", "") == "__init__"), None)
    if not isinstance(constructor, ast.FunctionDef) or _variables(ancestry[0]) & _locals(method):
        return ()
    if any(isinstance(node, (ast.For, ast.While, ast.ListComp)) for node in ancestry):
        return ()  # One layer, or one a round?
    attribute = f"self.{_free_name(event, method, cls)}"
    last = Span.of(event.span.path, constructor.body[-1])
    build = InsertStatement(last, f"{attribute} = {ast.unparse(ancestry[0])}", after=True)
    return (Fix(f"Build it in `__init__`, as `{attribute}`", Safety.UNSAFE, (build, Replace(event.span, attribute))),)


def _free_name(event: NewLayerCalled, method: ast.FunctionDef, cls: ast.ClassDef) -> str:
    """`linear`, or `linear2` for the second of several."""
    alike = [node for node in ast.walk(method) if isinstance(node, ast.Call) and called_name(node) == event.kind]
    starts = sorted({event.span.start, *((node.lineno, node.col_offset) for node in alike)})
    number = starts.index(event.span.start) + 1
    name = f"{event.kind.lower()}{number}" if len(starts) > 1 else event.kind.lower()
    taken = {node.attr for node in ast.walk(cls) if isinstance(node, ast.Attribute)}
    while name in taken:
        name += "_layer"
    return name


def _variables(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _locals(method: ast.FunctionDef) -> set[str]:
    stored = {each.id for each in ast.walk(method) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    return (stored | {each.arg for each in ast.walk(method.args) if isinstance(each, ast.arg)}) - {"self"}


RULE = Rule(
    code="GP303",
    name="built-in-forward",
    summary="A layer with weights is built inside `forward`.",
    explanation="""
    Its weights are drawn afresh on every call, and no optimizer holds them. Layers without weights, and layers whose
    weights the code sets or freezes, are left alone, as are those of a decorated helper, which may cache them. A
    normalisation layer, which starts as no more than its function, gets a hint. A batch norm gets a warning, since it
    also loses its running statistics.

    The fix builds it in `__init__`, if its arguments are known there.
    """,
    example=Example(
        """
  import torch
  from torch import nn

  class Head(nn.Module):
      def __init__(self):
          super().__init__()
+         self.linear = nn.Linear(2, 2)

      def forward(self, x):
-         return nn.Linear(2, 2)(x)
+         return self.linear(x)

  head, x = Head(), torch.ones(2)
  assert torch.equal(head(x), head(x)), "new weights"
""",
        "AssertionError: new weights",
    ),
    check=check,
)
