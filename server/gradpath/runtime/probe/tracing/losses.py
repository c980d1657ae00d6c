"""The value of each loss, and whether the gradients that it gave were finite."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch

from ..measuring.reading import readable
from ..records import NonFinite
from ..tensors import tensors_in
from .gradients import Arrivals
from .recorder import Recorder

_MOST_REPORTS = 8
_MOST_OVERFLOWS = 20
"""A GradScaler halves its scale at each. After so many in a row, the scale is not to blame."""


class Loss(NamedTuple):
    stack: int
    broken: torch.Tensor | None = None
    """The loss itself, if it is not finite."""
    value: float | None = None


class Losses:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._streaks: dict[int, tuple[int, NonFinite]] = {}
        """For each backward call whose latest gradients were not finite: how often in a row, and the first time."""
        self._reports = 0

    def read(self, stack: int, roots: object) -> Loss:
        root = next(tensors_in(roots), None)
        if (values := readable(root)) is None:
            return Loss(stack)
        if math.isfinite(value := float(values.mean())):
            return Loss(stack, None, value if values.numel() == 1 else None)
        self._recorder.gradients.suspect()
        return Loss(stack, root, value)

    def account_for(self, loss: Loss, arrivals: Arrivals) -> bool:
        """Returns whether this backward call is reported for gradients that are not finite."""
        recorder = self._recorder
        origin = recorder.nonfinites.blame(loss.broken)
        broken = tuple(node for node, norm in arrivals.norms.items() if norm is not None and not math.isfinite(norm))
        is_scaled = arrivals.scale is not None
        is_reported = False
        if broken or (loss.value is not None and math.isnan(loss.value)):
            record = NonFinite(loss.stack, recorder.pace.step + 1, broken, origin, loss.broken is None)
            count, first = self._streaks.get(loss.stack, (0, record))
            self._streaks[loss.stack] = count + 1, first
            if is_reported := count == (_MOST_OVERFLOWS if is_scaled else 0):
                self._report(record._replace(step=first.step))
            elif is_scaled and count < _MOST_OVERFLOWS:
                return False
        else:
            self._streaks.pop(loss.stack, None)
        value = loss.value and loss.value / (arrivals.scale or 1.0)
        recorder.sampler.add_backward(loss.stack, value, arrivals.norms, arrivals.fed)
        return is_reported

    def _report(self, record: NonFinite) -> None:
        self._reports += 1
        if self._reports <= _MOST_REPORTS:
            self._recorder.sink(record)
            self._recorder.pace.look_again("nonfinite")
