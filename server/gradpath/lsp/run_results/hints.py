"""A run's gradients at each place in the source, as plain data that does not keep the run's graph alive."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from gradpath.present.hovers.phrases import Phrases, listed, literal, shortened
from gradpath.runtime import LayerResult, RunResult, State, TensorResult
from gradpath_rules.queries.gradient_states import PRECEDENCE, Gradient, combined
from gradpath_rules.queries.walks import leaf_of
from gradpath_rules.span import Span

_MOST_SENTENCES = 8
_OUTCOMES = {
    State.GRADIENT: "got a gradient",
    State.ZERO: "got only zeros",
    State.NONFINITE: "got a gradient that is NaN or infinite",
    State.CUT: "got no gradient",
    State.FROZEN: "got no gradient",
    State.UNUSED: "got no gradient, as no loss depended on it",
    State.NOT_REACHED: "was not reached by a backward call before the run ended",
    State.CONSTANT: "was a constant",
}
_CAUSES = {State.ZERO: "zeroed by", State.CUT: "cut by", State.FROZEN: "frozen by", State.NONFINITE: "it began at"}


class TensorGroup(NamedTuple):
    """Tensors with the same fate."""

    names: tuple[str, ...]
    gradient: Gradient
    can_learn: bool
    """They are parameters or other leaves, and not values on the way."""
    since: int | None
    optimizer: str | None
    has_moved: bool | None
    is_left_out: bool
    """They are parameters that no optimizer holds, in a run that has one."""
    until: int | None = None
    """The step of a NaN, if their gradient was last read before it."""


class GradientHint(NamedTuple):
    span: Span
    """A name where it is assigned, or a layer's constructor call."""
    name: str
    groups: tuple[TensorGroup, ...]
    facts: str

    def describe(self, phrases: Phrases) -> str:
        """The text, as Markdown that also reads as plain text."""
        sentences = [_sentence(group, phrases) for group in self.groups]
        first, *others = shortened(sentences, _MOST_SENTENCES, "groups of parameters")
        return "\n\n".join([f"In the last run, {first}", *others, self.facts])


def gradient_hints(result: RunResult) -> Iterator[GradientHint]:
    has_optimizer = any(each.optimizer for each in result.parameters)
    until = result.untraced_nonfinite_step
    tensors: dict[Span, list[TensorResult]] = {}
    for tensor in result.tensors:
        if tensor.is_assigned:
            tensors.setdefault(tensor.span, []).append(tensor)
    for span, held in tensors.items():
        grad_fn = literal(held[-1].grad_fn) if held[-1].grad_fn else "none"
        shape = literal(f"[{', '.join(map(str, held[-1].shape))}]")
        facts = f"shape {shape} · {_storage(held)} · {literal('grad_fn')} {grad_fn}"
        groups = (each if each.can_learn else each._replace(until=until) for each in _groups(held, has_optimizer))
        yield GradientHint(span, held[-1].name, tuple(groups), facts)

    layers: dict[Span, list[LayerResult]] = {}
    for layer in result.layers:
        layers.setdefault(layer.span, []).append(layer)
    for span, made in layers.items():
        # One call may make a whole model, whose parameters are then listed at every level.
        held = list({tensor.node: tensor for layer in made for tensor in layer.parameters}.values())
        size = sum(math.prod(tensor.shape) for tensor in held)
        facts = f"{literal(made[0].kind)} · {size:,} weights · {_storage(held)}"
        yield GradientHint(span, made[0].name, _groups(held, has_optimizer), facts)


def _groups(tensors: list[TensorResult], has_optimizer: bool) -> tuple[TensorGroup, ...]:
    """Those that do not learn come first, and the frozen ones last."""
    alike: dict[object, list[TensorResult]] = {}
    for each in tensors:
        alike.setdefault((each.state, each.cause, each.since, each.optimizer, each.has_moved), []).append(each)

    def rank(group: list[TensorResult]) -> tuple[bool, bool, int]:
        state = group[0].state
        return state is State.FROZEN, state is State.GRADIENT and bool(group[0].has_moved), PRECEDENCE.index(state)

    return tuple(_group(each, has_optimizer) for each in sorted(alike.values(), key=rank))


def _group(tensors: list[TensorResult], has_optimizer: bool) -> TensorGroup:
    first = tensors[0]
    names, gradient = tuple(each.name for each in tensors), combined([each.gradient for each in tensors])
    can_learn = first.is_parameter or leaf_of(first.node) is not None
    is_left_out = has_optimizer and first.is_parameter and first.optimizer is None
    return TensorGroup(names, gradient, can_learn, first.since, first.optimizer, first.has_moved, is_left_out)


def _storage(tensors: list[TensorResult]) -> str:
    return f"{listed([literal(each.dtype) for each in tensors])} on {listed([literal(t.device) for t in tensors])}"


def _sentence(group: TensorGroup, phrases: Phrases) -> str:
    state, norm, cause = group.gradient
    size = f" of norm {norm:.3g}" if state is State.GRADIENT and norm is not None else ""
    since = "" if group.since is None else f" from step {group.since} on"
    since += f", before the gradients stopped being finite at step {group.until}" if size and group.until else ""
    why = f": {_CAUSES[state]} {phrases.code_at(cause)}" if cause and state in _CAUSES else ""
    outcome = _OUTCOMES[state]
    if len(set(group.names)) > 1:
        outcome = outcome.replace("on it", "on them").replace("was a constant", "were constants").replace("was", "were")
    return f"{listed([literal(name) for name in group.names])} {outcome}{size}{since}{why}.{_updates(group)}"


def _updates(group: TensorGroup) -> str:
    """The sentence on the optimizer. That a parameter with no gradient stays as it is goes without saying."""
    them = "them" if len(set(group.names)) > 1 else "it"
    if group.optimizer and group.has_moved:
        return f" {literal(group.optimizer)} updates {them}."
    if group.gradient.state is not State.GRADIENT:
        return ""
    if group.optimizer and group.has_moved is False:
        return f" {literal(group.optimizer)} holds {them}, but its latest steps did not move {them}."
    return f" No optimizer holds {them}." if group.is_left_out else ""
