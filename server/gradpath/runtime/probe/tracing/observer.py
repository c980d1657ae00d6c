"""The mode through which torch shows the probe each operation."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any

import torch

from ..locating.sites import PROBE_FOLDER, TORCH_FOLDER, caller
from ..measuring.inspection import MODAL
from ..records import GradRead, RetainGrad
from ..tensors import grad_fn, is_trainable_leaf, tensors_in, without_modes
from .catalogue import Action, Function, describe
from .measurements import Measurements
from .modes import ProbeMode, is_compiling
from .operations import Operands, Operations
from .recorder import Recorder
from .training import Training

# Most of a step's operations are torch's own, for each parameter and each sample, and lie on no gradient's path.
_BOOKKEEPING = (os.path.join(TORCH_FOLDER, "optim", ""), os.path.join(TORCH_FOLDER, "distributed", "fsdp", ""))
_LOADERS = os.path.join(TORCH_FOLDER, "utils", "data", "")


class Observer(ProbeMode):
    def __init__(self, recorder: Recorder, operations: Operations, training: Training) -> None:
        self._recorder = recorder
        self._operations = operations
        self._training = training
        self._measurements = Measurements(recorder)
        self.calls = 0
        """All that have passed through, traced or not."""
        self.captured: dict[int, torch.Tensor] | None = None
        """While a custom Function runs, the tensors with gradient that it reads."""
        self.after_operation: Callable[[], None] = lambda: None

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if is_compiling():  # The compiler must find nothing here that would change what it builds.
            return func(*args, **kwargs)
        function = describe(func)
        action = function.action
        if action is Action.IGNORE:
            return func(*args, **kwargs)
        recorder = self._recorder
        self.calls += 1
        if not recorder.pace.traces and action is not Action.BACKWARD:
            if function.word in MODAL and recorder.is_present:
                self._measurements.notice_mode(function, kwargs)
            if not recorder.pace.traces and action is not Action.SET_GRAD_MODE:
                return self._guard(function, func, args, kwargs)
        path = sys._getframe(1).f_code.co_filename
        if path.startswith(_BOOKKEEPING) or (path.startswith(_LOADERS) and self._is_plain_data(args)):
            return func(*args, **kwargs)
        if not recorder.is_present:
            if self.captured is not None:
                _capture((*args, *kwargs.values()), self.captured)
            return func(*args, **kwargs)
        if action is Action.BACKWARD:
            return self._training.backward(func, args, kwargs)
        if action is Action.SET_GRAD_MODE:
            if args and (enabled := bool(args[0])) != torch.is_grad_enabled():
                with recorder:
                    recorder.grad_mode.switch(enabled)
                    if not recorder.pace.traces:
                        recorder.sites.release()
            return func(*args, **kwargs)
        if action is Action.INITIALISE:
            with recorder:
                recorder.locate()
                self._operations.initialise(function.name, args[0] if args else kwargs["tensor"])
            return func(*args, **kwargs)
        if action is Action.READ_GRAD:
            return self._read_grad(args[0], func)
        if action in (Action.SET_GRAD, Action.RETAIN_GRAD):
            with recorder:
                stack = recorder.locate()
                if action is Action.SET_GRAD:
                    self._training.cleared(args[:1])
                else:
                    recorder.event(RetainGrad(stack, recorder.node_of(args[0])))
            return func(*args, **kwargs)
        return self._run(function, func, args, kwargs)

    def _guard(
        self, function: Function, func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Runs an operation of a step that is not traced."""
        result = func(*args, **kwargs)
        if self._measurements.needs_check(function, args) and self._recorder.is_present:
            with self._recorder:
                self._measurements.check(function, args, kwargs, result)
        return result

    def _run(self, function: Function, func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        recorder, operations = self._recorder, self._operations
        writes = function.writes or kwargs.get("inplace") is True
        written = args[0] if writes and args else kwargs.get("out")
        operands: Operands | None = None
        with recorder:
            recorder.locate()
            operands = operations.read(args, kwargs, written)
        with recorder.pause:  # torch's own Python code may make Parameters and apply Functions.
            result = func(*args, **kwargs)
        if operands is None:
            return result
        with recorder:
            if function.action is Action.COMPUTE:
                operations.record(function.name, operands, result, written)
                if function.name == "Tensor.zero_" and operands.inputs[0].node in recorder.values.gradients:
                    self._training.cleared(None)
                self._measurements.take(function, args, kwargs, result)
            elif function.action is Action.TO_PYTHON:
                operations.export(function.name, operands, result)
            elif function.action is Action.SET_FLAG:
                operations.set_flag(args[0], operands)
            else:
                operations.set_data(args[0], operands)
                if not _is_called_by_torch():  # `Module.to` only converts what the parameter holds.
                    operations.begin(args[0], args[1])
            recorder.pace.count_operation()
        self.after_operation()
        return result

    def _is_plain_data(self, args: tuple[Any, ...]) -> bool:
        is_constant = self._recorder.values.is_constant
        if args and isinstance(args[0], torch.Tensor):
            return is_constant(args[0])
        return all(map(is_constant, tensors_in(args[:1])))

    def _read_grad(self, tensor: torch.Tensor, getter: Callable[..., Any]) -> Any:
        recorder = self._recorder
        gradient = getter(tensor)
        if recorder.sites.called_by_user() is None:
            with recorder:
                stack = recorder.locate()
                leaf = recorder.values.leaves.get(tensor) if grad_fn(tensor) is None else None
                recorder.event(GradRead(stack, leaf.node if leaf else recorder.node_of(tensor)))
                if gradient is not None and recorder.values.known(gradient) is None:
                    recorder.values.assign(gradient, node := recorder.values.constant("Tensor.grad"))
                    recorder.values.gradients.add(node)
        return gradient


def _is_called_by_torch() -> bool:
    frame = caller(skipping=(PROBE_FOLDER,))
    return frame is not None and frame.f_code.co_filename.startswith(TORCH_FOLDER)


def _capture(arguments: tuple[Any, ...], captured: dict[int, torch.Tensor]) -> None:
    with without_modes():
        for tensor in tensors_in(arguments):
            if is_trainable_leaf(tensor) or (tensor.requires_grad and grad_fn(tensor) is not None):
                captured[id(tensor)] = tensor
