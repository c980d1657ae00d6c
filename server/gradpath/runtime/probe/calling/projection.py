"""A stand-in for the loss, where the code never calls backward."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Mapping

import torch

from ..hosting.failure import summarise
from ..records import Output, Projected
from ..tensors import is_continuous
from ..tracing.losses import Loss
from ..tracing.probe import Probe

_DEEPEST = 4
_SAVED = re.compile("_saved_|saved_tensors")


def project(result: object, probe: Probe) -> None:
    """Backpropagate from the result or, if it holds no tensor, from the named tensors that nothing continues."""
    recorder, operations, training = probe.recorder, probe.operations, probe.training
    if training.tally.backwards or recorder.gradients.unwatched:
        return
    outputs: list[torch.Tensor] = []
    of_result = False
    frames = recorder.names.frames()  # They keep the last function's locals alive.
    with recorder:
        recorder.locate([])
        recorder.inventory.survey()
        outputs = list({id(tensor): tensor for tensor in tensors_in(result)}.values())
        of_result = bool(outputs)
        if training.tally.derivatives:  # The code takes gradients itself. Only a penalty made of them goes further.
            outputs = [tensor for tensor in outputs if tensor.requires_grad and _can_go_back(tensor)]
            if not outputs:
                return
        if not outputs:
            outputs = [tensor for tensor, node in recorder.named.items() if node not in operations.consumed]
        for tensor in outputs:
            is_loss = tensor.dim() == 0 and is_continuous(tensor)
            recorder.sink(Output(recorder.node_of(tensor), is_loss))
        outputs = [tensor for tensor in outputs if tensor.requires_grad]
    del frames
    if not outputs:
        return
    loss = Loss(recorder.values.stack, next((each for each in outputs if recorder.nonfinites.origin_of(each)), None))
    try:
        training.propagate(lambda: torch.autograd.backward(outputs, _directions(outputs)), loss)
    except Exception as error:  # The program made no such call, so this is not its failure.
        reason = summarise(error).partition("\n")[0].rstrip(".")
        recorder.notes.say(f"The code never calls backward, and a call in its place raised ({reason}).")
    else:
        recorder.sink(Projected(of_result))


def _can_go_back(tensor: torch.Tensor) -> bool:
    """Returns False if `autograd.grad` has freed part of its graph, which shows when a saved value is asked for."""
    pending, seen = [tensor.grad_fn], set()
    while pending:
        if (function := pending.pop()) is not None and function not in seen:
            seen.add(function)
            pending += (earlier for earlier, _ in function.next_functions)
            try:
                for name in filter(_SAVED.match, dir(function)):
                    getattr(function, name)
            except RuntimeError:
                return False
    return True


def _directions(outputs: list[torch.Tensor]) -> list[torch.Tensor]:
    """A plain sum would give false zeros after softmax or LayerNorm. A scalar keeps its own gradient."""
    generator = torch.Generator("cpu").manual_seed(0)
    return [
        torch.randn(output.shape, generator=generator, device="cpu").to(output)
        if output.dim()
        else torch.ones_like(output)
        for output in outputs
    ]


def tensors_in(value: object, depth: int = _DEEPEST) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif depth:
        for member in _members(value):
            yield from tensors_in(member, depth - 1)


def _members(value: object) -> list[object]:
    if isinstance(value, Mapping):
        return list(value.values())
    if isinstance(value, (tuple, list)):
        return list(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    if isinstance(value, torch.distributions.Distribution):
        return list(vars(value).values())
    return []
