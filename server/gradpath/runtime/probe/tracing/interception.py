"""Hooks and wrappers for what a mode does not see. Each is a feature that a change in torch can cost on its own."""

from __future__ import annotations

import math
import os
import pkgutil
from typing import Any

import torch

from ..locating.running import constructing_file, is_constructor_of
from ..locating.sites import PROBE_FOLDER, TORCH_FOLDER, Frames, caller
from ..patches import Original, Patches
from ..records import Input, Role
from ..tensors import grad_fn, tensors_in
from . import modes
from .observer import Observer
from .operations import Operands, Operations
from .recorder import Recorder
from .steps import Steps
from .training import Training

_DISTRIBUTED = os.path.join(TORCH_FOLDER, "distributed", "")


class Interception:
    def __init__(self, recorder: Recorder, operations: Operations, training: Training, observer: Observer) -> None:
        self._recorder = recorder
        self._operations = operations
        self._training = training
        self._steps = Steps(recorder, training)
        self._observer = observer

    def install(self, patches: Patches) -> None:
        feature, wrap = self._recorder.notes.feature, patches.wrap

        def hook(registrar: str, function: Any) -> None:
            patches.callback(pkgutil.resolve_name(registrar)(function).remove)

        with feature("a cut by `nn.Parameter(...)` is not located"):
            wrap(torch.nn.Parameter, "__new__", self._rewrap)
        with feature("a cut by `Variable(...)` is not located"):
            wrap(torch.autograd.Variable, "__new__", self._rewrap)
        with feature("an array is not followed through `from_numpy`"):
            wrap(torch, "from_numpy", self._from_numpy)
        with feature("a cut inside a custom `autograd.Function` is not located"):
            wrap(torch.autograd.Function, "apply", self._apply)
        with feature("a cut by `inference_mode` is not located"):
            wrap(torch.inference_mode, "__enter__", self._enter_inference_mode)
        if hasattr(torch.utils, "swap_tensors"):
            wrap(torch.utils, "swap_tensors", self._swap)
        with feature("layers are not shown where they are made"):
            wrap(torch.nn.Module, "__init__", self._construct)
            wrap(torch.nn.Module, "__setstate__", self._construct)
            wrap(torch.optim.Optimizer, "__init__", self._construct)
        with feature("sharded parameters are not named"):
            hook("torch.nn.modules.module:register_module_parameter_registration_hook", self._register)
        with feature("loaded weights are taken for fresh ones"):
            wrap(torch.nn.Module, "load_state_dict", self._load)
        with feature("`zero_grad` is not seen"):
            wrap(torch.nn.Module, "zero_grad", self._zero_grad)
            wrap(torch.optim.Optimizer, "zero_grad", self._zero_grad)
        with feature("the steps of optimizers are not counted"):
            hook("torch.optim.optimizer:register_optimizer_step_pre_hook", self._steps.before)
            hook("torch.optim.optimizer:register_optimizer_step_post_hook", self._steps.after)
        with feature("steps are slower"):
            modes.skip_updates(patches)
        with feature("attention may round differently in inference"):
            modes.keep_fast_paths(patches)
        with feature("norms include the scale of a GradScaler"):
            scaler = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler
            self._cover_scaler(patches, scaler)

    def _cover_scaler(self, patches: Patches, base: type) -> None:
        """A subclass, such as FSDP's, may scale without calling its base, and may not be imported yet."""
        covered: set[type] = set()

        def cover(kind: Any) -> None:
            if kind not in covered and "scale" in vars(kind):
                covered.add(kind)
                patches.wrap(kind, "scale", self._scale)
            for subclass in kind.__subclasses__():
                cover(subclass)

        cover(base)
        patches.assign(base, "__init_subclass__", classmethod(lambda kind, **_: cover(kind)))

    def _scale(self, original: Original, scaler: Any, *args: Any, **kwargs: Any) -> Any:
        result, recorder = original(scaler, *args, **kwargs), self._recorder
        if recorder.is_present:
            with recorder:
                for scaled in tensors_in(result) if scaler.is_enabled() else ():
                    node = recorder.node_of(scaled) if recorder.pace.traces else math.inf
                    recorder.gradients.watch_scaling(scaled, node, scaler.get_scale)
        return result

    def _rewrap(self, original: Original, kind: type, /, *args: Any, **kwargs: Any) -> Any:
        recorder = self._recorder
        frame = caller(skipping=(PROBE_FOLDER,))
        path = frame.f_code.co_filename if frame else ""
        if issubclass(kind, torch.nn.Parameter) and not recorder.pace.traces and recorder.is_present:
            with recorder:
                recorder.pace.look_again(("parameter", recorder.glance()))
        if not recorder.active or path.startswith(_DISTRIBUTED):  # The inventory recognises a shard by its place.
            with recorder.pause:
                return original(kind, *args, **kwargs)
        operands = Operands()
        with recorder:
            recorder.locate()
            # torch makes Parameters to copy and to load them, which starts a new model rather than a new graph.
            if not path.startswith(TORCH_FOLDER):
                operands = self._operations.read(args, kwargs)
        with recorder.pause:
            result = original(kind, *args, **kwargs)
        with recorder:
            self._operations.rewrap(kind.__name__, operands, result)
            self._operations.begin(result, args[0] if args else kwargs.get("data"))
            if frame and frame.f_code.co_name == "__deepcopy__":
                self._copy_beginning(frame.f_locals.get("self"), result)
        return result

    def _copy_beginning(self, original: Any, copy: torch.Tensor) -> None:
        leaves = self._recorder.values.leaves
        if (source := leaves.get(original)) and (leaf := leaves.get(copy)):
            leaf.beginning = source.beginning

    def _from_numpy(self, original: Original, array: object) -> Any:
        result = original(array)
        if self._recorder.active:
            with self._recorder:
                self._recorder.locate()
                self._operations.record("torch.from_numpy", self._operations.read((array,), {}), result)
        return result

    def _swap(self, original: Original, t1: torch.Tensor, t2: torch.Tensor) -> None:
        """torch refuses to swap a tensor that anything refers to weakly. A parameter stays the leaf that it was."""
        recorder, leaves = self._recorder, []
        with recorder:
            for tensor in (t1, t2):
                self._operations.forget(tensor)
                recorder.named.pop(tensor)
                recorder.nonfinites.forget(tensor)
                leaves.append((tensor, recorder.values.forget(tensor)))
        try:
            with recorder.pause:
                original(t1, t2)
        finally:
            with recorder:
                for tensor, leaf in leaves:
                    if leaf and grad_fn(tensor) is None:
                        recorder.values.identify(tensor, leaf)

    def _apply(self, original: Original, kind: type, /, *args: Any, **kwargs: Any) -> Any:
        """Records one node for a custom Function: its `backward` decides what flows, whatever `forward` does."""
        recorder = self._recorder
        if not recorder.active:
            return original(kind, *args, **kwargs)
        operands, graphs = Operands(), []
        with recorder:
            recorder.locate()
            operands = self._operations.read(args, kwargs)
            graphs = [grad_fn(tensor) for tensor in operands.tensors]
        captured = self._observer.captured = {}
        try:
            with recorder.pause:
                result = original(kind, *args, **kwargs)
        finally:
            self._observer.captured = None
        with recorder:
            outputs = list(tensors_in(result))
            for tensor in (*operands.tensors, *outputs):
                captured.pop(id(tensor), None)
            operands.had_graph |= bool(captured)
            operands.inputs += [Input(recorder.node_of(tensor), "closure") for tensor in captured.values()]
            # A Function may return the very argument that it marked dirty, with a new graph.
            operands.tensors = [t for t, graph in zip(operands.tensors, graphs, strict=True) if grad_fn(t) is graph]
            self._operations.record(kind.__name__, operands, outputs, role=Role.FUNCTION)
            recorder.nonfinites.check(kind.__name__, args, outputs, is_singular=True)
        return result

    def _enter_inference_mode(self, original: Original, context: Any) -> Any:
        if self._recorder.active:
            with self._recorder:
                if context.mode and torch.is_grad_enabled():
                    self._recorder.grad_mode.switch(enabled=False)
        return original(context)

    def _register(self, module: torch.nn.Module, name: str, parameter: torch.Tensor | None) -> None:
        if self._recorder.active and parameter is not None:
            with self._recorder:
                self._recorder.inventory.register(module, name, parameter)

    def _load(self, original: Original, module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        if self._recorder.active:
            with self._recorder:
                self._recorder.inventory.mark_loaded(module)
        return original(module, *args, **kwargs)

    def _zero_grad(self, original: Original, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        recorder = self._recorder
        if recorder.active:
            with recorder:
                recorder.locate()
                if isinstance(owner, torch.nn.Module):
                    self._training.cleared(owner.parameters())
                else:
                    parameters = (parameter for group in owner.param_groups for parameter in group["params"])
                    number = recorder.inventory.id_of(owner) or recorder.inventory.survey_optimizer(owner)
                    self._training.cleared(parameters, number)
        with recorder.pause:
            return original(owner, *args, **kwargs)

    def _construct(self, original: Original, value: object, /, *args: Any, **kwargs: Any) -> None:
        recorder = self._recorder
        original(value, *args, **kwargs)
        if not recorder.is_present:
            return
        with recorder:
            frames, pace = recorder.sites.frames(), recorder.pace
            stack = recorder.sites.number(_outside_constructors(frames, value))
            if isinstance(value, torch.optim.Optimizer):
                pace.look_again(("optimizer", stack))
            recorder.glance()
            recorder.values.stack = stack
            if isinstance(value, torch.nn.Module):
                recorder.inventory.add_module(value, recorder.sites.is_users(constructing_file(value)))
            elif isinstance(value, torch.optim.Optimizer) and pace.traces:
                self._steps.add_optimizer(value)
            elif isinstance(value, torch.optim.Optimizer):
                recorder.inventory.add_untraced(value)


def _outside_constructors(frames: Frames, value: object) -> Frames:
    """A model is made where its class is called, not at its `super().__init__()`."""
    return next((frames[:depth] for depth, (frame, _) in enumerate(frames) if is_constructor_of(frame, value)), frames)
