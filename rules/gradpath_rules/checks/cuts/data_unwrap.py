import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Safety
from gradpath_rules.explaining import finding
from gradpath_rules.fixes.unwrapping import removal
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut
from gradpath_rules.queries.causes import Cause, causes_by
from gradpath_rules.rewrites import Reshape
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, receiver_of


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for cause in causes_by(graph, Cut.DATA):
        fix = removal(cause, code) or _write_directly(cause, code)
        yield finding(cause, "`.data` takes the values and leaves the graph behind", [fix])


def _write_directly(cause: Cause, code: Code) -> Fix | None:
    """Repairs `buffer.data.copy_(value)`. A parameter would refuse the write."""
    call, path = code.expression(cause.cut.span), cause.cut.span.path
    data = receiver_of(call)
    is_leaf = any(node.leaf for node in cause.path if any(edge.source is cause.cut for edge in node.edges))
    if is_leaf or not (isinstance(data, ast.Attribute) and data.attr == "data"):
        return None
    return Fix("Remove `.data`", Safety.UNSAFE, (Reshape(Span.of(path, data), "{0}", (Span.of(path, data.value),)),))


RULE = Rule(
    code="GP201",
    name="data-unwrap",
    summary="`.data` cuts the path from a trainable to the loss.",
    explanation="""
    `x.data` is `x` without its graph, and so is whatever is put into a tensor through `.data`. The rule speaks only
    when that does harm: backward raises, a trainable gets no gradient at all, or a term of the loss trains nothing.
    A loss function needs no caller for this, if `.data` leaves all its results without a graph. A harmless read gets
    the hint GP202 instead.

    The fix removes `.data`.
    """,
    example=Example(
        """
  import torch

  encoder, head = torch.nn.Linear(4, 3), torch.nn.Linear(3, 1)
  optimizer = torch.optim.SGD([*encoder.parameters(), *head.parameters()], lr=0.1)
  features = encoder(torch.ones(4))
- head(features.data).sum().backward()
+ head(features).sum().backward()
  optimizer.step()
  assert encoder.weight.grad is not None, "no gradient"
""",
        "AssertionError: no gradient",
    ),
    check=check,
)
