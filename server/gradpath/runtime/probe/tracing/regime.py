"""What sets the terms of training: schedulers, `train()` and `eval()`, and the size of a batch."""

from __future__ import annotations

import contextlib
import itertools
from collections import deque
from collections.abc import Iterator
from typing import Any

import torch
from torch.optim import lr_scheduler

from ..identity import IdentityMap
from ..patches import Original, Patches
from ..records import Batches, ModeSet, Scheduler, SchedulerSteps
from .recorder import Recorder

_MOST_METRICS = 8
_MOST_SCHEDULERS = 64


class Regime:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._ids = itertools.count(1)
        self._schedulers: IdentityMap[object, int] = IdentityMap()
        self._calls: dict[int, SchedulerSteps] = {}
        self._first_steps: dict[int, int] = {}
        self._mode_sets: deque[ModeSet] = deque(maxlen=4)
        """The latest of those in steps that are not traced."""
        self._batch_sizes: set[int] = set()
        self._is_nested = False
        recorder.pace.on_resume = self._send_mode_sets

    def install(self, patches: Patches) -> None:
        feature = self._recorder.notes.feature
        with feature("schedulers are not followed"):
            for kind in {kind for kind in vars(lr_scheduler).values() if _is_scheduler(kind)}:
                for name, around in (("__init__", self._construct), ("step", self._step)):
                    if name in vars(kind):
                        patches.wrap(kind, name, around)
        with feature("calls of `eval()` are not located"):
            patches.wrap(torch.nn.Module, "train", self._train)
        with feature("the size of a batch is not known"):
            patches.wrap(torch.utils.data.DataLoader, "__iter__", self._iterate)

    def settle(self) -> None:
        for calls in self._calls.values():
            self._recorder.sink(calls)

    @contextlib.contextmanager
    def _outermost(self) -> Iterator[bool]:
        """A constructor steps once, and `train()` calls that of each child. Only the program's own call counts."""
        if self._is_nested or not self._recorder.is_present:
            yield False
            return
        self._is_nested = True
        try:
            yield True
        finally:
            self._is_nested = False

    def _construct(self, original: Original, scheduler: Any, /, *args: Any, **kwargs: Any) -> None:
        with self._outermost() as counts:
            original(scheduler, *args, **kwargs)
        if counts:
            with self._recorder:
                self._add(scheduler)

    def _add(self, scheduler: Any) -> int | None:
        recorder = self._recorder
        if (number := next(self._ids)) > _MOST_SCHEDULERS:
            return None
        self._schedulers.set(scheduler, number)
        horizon = next(
            (getattr(scheduler, name) for name in ("T_max", "total_steps") if hasattr(scheduler, name)), None
        )
        optimizer, mode = recorder.inventory.id_of(scheduler.optimizer), getattr(scheduler, "mode", None)
        kind, horizon = type(scheduler).__name__, None if horizon is None else int(horizon)
        recorder.sink(Scheduler(number, kind, recorder.glance(), optimizer, horizon, mode))
        return number

    def _step(self, original: Original, scheduler: Any, /, *args: Any, **kwargs: Any) -> Any:
        with self._outermost() as counts:
            result = original(scheduler, *args, **kwargs)
        if counts:
            with self._recorder:
                if number := self._schedulers.get(scheduler) or self._add(scheduler):
                    self._count(number, scheduler, (*args, *kwargs.values()))
        return result

    def _count(self, number: int, scheduler: Any, arguments: tuple[Any, ...]) -> None:
        recorder = self._recorder
        _, stack, calls, _, metrics = self._calls.get(number) or (0, recorder.glance(), 0, 0, ())
        if arguments and hasattr(scheduler, "patience") and len(metrics) < _MOST_METRICS:
            metric = arguments[0]
            metrics = (*metrics, float(metric.detach() if isinstance(metric, torch.Tensor) else metric))
        steps = recorder.pace.step - self._first_steps.setdefault(number, recorder.pace.step) + 1
        record = self._calls[number] = SchedulerSteps(number, stack, calls + 1, steps, metrics)
        if record.calls.bit_count() == 1:  # A run that is killed still shows the order of magnitude.
            recorder.sink(record)

    def _train(self, original: Original, module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        recorder = self._recorder
        with self._outermost() as counts:
            result = original(module, *args, **kwargs)
        if counts:
            with recorder:
                self._mode_sets.append(
                    ModeSet(recorder.glance(), recorder.inventory.discover([module]) or 0, module.training)
                )
                if not module.training:
                    recorder.pace.look_again("eval")
                if recorder.pace.traces:
                    self._send_mode_sets()
        return result

    def _send_mode_sets(self) -> None:
        while self._mode_sets:
            self._recorder.event(self._mode_sets.popleft())

    def _iterate(self, original: Original, loader: Any) -> Any:
        size = getattr(loader, "batch_size", None)
        if isinstance(size, int) and size not in self._batch_sizes:
            self._batch_sizes.add(size)
            self._recorder.sink(Batches(size))
        return original(loader)


def _is_scheduler(kind: object) -> bool:
    return isinstance(kind, type) and kind.__module__ == lr_scheduler.__name__ and hasattr(kind, "step")
