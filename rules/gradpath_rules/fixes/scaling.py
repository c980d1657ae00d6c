"""Fixes for a GradScaler's calls."""

from __future__ import annotations

from gradpath_rules.diagnostic import Fix, Safety
from gradpath_rules.fixes.placement import (
    insert_after,
    insert_before,
    is_whole_statement,
    meeting,
    optimizer_text,
    receiver_text,
    siblings,
    statement_span,
)
from gradpath_rules.flow.events import Backward, Step, Unscale
from gradpath_rules.queries.protocol.scaling import ScaledClip, ScaledStep
from gradpath_rules.rewrites import DeleteStatement, MoveStatements, Replace, Reshape, Rewrite
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, receiver_of


def unscale_before_clipping(scaled: ScaledClip, code: Code) -> Fix | None:
    clip, step = scaled.clip, scaled.step
    if scaled.late_unscale:
        places = meeting(code, scaled.late_unscale, clip)
        return (
            Fix("Unscale before clipping", Safety.UNSAFE, (MoveStatements(*places, after=False),)) if places else None
        )
    is_once_a_step = clip.moment.rounds == step.moment.rounds and step.happens_whenever(clip)
    if scaled.unscales_any or not is_once_a_step or not siblings(code, clip.span, step.span):
        return None
    call = f"{receiver_text(code, step.span)}.unscale_({optimizer_text(code, step)})"
    return Fix(f"Call `{call}` first", Safety.UNSAFE, (insert_before(code, clip.span, call),))


def step_through_scaler(scaled: ScaledStep, needs_update: bool, code: Code) -> Fix | None:
    scale, step = scaled.backward.root.span, scaled.step.span
    scaler, optimizer = receiver_text(code, scale), receiver_text(code, step)
    if not (scaler and optimizer and siblings(code, scale, step)):
        return None
    rewrites: list[Rewrite] = [Replace(step, f"{scaler}.step({optimizer})")]
    if needs_update:
        rewrites.append(insert_after(code, step, f"{scaler}.update()"))
    return Fix(f"Step through `{scaler}`", Safety.UNSAFE, tuple(rewrites))


def scale_loss(backward: Backward, step: Step, scaler: str, code: Code) -> Fix | None:
    call = code.expression(backward.span)
    loss = receiver_of(call)
    # In `torch.autograd.backward(loss)` or `engine.backward(loss)`, the receiver is not the loss.
    if loss is None or getattr(call, "args", None) or not siblings(code, backward.span, step.span):
        return None
    scale = Reshape.around(Span.of(backward.span.path, loss), f"{scaler}.scale({{0}})")
    return Fix("Scale the loss", Safety.UNSAFE, (scale,))


def remove_second_unscale(first: Unscale, second: Unscale, code: Code) -> Fix | None:
    if second.moment.rounds != first.moment.rounds or not is_whole_statement(code, second.span):
        return None
    return Fix("Remove the second call", Safety.UNSAFE, (DeleteStatement(statement_span(code, second.span)),))
