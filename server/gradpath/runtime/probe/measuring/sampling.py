"""Counting the steps of training, and summing up each one that is sampled."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping

import torch

from ..identity import IdentityMap
from ..records import Sample, Sink, Update
from .pace import Pace

_BACKWARDS_A_STEP = 64
"""Where no optimizer steps, so many backward calls count as a step."""
_SAMPLES_TO_DIE = 2


class Sampler:
    def __init__(self, sink: Sink, pace: Pace, awaits_optimizer: Callable[[], bool]) -> None:
        self._sink = sink
        self._pace = pace
        self._awaits_optimizer = awaits_optimizer
        self._sample = _empty()
        self._turns: IdentityMap[torch.Tensor, int] = IdentityMap()
        """The step in which each optimizer last had its turn. It goes by its first parameter, for it may be rebuilt."""
        self._backwards = 0
        self._silent: dict[int, int] = {}
        """Each leaf that has had a gradient, and for how many samples in a row it has had zeros or none."""

    def add_backward(
        self, stack: int, loss: float | None, gradients: Mapping[int, float | None], fed: Iterable[int]
    ) -> None:
        sample = self._sample
        sample.fed.update(fed)
        sample.gradients.update({n: norm for n, norm in gradients.items() if norm != 0 or n not in sample.gradients})
        if loss is not None and gradients:
            sample.losses[stack] = loss
        if not self._pace.step and 0 in gradients.values():
            self._pace.is_close = True

    def end_backward(self, is_a_step: bool) -> None:
        self._backwards += 1
        if is_a_step or self._backwards >= _BACKWARDS_A_STEP:
            self._end_step()

    def add_step(self, number: int, rates: tuple[float, ...], updates: Iterable[tuple[int, Update]]) -> None:
        self._sample.rates[number] = rates
        self._sample.updates.update(updates)

    def end_turn(self, first_parameter: torch.Tensor) -> None:
        """An optimizer that steps for the second time ends a step. The others only catch up with it."""
        step, last = self._pace.step, self._turns.get(first_parameter)
        if last == step or not step or (last is None and step > 1 and self._backwards):
            self._end_step()
        self._turns.set(first_parameter, self._pace.step)

    def flush(self) -> None:
        if self._sample.gradients or self._sample.rates:
            sample, self._sample = self._sample, _empty()
            self._sink(sample._replace(step=self._pace.step + 1))
            self._notice_silence(sample)

    def restart(self) -> None:
        self._sample, self._turns, self._silent = _empty(), IdentityMap(), {}
        self._pace.restart()

    def _end_step(self) -> None:
        self._backwards = 0
        self.flush()
        self._pace.advance(self._pace.traces and self._awaits_optimizer())

    def _notice_silence(self, sample: Sample) -> None:
        pace, silent = self._pace, self._silent
        for node in sample.fed.union(silent):
            silent[node] = 0 if node in sample.fed and sample.gradients.get(node) != 0 else silent.get(node, 0) + 1
        dead = sum(count >= _SAMPLES_TO_DIE for count in silent.values())
        if dead and not (pace.traces and pace.is_close):
            pace.look_again(("silence", int(math.log2(dead))))
        pace.is_close = pace.traces and 0 in sample.gradients.values()


def _empty() -> Sample:
    return Sample(0, {}, {}, {}, {}, set())
