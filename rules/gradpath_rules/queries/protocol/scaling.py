"""The order of a GradScaler's calls."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from gradpath_rules.flow.events import Backward, Clip, GradRead, Optimizer, ScalerUpdate, Step, Unscale
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.escapes import exposes_optimizers
from gradpath_rules.queries.steps import events_after, events_before, feeds, is_periodic
from gradpath_rules.queries.walks import ancestors


class ScaledClip(NamedTuple):
    backward: Backward
    clip: Clip
    step: Step
    late_unscale: Unscale | None
    """A call that comes after the clipping, and would do if it came before."""
    unscales_any: bool
    """Some optimizer's gradients are unscaled before the step."""


class ScaledStep(NamedTuple):
    """A step that bypasses the scaler."""

    backward: Backward
    step: Step


def use_while_scaled(
    graph: FlowGraph, backward: Backward, calls_unscale: Callable[[Unscale], bool]
) -> ScaledClip | ScaledStep | None:
    """Returns what takes the gradients of a scaled loss at face value.

    `calls_unscale` tells a call to `unscale_` from the other ways of allowing for the scale.
    """
    clip: Clip | None = None
    late: Unscale | None = None
    unscaled: list[Optimizer] = []
    for event in events_after(graph, backward):
        if type(event) is Unscale:
            if event.optimizer and event.optimizer.known:
                unscaled.append(event.optimizer)
                if clip and not _clips_only_others(graph, clip, [event.optimizer]):
                    late = event
            elif clip and calls_unscale(event):
                late = event
            else:
                return None
        elif type(event) in (Backward, GradRead) or exposes_optimizers(event):
            return None
        elif type(event) is Clip:
            if clip is None and (not unscaled or _clips_only_others(graph, event, unscaled)):
                clip = event
        elif type(event) is Step:
            if event.scaler:
                return ScaledClip(backward, clip, event, late, bool(unscaled)) if clip else None
            if not unscaled and event.happens_whenever(backward) and feeds(graph, backward, event.optimizer):
                return ScaledStep(backward, event)
    return None


def _clips_only_others(graph: FlowGraph, clip: Clip, optimizers: list[Optimizer]) -> bool:
    """Returns whether what it clips belongs to another optimizer, which may step beside these."""
    holders = [each for each in graph.optimizers if clip.leaves and not clip.leaves.isdisjoint(each.parameters)]
    return bool(holders) and set(holders).isdisjoint(optimizers)


def lacks_update(graph: FlowGraph, step: Step) -> bool:
    """Returns whether the scaler steps the same optimizer again before it is updated."""
    has_trained = False  # Without another backward call, a loop over unknown optimizers only seems to repeat one.
    for event in events_after(graph, step):
        if type(event) is ScalerUpdate or exposes_optimizers(event):
            return False
        has_trained |= type(event) is Backward
        is_repeat = type(event) is Step and event.optimizer is step.optimizer and event.scaler is step.scaler
        if is_repeat and (has_trained or step.optimizer.algorithm):
            return True
    return False


def unscaled_backward(graph: FlowGraph, step: Step) -> Backward | None:
    """The last call before a scaler's step, if no loss until then was scaled."""
    earlier = events_before(graph, step)
    backwards = [each for each in earlier if type(each) is Backward and each.accumulates]
    may_be_scaled = any(each.scaler or not each.root.is_tensor for each in backwards)
    if not backwards or may_be_scaled or any(map(exposes_optimizers, earlier)):
        return None
    last = backwards[-1]
    return last if last.happens_whenever(step) and not _passes_through_scale(last.root) else None


def _passes_through_scale(loss: Node) -> bool:
    return any(node.operation == "scale" for node in ancestors((loss,)))


def repeated_unscale(graph: FlowGraph, unscale: Unscale) -> Unscale | None:
    """A second call for the same optimizer that surely comes before the scaler's update."""
    if not graph.has(ScalerUpdate):
        return None
    for event in events_after(graph, unscale):
        if (type(event) is ScalerUpdate and not is_periodic(graph, event, unscale)) or exposes_optimizers(event):
            return None
        if type(event) is Unscale and event.optimizer is unscale.optimizer:
            return event if event.happens_whenever(unscale) else None
    return None
