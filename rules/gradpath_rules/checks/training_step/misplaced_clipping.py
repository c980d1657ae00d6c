from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.fixes.placement import is_whole_statement, meeting
from gradpath_rules.flow.events import Backward, Clip, Escape, Event, GradRead, Step, ZeroGrad
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.escapes import exposes_optimizers
from gradpath_rules.queries.steps import events_after, events_before
from gradpath_rules.rewrites import MoveStatements
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


class IdleClip(NamedTuple):
    clip: Clip
    step: Step
    """The one of the same round, which it was meant for."""


def idle_clips(graph: FlowGraph) -> Iterator[IdleClip]:
    for clip in graph.all(Clip):
        earlier = [each for each in reversed(events_before(graph, clip)) if _bears_on(each, clip)]
        later = [each for each in events_after(graph, clip) if _bears_on(each, clip)]
        if _lacks_new_gradients(clip, earlier) and _is_never_used(later):
            steps = (each for each in (*earlier, *later) if type(each) is Step)
            if step := next((each for each in steps if each.moment.rounds == clip.moment.rounds), None):
                yield IdleClip(clip, step)


def _lacks_new_gradients(clip: Clip, latest_first: list[Event]) -> bool:
    last = next((each for each in latest_first if each.happens_whenever(clip) or type(each) is Backward), None)
    return last is not None and type(last) not in (Backward, Escape)


def _is_never_used(later: list[Event]) -> bool:
    """Returns whether nothing sees the clipped gradients before backward runs again."""
    following = next((each for each in later if type(each) is not ZeroGrad), None)
    return following is None or type(following) is Backward


def _bears_on(event: Event, clip: Clip) -> bool:
    if type(event) is Step:
        optimizer = event.optimizer
        return clip.leaves is None or not optimizer.known or not clip.leaves.isdisjoint(optimizer.parameters)
    if type(event) is ZeroGrad:
        return clip.leaves is not None and event.leaves is not None and clip.leaves <= event.leaves
    return type(event) in (Backward, GradRead) or exposes_optimizers(event)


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
