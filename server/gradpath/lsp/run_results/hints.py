"""A run's gradients at each place in the source, as plain data that does not keep the run's graph alive."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from gradpath.present.hovers.phrases import Phrases, listed, literal
from gradpath.runtime import LayerResult, RunResult, State, TensorResult
from gradpath_rules.queries.gradient_states import Gradient, combined
from gradpath_rules.span import Span

_MOST_SENTENCES = 6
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
_CAUSES = {State.ZERO: "zeroed", State.CUT: "cut", State.FROZEN: "frozen"}


class _TensorGroup(NamedTuple):
    """Tensors with the same state and cause."""

    names: str
    gradient: Gradient


class GradientHint(NamedTuple):
    span: Span
    """A name where it is assigned, or a layer's constructor call."""
    gradient: Gradient
    groups: tuple[_TensorGroup, ...]
    facts: str
    share: str = ""
    """The number of a layer's parameters that are in the state of `gradient`, if not all are."""

    @property
    def label(self) -> str:
        state, norm, _ = self.gradient
        if state is State.NONFINITE:
            return "NaN gradient" if norm is not None and math.isnan(norm) else "infinite gradient"
        if state is State.GRADIENT and norm is not None:
            return f"gradient {norm:.3g}{self.share}"
        return f"{'zero gradient' if state is State.ZERO else state.value}{self.share}"

    def describe(self, phrases: Phrases) -> str:
        """The text, as Markdown that also reads as plain text."""
        sentences = [_sentence(group, phrases) for group in self.groups]
        return "\n\n".join([f"In the last run, {sentences[0]}", *sentences[1:], self.facts])


def gradient_hints(result: RunResult) -> Iterator[GradientHint]:
    tensors: dict[Span, list[TensorResult]] = {}
    for tensor in result.tensors:
        if tensor.is_assigned:
            tensors.setdefault(tensor.span, []).append(tensor)
    for span, held in tensors.items():
        grad_fn = literal(held[-1].grad_fn) if held[-1].grad_fn else "none"
        shape = literal(f"[{', '.join(map(str, held[-1].shape))}]")
        yield _hint(span, held, f"shape {shape} · {_storage(held)} · {literal('grad_fn')} {grad_fn}")

    layers: dict[Span, list[LayerResult]] = {}
    for layer in result.layers:
        layers.setdefault(layer.span, []).append(layer)
    for span, made in layers.items():
        # One call may make a whole model, whose parameters are then listed at every level.
        held = list({tensor.node: tensor for layer in made for tensor in layer.parameters}.values())
        size = sum(math.prod(tensor.shape) for tensor in held)
        yield _hint(span, held, f"{literal(made[0].kind)} · {size:,} weights · {_storage(held)}")


def _hint(span: Span, tensors: list[TensorResult], facts: str) -> GradientHint:
    alike: dict[tuple[State, Span | None], list[TensorResult]] = {}
    for tensor in tensors:
        alike.setdefault((tensor.state, tensor.cause), []).append(tensor)
    gradient = combined([tensor.gradient for tensor in tensors])
    groups = [
        _TensorGroup(listed([literal(each.name) for each in group]), combined([each.gradient for each in group]))
        for group in sorted(alike.values(), key=lambda group: group[0].state is not gradient.state)
    ]
    count = sum(tensor.state is gradient.state for tensor in tensors)
    share = f" ({count} of {len(tensors)})" if count < len(tensors) else ""
    return GradientHint(span, gradient, tuple(groups[:_MOST_SENTENCES]), facts, share)


def _storage(tensors: list[TensorResult]) -> str:
    return f"{listed([literal(each.dtype) for each in tensors])} on {listed([literal(t.device) for t in tensors])}"


def _sentence(group: _TensorGroup, phrases: Phrases) -> str:
    state, norm, cause = group.gradient
    size = f" of norm {norm:.3g}" if state is State.GRADIENT and norm is not None else ""
    why = f": {_CAUSES[state]} by {phrases.code_at(cause)}" if cause and state in _CAUSES else ""
    return f"{group.names} {_OUTCOMES[state]}{size}{why}."
