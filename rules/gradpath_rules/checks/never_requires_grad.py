from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.fixes.rewrites import Reshape, SetKeyword
from gradpath_rules.flow.events import Escape, GradRead, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Node, Origin
from gradpath_rules.queries.naming import called, sentence
from gradpath_rules.queries.rebinding import rebound_leaf
from gradpath_rules.queries.steps import accumulations
from gradpath_rules.queries.walks import ancestors, state_dict_of
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    tested = {read.tensor for read in graph.all(GradRead) if read.is_tested}
    for read in graph.all(GradRead):
        if read.tensor not in tested and (source := state_dict_of(read.tensor)):
            keep = Fix("Pass `keep_vars=True`", Safety.UNSAFE, (SetKeyword(source.span, "keep_vars", "True"),))
            message = "This is always None: the tensors of `state_dict()` are detached, unlike `named_parameters()`"
            yield Finding(read.span, message, fixes=(keep,), calls=read.moment.calls)
    if not graph.complete or not (wanted := _wanted(graph, tested)):
        return
    used = ancestors(backward.root for backward in accumulations(graph))
    escaped = {node for event in graph.all(Escape) for node in event.nodes}
    for tensor, need in wanted.items():
        if (
            tensor in used
            and not tensor.leaf
            and tensor not in escaped
            and tensor.cut is not Cut.NO_GRAD
            and not rebound_leaf(tensor)
        ):
            span, name = tensor.span, called(tensor, "this tensor")
            fix = Fix("Make it require grad", Safety.UNSAFE, (Reshape.around(span, "{0}.requires_grad_()"),))
            yield Finding(
                span,
                f"{sentence(name)} gets no gradient from this loss: it does not require grad",
                related=(Related(need, "Its gradient is needed here"),),
                fixes=(fix,) if code.expression(span) else (),
                calls=tensor.moment.calls,
            )


def _wanted(graph: FlowGraph, tested: set[Node]) -> dict[Node, Span]:
    """The tensors without a graph whose gradient is stepped on or read. A module's own may be fixed on purpose."""
    wanted = {
        tensor: step.span
        for step in graph.all(Step)
        if step.optimizer.known
        for tensor in step.optimizer.constants
        if tensor.layer is None or not step.optimizer.parameters
    }
    reads = graph.all(GradRead)
    for tensor, span in ((read.tensor, read.span) for read in reads if read.tensor not in tested):
        if (
            tensor.is_tensor
            and tensor.origin is Origin.COMPUTED
            and not (tensor.requires_grad or tensor.leaf or tensor.layer)
        ):
            wanted[tensor] = span
    return wanted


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
