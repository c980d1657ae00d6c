from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.intent import are_loose
from gradpath_rules.queries.naming import called, sentence
from gradpath_rules.queries.protocol.empty_grads import state_dict_reads, wanted_constants
from gradpath_rules.rewrites import Reshape, SetKeyword
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for read, state_dict in state_dict_reads(graph):
        keep = Fix("Pass `keep_vars=True`", Safety.UNSAFE, (SetKeyword(state_dict.span, "keep_vars", "True"),))
        message = "This is always None: the tensors of `state_dict()` are detached, unlike `named_parameters()`"
        yield Finding(read.span, message, fixes=[keep], calls=read.moment.calls)
    for tensor, needed_at in wanted_constants(graph):
        fix = Fix("Make it require grad", Safety.UNSAFE, (Reshape.around(tensor.span, "{0}.requires_grad_()"),))
        yield Finding(
            tensor.span,
            f"{sentence(called(tensor, 'this tensor'))} gets no gradient from this loss: it does not require grad",
            related=(Related(needed_at, "Its gradient is needed here"),),
            fixes=[fix] if code.expression(tensor.span) else [],
            calls=tensor.moment.calls,
            is_about_loose_tensors=are_loose(graph, [tensor]),
        )


RULE = Rule(
    code="GP212",
    name="never-requires-grad",
    summary="A tensor is optimised, or its `.grad` is read, but it does not require grad.",
    explanation="""
    An optimizer accepts such a tensor and skips it at every step, and its `.grad` stays None. `detach()` and `.data`
    give such tensors too, so an attack that detaches its input must switch the flag on again in each round.

    The fix calls `requires_grad_()` where the tensor is made.
    """,
    example=Example(
        """
  import torch

  model = torch.nn.Linear(2, 1)
- image = torch.ones(2)
+ image = torch.ones(2).requires_grad_()
  model(image).backward()
  print(image.grad.abs())
""",
        "AttributeError: 'NoneType' object",
    ),
    check=check,
)
