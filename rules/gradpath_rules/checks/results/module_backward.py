import ast
from collections.abc import Iterator

from gradpath_rules import guesses
from gradpath_rules.diagnostic import Severity
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import ModuleDefinesBackward
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code

_FEWEST_BY_HAND = 3


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for event in graph.all(ModuleDefinesBackward):
        expects_gradient = any(map(guesses.UPSTREAM_GRADIENT.search, event.parameters[1:]))
        method = next((each for each in code.ancestry(event.span) if isinstance(each, ast.FunctionDef)), None)
        gives_gradient = method and any(isinstance(each, ast.Return) and each.value for each in ast.walk(method))
        if not (expects_gradient and gives_gradient) or guesses.DELEGATES_BACKWARD.search(
            code.file_text(event.span.path)
        ):
            continue
        yield Finding(
            event.span,
            f"Autograd never calls `{event.module}.backward`: a custom gradient needs a `torch.autograd.Function`",
            Severity.HINT if _is_one_of_many(event.span.path, code) else Severity.WARNING,
        )


def _is_one_of_many(path: str, code: Code) -> bool:
    """Where every layer has its own `backward`, the model calls them, and autograd is not used."""
    classes = (each for each in code.tree(path).body if isinstance(each, ast.ClassDef))
    layers = (each for each in classes if not any(ast.unparse(base).endswith("Function") for base in each.bases))
    methods = (each for cls in layers for each in cls.body if isinstance(each, ast.FunctionDef))
    return sum(each.name == "backward" for each in methods) >= _FEWEST_BY_HAND


RULE = Rule(
    code="GP103",
    name="module-backward",
    summary="A plain Module defines `backward`, which autograd never calls.",
    explanation="""
    Autograd derives the gradient from the operations in `forward`. To change it, write a `torch.autograd.Function` or
    register a hook; if the method only restates the derivative, delete it. There is no automatic fix.

    The rule applies when the method takes an upstream gradient, such as `grad_output`, returns a value, and the program
    does not call it itself. The `backward` of a normalising flow or of a Lightning module is left alone. It is a
    hint where three or more layers of a file have one, as in a network that backpropagates by hand.
    """,
    example=Example(
        """
  import torch

- class Reverse(torch.nn.Module):
-     def forward(self, x):
+ class Reverse(torch.autograd.Function):
+     @staticmethod
+     def forward(ctx, x):
          return x.clone()

-     def backward(self, grad_output):
+     @staticmethod
+     def backward(ctx, grad_output):
          return -grad_output

  x = torch.ones(1, requires_grad=True)
- Reverse()(x).backward()
+ Reverse.apply(x).backward()
  assert x.grad == -1, "not reversed"
""",
        "AssertionError: not reversed",
    ),
    check=check,
)
