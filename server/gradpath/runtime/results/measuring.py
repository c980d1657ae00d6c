"""Turning the probe's records of values into the measurements that rules read."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gradpath.runtime.probe import records
from gradpath.semantics.canonical import canonical_operator
from gradpath_rules.flow.events import ModeSet, Optimizer
from gradpath_rules.flow.measurements import (
    Extent,
    Measurements,
    NonFinite,
    Place,
    Reading,
    Sample,
    Scheduler,
    Singularity,
    Start,
    Update,
    Weight,
)
from gradpath_rules.flow.nodes import Layer, Node

MEASURED = (
    *(records.Parameter, records.Inspected, records.Sample, records.NonFinite, records.Tracing),
    *(records.Scheduler, records.SchedulerSteps, records.ModeSet, records.Batches),
)


class Measuring:
    """It reads the records last, when every node, layer and optimizer is known."""

    def __init__(
        self,
        measured: Measurements,
        nodes: Mapping[int, Node],
        layers: Mapping[int, Layer],
        optimizers: Mapping[int, Optimizer],
        place: Callable[[int, str], Place],
    ) -> None:
        self._measured = measured
        self._nodes, self._layers, self._optimizers, self._place = nodes, layers, optimizers, place
        self._schedulers: dict[int, Scheduler] = {}
        self._step = 1

    def add(self, time: int, record: records.Record) -> None:
        measured, nodes = self._measured, self._nodes
        match record:
            case records.Parameter(node, frozen, (shape, dtype, *_), start, filled, was_loaded):
                place = None if filled is None else self._place(filled, "")
                weight = Weight(shape, dtype, Start[start.name], place, was_loaded, nodes[frozen] if frozen else None)
                measured.weights[nodes[node]] = weight
            case records.Inspected(node, module, operands, flat, grad_enabled, module_trains, model_trains):
                modes, layer = (grad_enabled, module_trains, model_trains), self._layers.get(module or 0)
                measured.readings.append(Reading(nodes[node], layer, _extents(operands), flat, *modes, self._step))
            case records.Sample():
                measured.samples.append(self._sample(record))
                self._step = record.step + 1
            case records.NonFinite(stack, step, leaves, origin, loss_is_finite):
                backward, broken = self._place(stack, "backward"), [nodes[leaf] for leaf in leaves]
                singularity = origin and self._singularity(origin)
                measured.nonfinite.append(NonFinite(backward, step, broken, singularity, loss_is_finite))
            case records.Tracing(is_on, step):
                self._step = step + 1
                measured.pauses += [] if is_on else [time]
            case records.Scheduler(number, kind, stack, optimizer, horizon, mode):
                span, owner = self._place(stack, kind).span, self._optimizers.get(optimizer or 0)
                self._schedulers[number] = scheduler = Scheduler(kind, span, owner, horizon, mode)
                measured.schedulers.append(scheduler)
            case records.SchedulerSteps(number, stack, calls, steps, metrics) if number in self._schedulers:
                scheduler = self._schedulers[number]
                scheduler.stepped_at = self._place(stack, "step").span
                scheduler.calls, scheduler.steps, scheduler.metrics = calls, steps, metrics
            case records.ModeSet(stack, module, trains):
                place = self._place(stack, "train" if trains else "eval")
                measured.mode_sets.append(ModeSet(time, *place, self._layers.get(module), trains))
            case records.Batches(size):
                measured.batch_sizes.add(size)

    def _sample(self, record: records.Sample) -> Sample:
        nodes, optimizers = self._nodes, self._optimizers
        return Sample(
            record.step,
            {nodes[node]: norm for node, norm in record.gradients.items()},
            {nodes[node]: Update(*update) for node, update in record.updates.items()},
            {self._place(stack, "backward"): value for stack, value in record.losses.items()},
            {optimizers[number]: rates for number, rates in record.rates.items() if number in optimizers},
            {nodes[node] for node in record.fed},
        )

    def _singularity(self, origin: records.Origin) -> Singularity:
        stack, operation, in_backward, is_nan, elements, total, operands, source = origin
        place, operator = self._place(stack, operation), canonical_operator(f"__{operation}__")
        kind: Any = source and source.name.lower()
        return Singularity(place, operator, in_backward, is_nan, elements, total, _extents(operands), kind)


def _extents(operands: Iterable[records.Extent]) -> tuple[Extent, ...]:
    return tuple(Extent(*each) for each in operands)
