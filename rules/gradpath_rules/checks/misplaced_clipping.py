from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.fixes.placement import is_whole_statement, meeting
from gradpath_rules.fixes.rewrites import MoveStatements
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.clipping import idle_clips
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for clip, step in idle_clips(graph):
        if not is_whole_statement(code, clip.span):
            continue  # Its result is kept, so it measures the norm.
        when = "the step has already used them" if step.time < clip.time else "backward has not computed them yet"
        places = meeting(code, clip, step)
        fix = Fix("Clip before the step", Safety.UNSAFE, (MoveStatements(*places, after=False),)) if places else None
        yield Finding(
            clip.span,
            f"Clipping the gradients here has no effect: {when}",
            related=(Related(step.span, "This steps on gradients that are not clipped"),),
            fixes=[fix],
            calls=clip.moment.calls,
        )


RULE = Rule(
    code="GP405",
    name="misplaced-clipping",
    summary="Gradients are clipped after the step, or before backward.",
    explanation="""
    Clipping works only between `backward()` and `step()`. A call whose result is kept is taken to measure the norm, and
    is left alone.

    The fix moves it in front of the step.
    """,
    example=Example(
        """
  import torch

  w = torch.zeros(1, requires_grad=True)
  optimizer = torch.optim.SGD([w], lr=1.0)
  (100 * w).sum().backward()
- optimizer.step()
  torch.nn.utils.clip_grad_norm_([w], 1.0)
+ optimizer.step()
  assert w >= -1, "not clipped"
""",
        "AssertionError: not clipped",
    ),
    check=check,
)
