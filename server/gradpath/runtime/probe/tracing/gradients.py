"""Whether gradient really arrives. Only autograd's hooks can tell: `requires_grad` is True again after a rewrap."""

from __future__ import annotations

import contextlib
import math
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.utils.hooks import RemovableHandle

from ..identity import IdentityMap
from ..measuring.pace import Pace
from ..measuring.reading import holds_gradient
from ..records import Gradient, Sink
from ..tensors import grad_fn, without_modes

_Norm = float | torch.Tensor | None


class Arrivals(NamedTuple):
    """What one backward call gave the leaves."""

    norms: dict[int, float | None]
    """It is empty in a step that is not sampled."""
    fed: set[int]
    scale: float | None
    """That of a GradScaler."""


class Gradients:
    """The gradient hooks. On a GPU they run on autograd's threads, so they only append, and `report` does the rest."""

    def __init__(self, sink: Sink, pace: Pace) -> None:
        self._sink = sink
        self._pace = pace
        self._is_suspicious = False
        self._fed: set[int] = set()
        self.leaves: set[int] = set()
        self._hooks: IdentityMap[torch.Tensor, RemovableHandle] = IdentityMap()
        self._arrived: list[tuple[int, _Norm, bool | None]] = []
        self._scalings: list[tuple[float, Callable[[], float]]] = []
        self.listening = False
        """It is set during each backward call that the probe sees."""
        self.unwatched: dict[int, _Norm] = {}
        """The latest norms from backward calls that the probe did not see, such as those of another thread."""
        self._is_closed = False

    def watch(self, tensor: torch.Tensor, node: int) -> None:
        if (function := grad_fn(tensor)) is not None:
            # The hook is on the graph, not the tensor, which must stay as it is for pickling.
            position, watched = tensor.output_nr, function.metadata.setdefault(id(self), set())
            if (position, node) not in watched:
                watched.add((position, node))
                function.register_prehook(lambda gradients: self.arrive(node, gradients[position]))
        elif tensor.requires_grad and self._hooks.get(tensor) is None:
            self._hooks.set(tensor, tensor.register_hook(_Hook(self, node, tensor)))

    def unwatch(self, tensor: torch.Tensor) -> None:
        if handle := self._hooks.pop(tensor):
            handle.remove()
            # torch installs hooks only when it makes this table, which must be made anew after a swap.
            tensor._backward_hooks = tensor._backward_hooks or None

    def watch_scaling(self, scaled: torch.Tensor, node: float, read_scale: Callable[[], float]) -> None:
        """The gradient that flows back through a GradScaler's product is too large by its scale."""
        if (function := grad_fn(scaled)) is not None:
            function.register_prehook(lambda _: self._scalings.append((node, read_scale)))

    def suspect(self) -> None:
        """Something is not finite, so this backward call is measured even if its step is not sampled."""
        self._is_suspicious = True

    def arrive(self, node: int, gradient: torch.Tensor | None, leaf: torch.Tensor | None = None) -> None:
        if gradient is None or self._is_closed:
            return
        if node in self.leaves:
            self._fed.add(node)
        if not (self._pace.samples or self._is_suspicious):
            return
        norm: _Norm = None
        adds = None
        with contextlib.suppress(Exception), without_modes():  # Batched, nested and meta tensors have no norm to read.
            norm = _measure(gradient)
            adds = holds_gradient(leaf) if leaf is not None and self._pace.traces else None
        if self.listening:
            self._arrived.append((node, norm, adds))
        else:
            self.unwatched[node] = norm

    def report(self, is_traced: bool = True) -> Arrivals:
        """Reading a number waits for the GPU, so all the norms of a backward call are read together."""
        arrived, self._arrived = self._arrived, []
        scalings, self._scalings = self._scalings, []
        scaled_at, read_scale = max(scalings, key=lambda scaling: scaling[0], default=(0, lambda: 1.0))
        scale = read_scale() or 1.0
        fed, self._fed, self._is_suspicious = self._fed, set(), False
        read = _read([norm for _, norm, _ in arrived if isinstance(norm, torch.Tensor)])
        norms = {}
        for node, measured, adds in arrived:
            norm = read.get(id(measured)) if isinstance(measured, torch.Tensor) else measured
            norm = norm / scale if norm and node < scaled_at else norm
            if node in self.leaves:
                norms[node] = norm
            if is_traced:
                self._sink(Gradient(node, norm, adds))
        return Arrivals(norms, fed, scale if scalings else None)

    def report_unwatched(self) -> None:
        self._arrived += [(node, norm, None) for node, norm in self.unwatched.copy().items()]
        self.report()

    def close(self) -> None:
        self._is_closed = True
        for tensor, _ in self._hooks.items():
            self.unwatch(tensor)


class _Hook:
    __torch_unserializable__ = True  # Otherwise torch warns whenever the tensor is saved.

    def __init__(self, gradients: Gradients, node: int, leaf: torch.Tensor) -> None:
        self._gradients, self._node, self._leaf = gradients, node, weakref.ref(leaf)

    def __call__(self, gradient: torch.Tensor | None) -> None:
        self._gradients.arrive(self._node, gradient, self._leaf())


def _measure(gradient: Any) -> _Norm:
    """The norm on the CPU. On an accelerator, a tensor of the norm and the largest magnitude, which is not awaited."""
    gradient = gradient.detach()
    if hasattr(gradient, "to_local"):  # A DTensor's whole norm would take a collective that other ranks never join.
        gradient = gradient.to_local()
    if gradient.is_sparse:
        gradient = gradient.coalesce().values()
    if not gradient.numel():
        return 0.0
    wide = torch.float32 if gradient.element_size() < 4 else None
    norm = torch.linalg.vector_norm(gradient, dtype=wide)
    if not gradient.is_cpu:
        return torch.stack([norm, torch.linalg.vector_norm(gradient, math.inf, dtype=wide)]).float()
    if 0 < (exact := float(norm)) < math.inf:
        return exact
    # The squares may have underflowed or overflowed, which the gradient itself has not.
    largest = float(gradient.abs().max())
    return largest * float(torch.linalg.vector_norm(gradient / largest)) if 0 < largest < math.inf else exact


def _read(pairs: list[torch.Tensor]) -> dict[int, float]:
    """Returns the norms by the id of each pair, with one transfer for each device."""
    norms = {}
    for device in {pair.device for pair in pairs}:
        if device.type == "meta" or (device.type == "cuda" and torch.cuda.is_current_stream_capturing()):
            continue
        local = [pair for pair in pairs if pair.device == device]
        for pair, (norm, largest) in zip(local, torch.stack(local).tolist(), strict=True):
            norms[id(pair)] = norm if 0 < norm < math.inf else largest
    return norms
