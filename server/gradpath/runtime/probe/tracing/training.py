"""Recording and counting the calls to backward, and the steps of optimizers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple

import torch

from ..locating.sites import PROBE_FOLDER, caller, callers_of
from ..records import Backward, BackwardEnded, Input, Rank, Role, Step, ZeroGrad
from . import sharding
from .recorder import Recorder
from .tensors import grad_fn, tensors_in


@dataclass
class Tally:
    backwards: int = 0
    derivatives: int = 0
    """Calls to `autograd.grad`, of which one Jacobian makes many."""
    steps: Counter[int] = field(default_factory=Counter)
    """The real ones, by optimizer."""
    backwards_since_step: int = 0


class _Stepping(NamedTuple):
    frame: FrameType | None
    had_gradients: bool


class Training:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.tally = Tally()
        self.before_training: Callable[[], None] = lambda: None
        """It is called when an optimizer is made, and before each backward call."""
        self.before_backward: Callable[[], None] = lambda: None
        self.after_progress: Callable[[], None] = lambda: None
        """It is called on the recorded thread after each backward call and step. It may end the program."""
        self._stepping: dict[int, _Stepping] = {}
        self.last_error: BaseException | None = None
        """What the latest backward call to fail has raised."""
        self._rank: Rank | None = None

    def backward(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """`Tensor.backward`, `autograd.backward` or `autograd.grad`, which get their options by keyword from torch."""
        recorder = self._recorder
        accumulates = function is not torch.autograd.grad
        roots: tuple[int, ...] = ()
        wanted: list[torch.Tensor] = []
        with recorder:
            recorder.locate()
        self.before_training()
        self.before_backward()
        with recorder:
            recorder.inventory.survey()
            self.announce_rank()
        with recorder:
            wanted = list(tensors_in(kwargs.get("inputs") if accumulates else args[1]))
            roots = tuple(map(self._root, tensors_in(args[0])))
            keep = kwargs.get("retain_graph")
            retains = bool(kwargs.get("create_graph") if keep is None else keep)
            inputs = tuple(map(recorder.node_of, wanted))
            recorder.sink(Backward(recorder.values.stack, roots, retains, accumulates, inputs))
        recorder.values.folding.restart()

        def call() -> Any:
            result = function(*args, **kwargs)
            if not accumulates:
                with recorder:
                    self._record_derivatives(wanted, result, () if kwargs.get("create_graph") else roots)
            return result

        try:
            result = self.propagate(call)
        except BaseException as error:
            self.last_error = error
            recorder.sink(BackwardEnded(raised=True, accumulates=accumulates))
            raise
        recorder.sink(BackwardEnded(raised=False, accumulates=accumulates))
        self._count_backward(accumulates)
        self.after_progress()
        return result

    def propagate(self, call: Callable[[], Any]) -> Any:
        """Hooks and recomputation run the user's code again, which is no part of the forward graph."""
        recorder = self._recorder
        recorder.gradients.listening = True
        try:
            with recorder.pause:
                return call()
        finally:
            recorder.gradients.listening = False
            with recorder:
                recorder.gradients.report()

    def add_optimizer(self, optimizer: torch.optim.Optimizer) -> None:
        inventory = self._recorder.inventory
        is_first = not inventory.optimizers
        inventory.survey_optimizer(optimizer)
        if is_first:  # A timeout may come before the next chance to name the layers.
            inventory.survey()
            self.announce_rank()
        self.before_training()

    def before_step(self, optimizer: torch.optim.Optimizer, *_: object) -> None:
        with self._recorder:
            frame = caller(skipping=(PROBE_FOLDER,))
            outer = self._stepping.get(id(optimizer))
            # A subclass's step may call its base's, which runs the hooks again. A step that raised never ends.
            if not (outer and outer.frame in callers_of(frame)):
                self._stepping[id(optimizer)] = _Stepping(frame, _has_gradients(optimizer))

    def after_step(self, optimizer: torch.optim.Optimizer, *_: object) -> None:
        recorder, begun = self._recorder, self._stepping.get(id(optimizer))
        if begun and begun.frame in callers_of(caller(skipping=(PROBE_FOLDER,))):
            return
        had_gradients = self._stepping.pop(id(optimizer)).had_gradients if begun else False
        in_backward = recorder.gradients.listening  # A hook steps, perhaps on autograd's own thread.
        if not (in_backward or recorder.active):
            return
        with recorder:
            if in_backward:
                number = recorder.inventory.id_of(optimizer)
            else:
                recorder.locate()
                number = recorder.inventory.survey_optimizer(optimizer)
            # A GradScaler tells a fused optimizer to skip by this attribute, and does not call any other at all.
            is_real = (had_gradients or _has_gradients(optimizer)) and not getattr(optimizer, "found_inf", False)
            if number:
                recorder.event(Step(recorder.values.stack, number, is_real))
            if number and is_real:
                self.tally.steps[number] += 1
                self.tally.backwards_since_step = 0
        if not in_backward:
            self.after_progress()

    def cleared(self, tensors: Iterable[torch.Tensor] | None, optimizer: int | None = None) -> None:
        """`tensors` is None where it is not known whose gradients they were."""
        recorder = self._recorder
        leaves_of = recorder.inventory.leaves_of
        nodes = None if tensors is None else tuple(leaf.node for tensor in tensors for leaf in leaves_of(tensor))
        recorder.event(ZeroGrad(recorder.values.stack, nodes, optimizer))

    def announce_rank(self) -> None:
        if (rank := sharding.rank()) and rank != self._rank:
            self._rank = rank
            self._recorder.sink(rank)

    def forget(self) -> None:
        """A forked process counts its own training."""
        self.tally, self._rank = Tally(), None

    def _count_backward(self, accumulates: bool) -> None:
        if accumulates:
            self.tally.backwards += 1
            self.tally.backwards_since_step += 1
        else:
            self.tally.derivatives += 1

    def _root(self, tensor: torch.Tensor) -> int:
        node = self._recorder.node_of(tensor)
        self._recorder.gradients.watch(tensor, node)
        return node

    def _record_derivatives(self, wanted: list[torch.Tensor], gradients: Any, roots: tuple[int, ...]) -> None:
        """`roots` are those that a derivative is cut from. With `create_graph`, one without a graph is constant."""
        recorder, values = self._recorder, self._recorder.values
        for tensor, gradient in zip(wanted, gradients, strict=False):
            if gradient is None:
                continue
            if grad_fn(tensor) is not None:  # Autograd stops short of its hook.
                recorder.gradients.arrive(recorder.node_of(tensor), gradient)
            if grad_fn(gradient) is None and roots:
                values.assign(gradient, values.add(Role.FIRST_ORDER, "grad", [Input(root, 0) for root in roots]))
            else:
                values.known(gradient)


def _has_gradients(optimizer: torch.optim.Optimizer) -> bool:
    return any(parameter.grad is not None for group in optimizer.param_groups for parameter in group["params"])
