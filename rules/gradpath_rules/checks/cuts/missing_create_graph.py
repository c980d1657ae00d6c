import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Safety
from gradpath_rules.explaining import finding
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut
from gradpath_rules.queries.causes import causes_by
from gradpath_rules.queries.protocol.rebinding import rebound_leaf
from gradpath_rules.rewrites import SetKeyword
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code

_SAFE_POSITIONALS = 3
"""`outputs`, `inputs` and `grad_outputs`. The flags come after them."""


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for cause in causes_by(graph, Cut.FIRST_ORDER):
        if any(map(rebound_leaf, cause.path)):
            continue
        span = cause.cut.cause or cause.cut.span
        call = code.expression(span)
        fixes = []
        if isinstance(call, ast.Call) and len(call.args) <= _SAFE_POSITIONALS:
            fixes.append(Fix("Pass `create_graph=True`", Safety.UNSAFE, (SetKeyword(span, "create_graph", "True"),)))
        yield finding(cause, "a gradient computed without `create_graph=True` is a constant", fixes, span)


RULE = Rule(
    code="GP211",
    name="missing-create-graph",
    summary="A loss is built on a gradient that has no graph.",
    explanation="""
    A gradient penalty, or the residual of a differential equation, is differentiated again. That needs
    `create_graph=True`; `retain_graph=True` is not enough. A gradient that is only a direction, as in an adversarial
    step, is left alone.
    """,
    example=Example(
        """
  import torch

  critic = torch.nn.Linear(2, 1)
  x = torch.ones(2, requires_grad=True)
- (slope,) = torch.autograd.grad(critic(x), x)
+ (slope,) = torch.autograd.grad(critic(x), x, create_graph=True)
  (slope.norm() - 1).pow(2).backward()
""",
        "RuntimeError: element 0 of tensors does not require grad",
    ),
    check=check,
)
