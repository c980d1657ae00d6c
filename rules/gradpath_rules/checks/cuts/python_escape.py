import ast
from collections.abc import Iterator
from dataclasses import replace

from gradpath_rules.diagnostic import Fix
from gradpath_rules.explaining import finding
from gradpath_rules.fixes.spelling import spell
from gradpath_rules.fixes.unwrapping import removal, removal_safety
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut
from gradpath_rules.queries.causes import Cause, causes_by
from gradpath_rules.rewrites import Replace, Reshape
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

_IN_TORCH = frozenset({"exp", "log", "log2", "log10", "log1p", "sqrt", "sin", "cos", "tan", "tanh", "abs", "square"})
_CONVERTING = frozenset(f"numpy.{name}" for name in ("sum", "mean", "array", "asarray", "stack", "concatenate"))
_METHODS = ("item", "tolist", "numpy")


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for cause in causes_by(graph, Cut.TO_PYTHON):
        operation = cause.cut.operation
        written = f".{operation}()" if operation in _METHODS else f"{operation}(...)"
        fix = _torch_twin(cause, code) or removal(cause, code)
        found = finding(cause, f"`{written}` takes the values out of torch, where autograd cannot follow", [fix])
        if _is_refused(cause):
            found = replace(found, message=f"`{written}` raises: numpy cannot take a tensor that requires grad")
        yield found


def _is_refused(cause: Cause) -> bool:
    """Returns whether numpy is handed the graph itself, so that nothing starves because nothing runs."""
    cut = cause.cut
    return cut.operation in _CONVERTING and any(edge.source.requires_grad for edge in cut.edges)


def _torch_twin(cause: Cause, code: Code) -> Fix | None:
    span, call = cause.cut.span, code.expression(cause.cut.span)
    package, _, name = cause.cut.operation.rpartition(".")
    takes_tensors = all(edge.source.requires_grad for edge in cause.cut.edges)
    if not package or not takes_tensors:
        return None
    if not isinstance(call, ast.Call) or len(call.args) != 1 or call.keywords:
        return None
    safety = removal_safety(cause)
    if name in _IN_TORCH:
        twin, imports = spell(code, span.path, f"torch.{name}")
        return Fix(f"Use `{twin}`", safety, (Replace(Span.of(span.path, call.func), twin), *imports))
    if name in ("sum", "mean"):
        stack, imports = spell(code, span.path, "torch.stack")
        is_list = isinstance(call.args[0], (ast.List, ast.ListComp)) or len(cause.cut.edges) > 1
        template = f"{stack}({{0}}).{name}()" if is_list else f"{{0}}.{name}()"
        reduce = Reshape(span, template, (Span.of(span.path, call.args[0]),))
        return Fix(f"Use torch's `{name}`", safety, (reduce, *imports))
    return None


RULE = Rule(
    code="GP206",
    name="python-escape",
    summary="A value leaves torch, as a number or an array, on its way to the loss.",
    explanation="""
    `.item()`, `float()`, `.tolist()`, `.numpy()`, `math.*` and numpy keep a tensor's values and lose its graph. The
    commonest case is one term of a loss: the rest trains, and that term's coefficient has no effect.

    Logging, and numbers that scale or shift a live term, are left alone. A finished loss that a method returns as a
    number gets a hint, if no program shows that it is trained on.

    The fix removes the conversion or calls torch's own function. There is none where other code on the path works on
    the array.
    """,
    example=Example(
        """
  import torch

  w = torch.ones(2, requires_grad=True)
  fit, penalty = w[0].pow(2), w.abs().sum()
- loss = fit + 0.1 * penalty.item()
+ loss = fit + 0.1 * penalty
  loss.backward()
  assert w.grad[1] != 0, "the penalty does nothing"
""",
        "AssertionError: the penalty does nothing",
    ),
    check=check,
)
