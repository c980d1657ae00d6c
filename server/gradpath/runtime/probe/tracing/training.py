"""Recording and counting the calls to backward."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import torch

from ..records import Backward, BackwardEnded, Input, Rank, Role, ZeroGrad
from ..tensors import grad_fn, tensors_in
from . import sharding
from .losses import Loss, Losses
from .recorder import Recorder


@dataclass
class Tally:
    backwards: int = 0
    derivatives: int = 0
    """Calls to `autograd.grad`, of which one Jacobian makes many."""
    steps: Counter[Hashable] = field(default_factory=Counter)
    """The real ones, by the lineage of their optimizer."""
    backwards_since_step: int = 0
    has_nonfinite: bool = False


class Training:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.tally = Tally()
        self.before_training: Callable[[], None] = lambda: None
        """It is called when an optimizer is made, and before each backward call."""
        self.before_backward: Callable[[], None] = lambda: None
        self.after_progress: Callable[[], None] = lambda: None
        """It is called on the recorded thread after each backward call and step. It may end the program."""
        self._losses = Losses(recorder)
        self.last_error: BaseException | None = None
        """What the latest backward call to fail has raised."""
        self._rank: Rank | None = None

    def backward(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """`Tensor.backward`, `autograd.backward` or `autograd.grad`, which get their options by keyword from torch."""
        recorder = self._recorder
        accumulates = function is not torch.autograd.grad
        roots: tuple[int, ...] = ()
        wanted: list[torch.Tensor] = []
        stack = 0
        with recorder:
            stack = recorder.glance()
        self.before_training()
        self.before_backward()
        if is_traced := recorder.pace.traces:
            with recorder:
                recorder.inventory.survey()
                self.announce_rank()
            with recorder:
                wanted = list(tensors_in(kwargs.get("inputs") if accumulates else args[1]))
                roots = tuple(map(self._root, tensors_in(args[0])))
                keep = kwargs.get("retain_graph")
                retains = bool(kwargs.get("create_graph") if keep is None else keep)
                recorder.sink(Backward(stack, roots, retains, accumulates, tuple(map(recorder.node_of, wanted))))
            recorder.values.folding.restart()
        loss = Loss(stack)
        with recorder:
            loss = self._losses.read(stack, args[0]) if accumulates else loss

        def call() -> Any:
            result = function(*args, **kwargs)
            if is_traced and not accumulates:
                with recorder:
                    self._record_derivatives(wanted, result, () if kwargs.get("create_graph") else roots)
            return result

        try:
            result = self.propagate(call, loss if accumulates else None)
        except BaseException as error:
            self.last_error = error
            if is_traced:
                recorder.sink(BackwardEnded(raised=True, accumulates=accumulates))
            raise
        if is_traced:
            recorder.sink(BackwardEnded(raised=False, accumulates=accumulates))
        self._count_backward(accumulates)
        with recorder:
            recorder.sampler.end_backward(is_a_step=accumulates and not recorder.inventory.has_optimizer)
        self.after_progress()
        return result

    def propagate(self, call: Callable[[], Any], loss: Loss | None) -> Any:
        """Hooks and recomputation run the user's code again, which is no part of the forward graph."""
        recorder = self._recorder
        recorder.gradients.listening = True
        is_traced = recorder.pace.traces
        try:
            with recorder.pause:
                return call()
        finally:
            recorder.gradients.listening = False
            with recorder:
                arrivals = recorder.gradients.report(is_traced)
                if loss:
                    self.tally.has_nonfinite |= self._losses.account_for(loss, arrivals)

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
