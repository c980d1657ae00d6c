"""What is written at the end of each line after a run, and how loudly.

A state alone is never a fault, since most cuts are meant. A line is loud only where a finding says so.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from gradpath.check import Place, Report
from gradpath.lsp.run_results.hints import GradientHint, TensorGroup
from gradpath.lsp.run_results.snapshot import Snapshot
from gradpath.present.hovers.phrases import SEPARATOR, Phrases, inert, shortened
from gradpath.runtime import State
from gradpath_rules.queries.gradient_states import combined

_LONGEST_HEADLINE = 72
_LONG_NAME = re.compile(r"`(?=[\w.\[\]]{32,}`)[\w.\[\]]+\.([\w\[\]]+\.[\w\[\]]+)`")
"""Its last two parts say most, and the whole would push what happens to it off the screen."""
_MOST_LABELS = 3
_MOST_DETAILS = 5
_WORDS = {State.CUT: "no gradient", State.ZERO: "zero gradient"}


class Tone(Enum):
    """The members are in order of loudness."""

    CAUSE = "cause"
    VICTIM = "victim"
    QUIET = "quiet"


class Annotation(NamedTuple):
    place: Place
    """It starts on the annotated line."""
    tone: Tone
    label: str
    details: str
    """Markdown that also reads as plain text."""


class _Remark(NamedTuple):
    annotation: Annotation
    name: str = ""


def annotate(
    hints: Sequence[tuple[Place, GradientHint, Snapshot]],
    causes: Sequence[Report],
    faults: Sequence[Report],
    phrases: Callable[[Snapshot], Phrases],
) -> list[Annotation]:
    """One annotation for each line. `faults` are all those of the hints' run, and `causes` any run's in this text."""
    lines: dict[int, list[_Remark]] = {}
    for report in causes:
        cause = Annotation(report.place, Tone.CAUSE, headline(report.message), f"{inert(report.message)}.")
        lines.setdefault(report.place.line, []).append(_Remark(cause))
    for place, hint, snapshot in sorted(hints, key=lambda each: each[0].order):
        if groups := [group for group in hint.groups if group.gradient.state is not State.CONSTANT]:
            harmed = [(group, count) for group in groups if (count := _harmed(group, faults, snapshot))]
            tone, label = (Tone.VICTIM, _harm(harmed, groups)) if harmed else (Tone.QUIET, _state(groups))
            annotation = Annotation(place, tone, label, hint.describe(phrases(snapshot)))
            # One line makes a layer for every block, so the full name would be that of the first alone.
            lines.setdefault(place.line, []).append(_Remark(annotation, hint.name.rpartition(".")[2]))
    return [_joined(lines[line]) for line in sorted(lines)]


def headline(message: str) -> str:
    """What goes wrong, without the why, which follows the first colon that is not in a quote of code."""
    head = re.match(r"(?:`[^`]*`|(?!: ).)*", message)
    text = _LONG_NAME.sub(r"…\1", head[0] if head else message).replace("`", "")
    return text if len(text) <= _LONGEST_HEADLINE else f"{text[: _LONGEST_HEADLINE - 1]}…"


def _harmed(group: TensorGroup, faults: Sequence[Report], snapshot: Snapshot) -> int:
    """The number of the group's tensors that a fault keeps from learning."""
    state, _, cause = group.gradient
    learns = state is State.GRADIENT and group.has_moved is not False and not group.is_left_out
    if learns or not group.can_learn or state is State.NOT_REACHED:
        return 0
    where = cause and Place.of(cause, snapshot.read(cause.path))
    unnamed = (report.place for report in faults if not report.victims or state is not State.FROZEN)
    if where and any(place.order == where.order for place in unnamed):
        return len(group.names)
    victims = {victim for report in faults for victim in report.victims}
    return sum(not victims.isdisjoint(_owners(name)) for name in group.names)


def _owners(name: str) -> Iterator[str]:
    """`net`, `net.blocks` and `net.blocks[0]` for the last of them."""
    return (name[: end.start()] for end in re.finditer(r"[.\[]|$", name))


def _harm(harmed: list[tuple[TensorGroup, int]], groups: list[TensorGroup]) -> str:
    words = {"never updated" if group.gradient.state is State.GRADIENT else _words([group]) for group, _ in harmed}
    since = {group.since for group, _ in harmed}
    label = words.pop() if len(words) == 1 else "not learning"
    label += f" from step {min(filter(None, since))}" if all(since) else ""
    return label + _share(sum(count for _, count in harmed), groups)


def _state(groups: list[TensorGroup]) -> str:
    """What learns speaks for a healthy layer, even if most of it rests."""
    states = [group.gradient.state for group in groups]
    state = next((each for each in (State.NONFINITE, State.GRADIENT) if each in states), states[0])
    alike = [group for group in groups if group.gradient.state is state]
    return _words(alike) + _share(sum(len(group.names) for group in alike), groups)


def _words(alike: list[TensorGroup]) -> str:
    state, norm, _ = combined([group.gradient for group in alike])
    if state is State.NONFINITE:
        return "infinite gradient" if norm is not None and math.isinf(norm) else "NaN gradient"
    if state is State.GRADIENT and norm is not None:
        return f"gradient {norm:.3g}{f' before step {alike[0].until}' if alike[0].until else ''}"
    return _WORDS.get(state, state.value)


def _share(count: int, groups: list[TensorGroup]) -> str:
    total = sum(len(group.names) for group in groups)
    things = "parameters" if all(group.can_learn for group in groups) else "tensors"
    return f" ({count} of {total} {things})" if count < total else ""


def _joined(remarks: list[_Remark]) -> Annotation:
    """The loudest remarks speak for the line, and the others are left to its hover."""
    tone = min((each.annotation.tone for each in remarks), key=list(Tone).index)
    loudest = [each for each in remarks if each.annotation.tone is tone]
    outer = [
        each for each in loudest if not any(_holds(other.annotation.place, each.annotation.place) for other in loudest)
    ]
    labels = list(dict.fromkeys(each.annotation.label for each in outer))
    # Which of a line's names is meant must be said, unless they all fare alike.
    is_header = outer[0].annotation.place.first_text.lstrip().startswith(("def ", "async def "))
    if tone is not Tone.CAUSE and (is_header or len(labels) > 1 or _has_others(outer, remarks)):
        labels = [f"{each.name}: {each.annotation.label}" for each in outer]
    if len(labels) > _MOST_LABELS:
        labels[_MOST_LABELS - 1 :] = [f"and {len(labels) - _MOST_LABELS + 1} more"]
    ordered = [*loudest, *(each for each in remarks if each not in loudest)]
    details = shortened(list(dict.fromkeys(each.annotation.details for each in ordered)), _MOST_DETAILS, "on this line")
    return Annotation(outer[0].annotation.place, tone, " · ".join(labels), SEPARATOR.join(details))


def _has_others(shown: list[_Remark], remarks: list[_Remark]) -> bool:
    places = [each.annotation.place for each in shown]
    rest = (each.annotation.place for each in remarks if each not in shown)
    return any(not any(_holds(place, other) or _holds(other, place) for place in places) for other in rest)


def _holds(outer: Place, inner: Place) -> bool:
    """Returns whether one place lies within another that starts on its line, as a layer does in a `Sequential`."""
    ends_first = (inner.end_line, inner.end_column) <= (outer.end_line, outer.end_column)
    return outer.order != inner.order and outer.column <= inner.column and ends_first
