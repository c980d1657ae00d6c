from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety, Severity
from gradpath_rules.fixes.placement import insert_after, receiver_text
from gradpath_rules.fixes.scaling import remove_second_unscale, scale_loss, step_through_scaler, unscale_before_clipping
from gradpath_rules.flow.events import Backward, ScalerUpdate, Step, Unscale
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.protocol.scaling import (
    ScaledClip,
    ScaledStep,
    lacks_update,
    repeated_unscale,
    unscaled_backward,
    use_while_scaled,
)
from gradpath_rules.queries.steps import accumulations, is_last_of_round
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for backward in accumulations(graph):
        if backward.scaler:
            yield from _used_while_scaled(graph, backward, code)
    for step in graph.all(Step):
        if step.scaler and graph.complete:
            yield from _never_updated(graph, step, code)
            yield from _never_scaled(graph, step, code)
    for unscale in graph.all(Unscale):
        if unscale.scaler and unscale.optimizer:
            yield from _unscaled_twice(graph, unscale, code)


def _used_while_scaled(graph: FlowGraph, backward: Backward, code: Code) -> Iterator[Finding]:
    use = use_while_scaled(graph, backward, lambda unscale: "unscale_" in code.text(unscale.span))
    related = (Related(backward.span, "The gradients are scaled up here"),)
    if isinstance(use, ScaledClip):
        message = "The gradients are clipped while still scaled, so the real limit is thousands of times smaller"
        fix = unscale_before_clipping(use, code)
        yield Finding(use.clip.span, message, related=related, fixes=[fix], calls=use.clip.moment.calls)
    elif isinstance(use, ScaledStep) and "step" in code.text(use.step.span):  # A framework's loop has its own scaler.
        message = "This steps on gradients that are still scaled up: step through the scaler instead"
        fix = step_through_scaler(use, needs_update=not graph.has(ScalerUpdate), code=code)
        yield Finding(use.step.span, message, related=related, fixes=[fix], calls=use.step.moment.calls)


def _never_updated(graph: FlowGraph, step: Step, code: Code) -> Iterator[Finding]:
    if lacks_update(graph, step):
        call = f"{receiver_text(code, step.span)}.update()"
        fix = Fix(f"Call `{call}`", Safety.UNSAFE, (insert_after(code, step.span, call),))
        yield Finding(
            step.span,
            f"The next step raises: `{call}` is never called",
            Severity.ERROR,
            fixes=[fix] if is_last_of_round(graph, step) else [],
            calls=step.moment.calls,
        )


def _never_scaled(graph: FlowGraph, step: Step, code: Code) -> Iterator[Finding]:
    backward = unscaled_backward(graph, step)
    if backward and (scaler := receiver_text(code, step.span)):
        yield Finding(
            backward.span,
            f"The loss is not scaled, so `{scaler}.step` raises if the scaler is enabled",
            related=(Related(step.span, "This expects scaled gradients"),),
            fixes=[scale_loss(backward, step, scaler, code)],
            calls=backward.moment.calls,
        )


def _unscaled_twice(graph: FlowGraph, first: Unscale, code: Code) -> Iterator[Finding]:
    if second := repeated_unscale(graph, first):
        message = "`unscale_` raises when it is called twice for one step: call it only when about to step"
        fix = remove_second_unscale(first, second, code)
        yield Finding(second.span, message, Severity.ERROR, fixes=[fix], calls=second.moment.calls)


RULE = Rule(
    code="GP406",
    name="scaler-order",
    summary="A GradScaler's calls are missing or out of order.",
    explanation="""
    The order is `scale(loss).backward()`, `unscale_(optimizer)` if you clip, `step(optimizer)`, `update()`. The rule
    reports a loss that is not scaled, clipping before `unscale_`, two `unscale_` calls for one step, a plain
    `optimizer.step()` on scaled gradients, and a missing `update()`.
    """,
    example=Example(
        """
  import torch

  w = torch.zeros(1, requires_grad=True)
  optimizer = torch.optim.SGD([w], lr=1.0)
  scaler = torch.amp.GradScaler("cpu")
  scaler.scale(w.sum()).backward()
+ scaler.unscale_(optimizer)
  torch.nn.utils.clip_grad_norm_([w], 1.0)
  scaler.step(optimizer)
  scaler.update()
  assert w < -0.9, "barely moves"
""",
        "AssertionError: barely moves",
    ),
    check=check,
)
