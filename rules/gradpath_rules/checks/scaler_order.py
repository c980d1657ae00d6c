from collections.abc import Iterator
from math import inf

from gradpath_rules.diagnostic import Fix, Related, Safety, Severity
from gradpath_rules.fixes.placement import (
    is_whole_statement,
    meeting,
    optimizer_text,
    receiver_text,
    siblings,
    statement_span,
)
from gradpath_rules.fixes.rewrites import DeleteStatement, InsertStatement, MoveStatements, Replace, Reshape
from gradpath_rules.flow.events import Backward, Clip, GradRead, ScalerUpdate, Step, Unscale
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.escapes import exposes_optimizers
from gradpath_rules.queries.steps import accumulations, between, feeds, is_periodic
from gradpath_rules.queries.walks import ancestors
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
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
    clip = late = None
    unscaled: set[Node] = set()
    scaled = Related(backward.span, "The gradients are scaled up here")
    for event in between(graph, backward.time, inf, backward.moment.guard):
        if type(event) is Unscale and event.optimizer and event.optimizer.known:
            unscaled.update(event.optimizer.parameters)
            late = event if clip and not (clip.leaves and clip.leaves.isdisjoint(event.optimizer.parameters)) else late
        elif type(event) is Unscale and clip and "unscale_" in code.text(event.span):
            late = event
        elif type(event) in (Unscale, Backward, GradRead) or exposes_optimizers(event):
            return
        elif type(event) is Clip:
            if not unscaled or (event.leaves and event.leaves.isdisjoint(unscaled)):
                clip = clip or event
        elif type(event) is Step and event.scaler:
            if clip:
                message = (
                    "The gradients are clipped while still scaled, so the real limit is thousands of times smaller"
                )
                yield Finding(
                    clip.span,
                    message,
                    related=(scaled,),
                    fixes=_unscale(clip, event, code) if late is None and not unscaled else _reorder(clip, late, code),
                    calls=clip.moment.calls,
                )
            return
        elif (
            type(event) is Step
            and not unscaled
            and event.happens_whenever(backward)
            and feeds(graph, backward, event.optimizer)
        ):
            message = "This steps on gradients that are still scaled up: step through the scaler instead"
            yield Finding(
                event.span,
                message,
                related=(scaled,),
                fixes=_through_scaler(graph, backward, event, code),
                calls=event.moment.calls,
            )
            return


def _reorder(clip: Clip, unscale: Unscale | None, code: Code) -> tuple[Fix, ...]:
    places = meeting(code, unscale, clip) if unscale else None
    return (Fix("Unscale before clipping", Safety.UNSAFE, (MoveStatements(*places, after=False),)),) if places else ()


def _through_scaler(graph: FlowGraph, backward: Backward, step: Step, code: Code) -> tuple[Fix, ...]:
    scaler, optimizer = receiver_text(code, backward.root.span), receiver_text(code, step.span)
    if not (scaler and optimizer and siblings(code, backward.root.span, step.span)):
        return ()
    update = (
        []
        if graph.all(ScalerUpdate)
        else [InsertStatement(statement_span(code, step.span), f"{scaler}.update()", True)]
    )
    return (
        Fix(f"Step through `{scaler}`", Safety.UNSAFE, (Replace(step.span, f"{scaler}.step({optimizer})"), *update)),
    )


def _unscale(clip: Clip, step: Step, code: Code) -> tuple[Fix, ...]:
    call = f"{receiver_text(code, step.span)}.unscale_({optimizer_text(code, step)})"
    insert = InsertStatement(statement_span(code, clip.span), call, after=False)
    is_once = clip.moment.rounds == step.moment.rounds and step.happens_whenever(clip)
    return (
        (Fix(f"Call `{call}` first", Safety.UNSAFE, (insert,)),)
        if is_once and siblings(code, clip.span, step.span)
        else ()
    )


def _never_updated(graph: FlowGraph, step: Step, code: Code) -> Iterator[Finding]:
    for event in between(graph, step.time, inf, step.moment.guard):
        if type(event) is ScalerUpdate or exposes_optimizers(event):
            return
        if type(event) is Step and event.optimizer is step.optimizer and event.scaler is step.scaler:
            call = f"{receiver_text(code, step.span)}.update()"
            is_last = not any(
                each.moment.rounds == step.moment.rounds and each.time > step.time for each in graph.all(Step)
            )
            fix = Fix(f"Call `{call}`", Safety.UNSAFE, (InsertStatement(statement_span(code, step.span), call, True),))
            message = f"The next step raises: `{call}` is never called"
            yield Finding(step.span, message, Severity.ERROR, fixes=(fix,) if is_last else (), calls=step.moment.calls)
            return


def _never_scaled(graph: FlowGraph, step: Step, code: Code) -> Iterator[Finding]:
    earlier = between(graph, 0, step.time, step.moment.guard)
    backwards = [each for each in earlier if type(each) is Backward and each.accumulates]
    if (
        not backwards
        or any(each.scaler or not each.root.is_tensor for each in backwards)
        or any(map(exposes_optimizers, earlier))
    ):
        return
    backward, call = backwards[-1], code.expression(backwards[-1].span)
    loss = getattr(getattr(call, "func", None), "value", None)
    if loss and backward.happens_whenever(step) and not _is_scaled(backward.root):
        span, scaler = Span.of(backward.span.path, loss), receiver_text(code, step.span)
        fix = Fix("Scale the loss", Safety.UNSAFE, (Reshape.around(span, f"{scaler}.scale({{0}})"),))
        yield Finding(
            backward.span,
            f"The loss is not scaled, so `{scaler}.step` raises if the scaler is enabled",
            related=(Related(step.span, "This expects scaled gradients"),),
            fixes=(fix,) if siblings(code, backward.span, step.span) else (),
            calls=backward.moment.calls,
        )


def _is_scaled(loss: Node) -> bool:
    return any(node.operation == "scale" for node in ancestors((loss,)))


def _unscaled_twice(graph: FlowGraph, unscale: Unscale, code: Code) -> Iterator[Finding]:
    for event in between(graph, unscale.time, inf, unscale.moment.guard):
        if (type(event) is ScalerUpdate and not is_periodic(graph, event, unscale)) or exposes_optimizers(event):
            return
        if type(event) is Unscale and event.optimizer is unscale.optimizer and graph.all(ScalerUpdate):
            if event.happens_whenever(unscale):
                message = "`unscale_` raises when it is called twice for one step: call it only when about to step"
                fix = Fix("Remove the second call", Safety.UNSAFE, (DeleteStatement(statement_span(code, event.span)),))
                is_spare = event.moment.rounds == unscale.moment.rounds and is_whole_statement(code, event.span)
                yield Finding(
                    event.span, message, Severity.ERROR, fixes=(fix,) if is_spare else (), calls=event.moment.calls
                )
            return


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
