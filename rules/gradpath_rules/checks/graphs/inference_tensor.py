import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety, Severity
from gradpath_rules.fixes.spelling import spell
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.naming import called
from gradpath_rules.queries.protocol.refusals import inference_uses
from gradpath_rules.rewrites import Replace
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for tensor, user, scope in inference_uses(graph):
        yield Finding(
            scope,
            f"`{user.operation}` raises: it must save {called(tensor, 'an input')}, an inference tensor",
            Severity.ERROR,
            (Related(tensor.span, "It is made here"), Related(user.span, "This saves it for backward")),
            [_use_no_grad(scope, code)],
            tensor.moment.calls,
        )


def _use_no_grad(scope: Span, code: Code) -> Fix:
    name, imports = spell(code, scope.path, "torch.no_grad")
    text = f"{name}()" if isinstance(code.expression(scope), ast.Call) else name
    return Fix(f"Use `{name}()`", Safety.UNSAFE, (Replace(scope, text), *imports))


RULE = Rule(
    code="GP509",
    name="inference-tensor",
    summary="A tensor that was made under `inference_mode` is used in training.",
    explanation="""
    Autograd refuses to save such a tensor for backward, even as a constant input or a target. Features that are
    computed once for a later head need `no_grad`, which the fix uses.
    """,
    example=Example(
        """
  import torch

- with torch.inference_mode():
+ with torch.no_grad():
      features = torch.ones(2).exp()
  torch.nn.Linear(2, 1)(features).backward()
""",
        "RuntimeError: Inference tensors cannot be saved for backward",
    ),
    check=check,
)
