"""The probe round a block of the caller's own process, or round one call of a model."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import torch
from torch.utils._pytree import tree_map_only

from ..hosting import failure
from ..records import Arguments, Called, Ended, Sink, Started, Status
from ..tensors import is_lazy
from ..tracing.probe import Probe
from .projection import project

Model: TypeAlias = torch.nn.Module


@contextlib.contextmanager
def watching(sink: Sink, file: str, line: int, models: Sequence[Model]) -> Iterator[Probe]:
    """`file` and `line` are the caller's. The last record says how the block ended."""
    began, probe = time.perf_counter(), Probe(sink, file)
    recorder = probe.recorder
    recorder.sites.outside = recorder.sites.at(file, line)
    sink(Started("cpu", is_first=True, pid=0, parent_pid=0))
    ended = Ended(Status.FINISHED, 0)
    try:
        with probe:
            with recorder:
                recorder.locate()
                for model in models:
                    recorder.inventory.discover([model])
                recorder.inventory.survey()
            try:
                yield probe
            except Exception as error:
                recorder.names.abandon(failure.frames_of(error))
                ended = Ended(
                    Status.RAISED, 0, failure=failure.describe(error, recorder.sites, probe.training.last_error)
                )
                raise
            except BaseException:
                ended = Ended(Status.STOPPED, 0, "The program was interrupted.")
                raise
    finally:
        sink(ended._replace(seconds=time.perf_counter() - began))


def trace_call(sink: Sink, file: str, line: int, model: Model, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    args, kwargs = tree_map_only(torch.Tensor, _own_copy, (args, kwargs))
    with _restoring(model), torch.enable_grad(), watching(sink, file, line, [model]) as probe:
        sink(Called(Arguments.GIVEN, None))
        project(model(*args, **kwargs), probe)


def is_model(value: object) -> bool:
    return isinstance(value, torch.nn.Module)


def _own_copy(tensor: torch.Tensor) -> torch.Tensor:
    """Backward must neither free the caller's graph nor leave a gradient on their tensor."""
    return tensor.detach().requires_grad_().clone() if tensor.requires_grad else tensor


@contextlib.contextmanager
def _restoring(model: Model) -> Iterator[None]:
    """A forward call may change statistics, renormalise embeddings and draw random numbers."""
    tables = [table for module in model.modules() for table in (module._parameters, module._buffers)]
    entries: list[tuple[Any, Any]] = [(table, dict(table)) for table in tables]
    tensors = [each for each in (*model.parameters(), *model.buffers()) if not (is_lazy(each) or each.is_meta)]
    saved = [(each, each.detach().to("cpu", copy=True), each.grad) for each in tensors]
    devices = {each.device.index for each in tensors if each.is_cuda}
    try:
        model.zero_grad(set_to_none=True)
        with torch.random.fork_rng(devices):
            yield
    finally:
        model.zero_grad(set_to_none=True)
        for table, before in entries:
            table.update(before)
        for tensor, values, gradient in saved:
            if not torch.equal(tensor.detach().cpu(), values):
                tensor.data.copy_(values)  # Through `.data`, so that a graph of the caller's stays valid.
            tensor.grad = gradient
