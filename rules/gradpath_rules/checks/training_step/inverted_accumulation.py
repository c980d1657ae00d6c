import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.flow.events import Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.naming import optimizer_name, sentence
from gradpath_rules.queries.protocol.accumulation import Batch, conditional_steps
from gradpath_rules.queries.steps import is_periodic, surely_clears
from gradpath_rules.rewrites import Reshape
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for batch in graph.ask(conditional_steps):
        backward, step, _ = batch
        if not is_periodic(graph, step, backward):
            continue
        path = step.span.path
        branch = next(
            (each for each in code.ancestry(step.span) if isinstance(each, ast.If) and _remainder(each)), None
        )
        if branch is None or not (remainder := _remainder(branch)) or not _accumulates(batch, branch, code):
            continue
        test = Span.of(path, branch.test)
        compare = Reshape(test, "{0} == 0", (Span.of(path, remainder),))
        yield Finding(
            test,
            f"{sentence(optimizer_name(step.optimizer))} steps on all but one batch of each group: "
            "this holds whenever the remainder is not zero",
            related=(Related(backward.span, "The gradients are accumulated here"), Related(step.span, "The step")),
            fixes=[Fix("Step when the remainder is zero", Safety.UNSAFE, (compare,))],
            calls=step.moment.calls,
        )


def _remainder(branch: ast.If) -> ast.BinOp | None:
    """`i % n` of a test that holds when that is not zero. With an `n` of 2, either way round steps as often."""
    test = branch.test
    if isinstance(test, ast.Compare) and len(test.ops) == 1 and isinstance(test.ops[0], (ast.NotEq, ast.Gt)):
        test = test.left if getattr(test.comparators[0], "value", None) == 0 else test
    is_remainder = isinstance(test, ast.BinOp) and isinstance(test.op, ast.Mod)
    return test if isinstance(test, ast.BinOp) and is_remainder and getattr(test.right, "value", None) != 2 else None


def _accumulates(batch: Batch, branch: ast.If, code: Code) -> bool:
    """Returns whether this branch alone steps and clears, and on no condition besides its own."""
    backward, step, events = batch
    body = Span.of(step.span.path, branch.body[0]).through(Span.of(step.span.path, branch.body[-1]))
    steps = [each for each in events if type(each) is Step]
    clears = [each for each in events if surely_clears(each, step.optimizer)]
    if not clears or not all(body.contains(each.span) for each in (*steps, *clears)) or body.contains(backward.span):
        return False
    outer = (each for each in code.ancestry(Span.of(body.path, branch))[1:] if isinstance(each, ast.If))
    return all(Span.of(body.path, each).contains(backward.span) for each in outer)


RULE = Rule(
    code="GP408",
    name="inverted-accumulation",
    summary="The test for the end of a group of batches is the wrong way round.",
    explanation="""
    `if i % n:` holds for every batch except the nth. A step under it accumulates next to nothing, and with an `n` of 1
    it never happens. The rule is silent if another branch steps or clears too, and for a step after the loop that takes
    the batches left over.

    The fix adds `== 0`.
    """,
    example=Example(
        """
  import torch

  w = torch.zeros(1, requires_grad=True)
  optimizer = torch.optim.SGD([w], lr=1.0)
  steps = 0
  for i in range(8):
      w.sum().backward()
-     if (i + 1) % 4:
+     if (i + 1) % 4 == 0:
          optimizer.step()
          optimizer.zero_grad()
          steps += 1
  assert steps == 2, "steps too often"
""",
        "AssertionError: steps too often",
    ),
    check=check,
)
