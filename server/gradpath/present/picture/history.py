"""What the chart shows: the loss, and each layer's gradient and update, at the steps that were sampled."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

from gradpath_rules.flow.measurements import Measurements, Sample
from gradpath_rules.flow.nodes import Node

_MOST_STEPS = 48

Number = float | str | None
"""JSON has no NaN, so one that is not finite is text. None means that there was nothing to measure."""


def number(value: float | None) -> Number:
    return None if value is None else float(f"{value:.3g}") if math.isfinite(value) else str(value)


class History:
    def __init__(self, measured: Measurements) -> None:
        self._weights = measured.weights
        self._first_nonfinite = min((each.step for each in measured.nonfinite), default=None)
        self._samples = _thinned(measured.samples, self._first_nonfinite)

    def as_json(self) -> dict[str, Any]:
        calls = dict.fromkeys(place.span for sample in self._samples for place in sample.losses)
        losses = [{place.span: value for place, value in sample.losses.items()} for sample in self._samples]
        return {
            "steps": [sample.step for sample in self._samples],
            "losses": [[number(each.get(call)) for each in losses] for call in calls],
            "firstNonfinite": self._first_nonfinite,
        }

    def of(self, leaves: Collection[Node]) -> dict[str, Any] | None:
        """The series of some weights together, or None if they are not weights.

        The update is that of the largest tensor, for a bias that starts at zero moves by any multiple of itself.
        """
        sizes = {leaf: self._weights[leaf].size for leaf in leaves if leaf in self._weights}
        if not sizes:
            return None
        gradients, updates = [], []
        for sample in self._samples:
            norms = [norm for leaf in sizes if (norm := sample.gradients.get(leaf)) is not None]
            gradients.append(number(math.hypot(*norms) if norms else None))
            largest = max((leaf for leaf in sizes if leaf in sample.updates), key=sizes.__getitem__, default=None)
            updates.append(number(sample.updates[largest].size if largest else None))
        return {"weights": sum(sizes.values()), "gradients": gradients, "updates": updates}


def _thinned(samples: list[Sample], kept_step: int | None) -> list[Sample]:
    every = math.ceil(len(samples) / _MOST_STEPS)
    return [s for index, s in enumerate(samples) if index % every == 0 or s is samples[-1] or s.step == kept_step]
