from collections.abc import Iterator

from gradpath_rules.diagnostic import Related, Severity
from gradpath_rules.fixes.leaves import make_leaf, original_leaf
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import GivenToOptimizer
from gradpath_rules.flow.nodes import Fact, Flow, Origin
from gradpath_rules.queries.devices import is_already_there
from gradpath_rules.queries.naming import called, sentence
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for event, tensor in ((given, each) for given in graph.all(GivenToOptimizer) for each in given.tensors):
        if tensor.requires_grad is not Fact.MUST or tensor.origin is not Origin.COMPUTED or tensor.leaf:
            continue
        if tensor.edges and all(edge.flow is Flow.OPAQUE for edge in tensor.edges):
            continue  # A call that was not followed again may have returned a leaf.
        fix = make_leaf(tensor, code)
        may_copy = tensor.operation in ("to", "type", "type_as", "cuda")
        effect = "is not a leaf if this conversion copies" if may_copy else "is computed here, so it is not a leaf"
        severity = Severity.WARNING if may_copy else Severity.ERROR
        if may_copy and tensor.edges and is_already_there(tensor.edges[0].source, tensor.span, code):
            severity = Severity.HINT
        yield Finding(
            tensor.span if original_leaf(tensor) else event.span,
            f"{sentence(called(tensor, 'this tensor'))} {effect}, and an optimizer refuses it",
            severity,
            (Related(tensor.span, "It is computed here"), Related(event.span, "It is given to the optimizer here")),
            [fix],
            tensor.moment.calls,
        )


RULE = Rule(
    code="GP304",
    name="non-leaf-optimized",
    summary="An optimizer is given a tensor that is not a leaf.",
    explanation="""
    `torch.randn(n, requires_grad=True) * 0.1` is the result of a product, and the leaf is the nameless tensor before
    it. `.to(device)` does the same whenever it copies, so such code works on the CPU and fails on a GPU. It is a hint
    if the tensor was already put on that device.

    The fix makes the finished value the leaf.
    """,
    example=Example(
        """
  import torch

- image = torch.randn(4, requires_grad=True) * 0.1
+ image = (torch.randn(4) * 0.1).requires_grad_()
  optimizer = torch.optim.SGD([image], lr=0.1)
""",
        "ValueError: can't optimize a non-leaf Tensor",
    ),
    check=check,
)
