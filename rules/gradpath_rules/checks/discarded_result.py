import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.fixes.rewrites import RenameAttribute, Replace
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.slips import Discard
from gradpath_rules.queries.walks import leaf_of
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, receiver_of


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for slip in graph.all(Discard):
        message = f"The result of `{slip.operation.strip('_')}` is thrown away"
        if slip.subject:
            message += f": it returns a new tensor, and `{code.quote(slip.subject)}` stays as it was"
        related = (Related(slip.source.span, "The unchanged tensor comes from here"),) if slip.source.span.line else ()
        yield Finding(slip.span, message, related=related, fixes=_fixes(slip, code), calls=slip.moment.calls)


def _fixes(slip: Discard, code: Code) -> tuple[Fix, ...]:
    statement = code.statement(slip.span)
    if slip.subject is None or statement is None:
        return ()
    subject, receiver = code.text(slip.subject), receiver_of(code.expression(slip.span))
    start = Span.of(slip.span.path, statement).at_start
    is_trainable = leaf_of(slip.source) is not None
    # Rebinding would leave the optimizer, or the container that a loop walks, with the old tensor.
    is_shared = is_trainable or subject.endswith((".data", ".grad")) or _is_loop_variable(subject, slip.span, code)
    is_direct = receiver is not None and Span.of(slip.span.path, receiver) == slip.subject
    is_legal = not (slip.with_grad and (is_trainable or slip.source.saves_result))
    in_place = []
    if slip.has_in_place_twin and is_direct and is_legal:
        twin = f"{slip.operation}_"
        in_place = [Fix(f"Use `{twin}`, which works in place", Safety.UNSAFE, (RenameAttribute(slip.span, twin),))]
    safety = Safety.MANUAL if is_trainable else Safety.UNSAFE
    assign = Fix(f"Assign the result to `{code.quote(slip.subject)}`", safety, (Replace(start, f"{subject} = "),))
    return (*in_place, assign) if is_shared else (assign, *in_place)


def _is_loop_variable(name: str, span: Span, code: Code) -> bool:
    loops = (node for node in code.ancestry(span) if isinstance(node, ast.For))
    return any(
        isinstance(target, ast.Name) and target.id == name and not _is_read_after(name, loop, span)
        for loop in loops
        for target in ast.walk(loop.target)
    )


def _is_read_after(name: str, loop: ast.For, span: Span) -> bool:
    return any(
        isinstance(node, ast.Name) and node.id == name and node.lineno > span.end_line for node in ast.walk(loop)
    )


RULE = Rule(
    code="GP101",
    name="discarded-result",
    summary="The result of a tensor operation is thrown away.",
    explanation="""
    `div`, `clamp`, `masked_fill`, `to`, `F.relu` and most other operators return a new tensor and leave their input
    alone. As a statement, such a call does nothing.

    The rule needs evidence that the receiver is a tensor, so `model.to(device)` and `seen.add(x)` are left alone. So
    are a cell's last expression, a call that is expected to raise, and calls in tests and benchmarks.

    One fix assigns the result. The other uses the in-place method, where autograd allows it; it comes first for a
    parameter or a loop variable, whose other holders would not see an assignment.
    """,
    example=Example(
        """
  import torch

  features = torch.ones(2, 4, requires_grad=True)
  G = features @ features.T
- G.div(features.numel())
+ G = G.div(features.numel())
  assert G.max() == 0.5, "not normalised"
""",
        "AssertionError: not normalised",
    ),
    check=check,
)
