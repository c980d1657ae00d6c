"""Recording and counting the steps of optimizers, and what each did to the parameters."""

from __future__ import annotations

from types import FrameType
from typing import NamedTuple

import torch

from ..locating.sites import PROBE_FOLDER, caller, callers_of
from ..measuring.reading import holds_gradient
from ..measuring.updates import Snapshot
from ..records import Step
from .recorder import Recorder
from .training import Training


class _Begun(NamedTuple):
    frame: FrameType | None
    had_gradients: bool = False
    lacking: frozenset[int] = frozenset()
    snapshot: Snapshot | None = None
    rates: tuple[float, ...] = ()


class Steps:
    def __init__(self, recorder: Recorder, training: Training) -> None:
        self._recorder = recorder
        self._training = training
        self._begun: dict[int, _Begun] = {}

    def add_optimizer(self, optimizer: torch.optim.Optimizer) -> None:
        inventory = self._recorder.inventory
        is_first = not inventory.has_optimizer
        inventory.survey_optimizer(optimizer, is_new=True)
        if is_first:  # A timeout may come before the next chance to name the layers.
            inventory.survey()
            self._training.announce_rank()
        self._training.before_training()

    def before(self, optimizer: torch.optim.Optimizer, *_: object) -> None:
        recorder = self._recorder
        is_sampled = recorder.pace.samples and recorder.is_present
        with recorder:
            frame = caller(skipping=(PROBE_FOLDER,))
            outer = self._begun.get(id(optimizer))
            # A subclass's step may call its base's, which runs the hooks again. A step that raised never ends.
            if outer and outer.frame in callers_of(frame):
                return
            begun = self._begun[id(optimizer)] = _Begun(frame, _has_gradients(optimizer))
            if is_sampled:
                rates = tuple(float(group.get("lr") or 0) for group in optimizer.param_groups if "lr" in group)
                lacking, snapshot = self._lacking(optimizer), Snapshot(self._held(optimizer))
                self._begun[id(optimizer)] = begun._replace(lacking=lacking, snapshot=snapshot, rates=rates)

    def after(self, optimizer: torch.optim.Optimizer, *_: object) -> None:
        recorder, begun = self._recorder, self._begun.get(id(optimizer))
        if begun and begun.frame in callers_of(caller(skipping=(PROBE_FOLDER,))):
            return
        begun = self._begun.pop(id(optimizer), _Begun(None))
        in_backward = recorder.gradients.listening  # A hook steps, perhaps on autograd's own thread.
        if not (in_backward or recorder.is_present):
            return
        with recorder:
            if recorder.pace.traces and not in_backward:
                recorder.locate()
                recorder.inventory.survey_optimizer(optimizer)
            self._record(optimizer, begun)
        if not in_backward:
            self._training.after_progress()

    def _record(self, optimizer: torch.optim.Optimizer, begun: _Begun) -> None:
        recorder, tally = self._recorder, self._training.tally
        # A GradScaler tells a fused optimizer to skip by this attribute, and does not call any other at all.
        is_skipped = bool(getattr(optimizer, "found_inf", False))
        is_real = (begun.had_gradients or _has_gradients(optimizer)) and not is_skipped
        number = recorder.inventory.id_of(optimizer)
        if number and recorder.pace.traces:
            # A closure computes the gradients inside the step.
            lacking = begun.lacking and begun.lacking & self._lacking(optimizer)
            has_state = any(map(_remembers, optimizer.state.values()))
            recorder.event(Step(recorder.values.stack, number, is_real, tuple(lacking), has_state))
        if not is_real:
            return
        tally.steps[recorder.inventory.count_step(optimizer)] += 1
        tally.backwards_since_step = 0
        if number and begun.snapshot:
            recorder.sampler.add_step(number, begun.rates, begun.snapshot.updates())
        recorder.sampler.end_turn(_parameters(optimizer)[0])

    def _held(self, optimizer: torch.optim.Optimizer) -> dict[int, torch.Tensor]:
        leaves = self._recorder.values.leaves
        return {leaf.node: parameter for parameter in _parameters(optimizer) if (leaf := leaves.get(parameter))}

    def _lacking(self, optimizer: torch.optim.Optimizer) -> frozenset[int]:
        held = self._held(optimizer) if self._recorder.pace.traces else {}
        return frozenset(node for node, parameter in held.items() if not holds_gradient(parameter))


def _parameters(optimizer: torch.optim.Optimizer) -> list[torch.Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def _has_gradients(optimizer: torch.optim.Optimizer) -> bool:
    return any(parameter.grad is not None for parameter in _parameters(optimizer))


def _remembers(state: object) -> bool:
    return isinstance(state, dict) and any(value is not None for value in state.values())
