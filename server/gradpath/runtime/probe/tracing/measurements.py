"""What is read from the values of an operation that has just run."""

from __future__ import annotations

from typing import Any

import torch

from ..locating.running import running_modules
from ..measuring.inspection import EVEN_ON_DATA, INSPECTORS, MODAL
from ..records import Inspected
from ..tensors import grad_fn, is_continuous, is_tracing, shape_of, tensors_in
from .catalogue import Function, Risk
from .recorder import Recorder

_Arguments = tuple[Any, ...]


class Measurements:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def take(self, function: Function, args: _Arguments, kwargs: dict[str, Any], result: object) -> None:
        """Measures an operation of a traced step."""
        recorder = self._recorder
        result = args[0] if result is None and function.writes and args else result
        if (first := next(tensors_in(result), None)) is None or is_tracing():
            return
        has_graph = grad_fn(first) is not None and shape_of(first) is not None
        if function.risk is not Risk.NONE and (has_graph or torch.is_grad_enabled()):
            self.check(function, args, kwargs, result)
        if recorder.pace.is_close:
            for tensor in (tensor for tensor in tensors_in(result) if grad_fn(tensor) is not None):
                recorder.gradients.watch(tensor, recorder.node_of(tensor))
        inspect = INSPECTORS.get(function.word)
        if (
            inspect
            and args
            and (has_graph or function.word in EVEN_ON_DATA)
            and (reading := inspect(args, kwargs, first))
        ):
            modules = running_modules()
            inner = recorder.inventory.discover(modules)
            modes = (modules[0].training, modules[-1].training) if modules else (None, None)
            recorder.event(Inspected(recorder.node_of(first), inner, *reading, torch.is_grad_enabled(), *modes))

    def check(self, function: Function, args: _Arguments, kwargs: dict[str, Any], result: object) -> None:
        self._recorder.nonfinites.check(function.word, (*args, *kwargs.values()), result, _is_singular(function, args))

    def needs_check(self, function: Function, args: _Arguments) -> bool:
        """Returns whether the operation is worth checking even in a step that is not traced."""
        if function.risk is Risk.ENTRY:
            return torch.is_grad_enabled() and any(map(_is_data, args[:2]))
        return _is_singular(function, args) and torch.is_grad_enabled()

    def notice_mode(self, function: Function, kwargs: dict[str, Any]) -> None:
        """Training in evaluation mode, or the reverse, is worth tracing."""
        if function.word in MODAL and (trains := kwargs.get("training", True)) != torch.is_grad_enabled():
            self._recorder.pace.look_again(("mode", trains))


def _is_singular(function: Function, args: _Arguments) -> bool:
    if function.risk is not Risk.SINGULAR:
        return False
    other = args[1] if len(args) > 1 and type(args[1]) in (int, float) else None
    if function.word == "pow" and other is not None:
        return bool(other < 1 or other % 1)
    return not (other and function.word in ("div", "truediv"))


def _is_data(value: object) -> bool:
    return type(value) is torch.Tensor and not value.requires_grad and is_continuous(value)
