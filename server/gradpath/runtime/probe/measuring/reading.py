"""Reading numbers out of tensors of any kind, without changing them."""

from __future__ import annotations

import math
from typing import Any

import torch

from ..records import Extent

_PLAIN = (torch.Tensor, torch.nn.Parameter)
_USUAL_FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)


def readable(value: Any) -> torch.Tensor | None:
    """The floating values, without their graph. Sparse, fake, empty and quantised tensors have none to read."""
    if type(value) not in _PLAIN:
        if not (isinstance(value, torch.Tensor) and hasattr(value, "to_local")):
            return None
        # A DTensor's whole value would take a collective that other ranks never join.
        return readable(getattr(value, "_local_tensor", None))
    if value.dtype not in _USUAL_FLOATS or value.layout is not torch.strided or value.is_nested or not value.numel():
        return None
    if not value.is_cpu and (value.is_meta or (value.is_cuda and torch.cuda.is_current_stream_capturing())):
        return None
    detached: torch.Tensor = value.detach()
    return detached


def is_finite(values: torch.Tensor) -> bool:
    """A sum is the quickest pass over the values. It is not finite if one of them is not, or if it overflows."""
    return math.isfinite(values.sum()) or math.isfinite(values.abs().max())


def extent(value: Any, where: torch.Tensor | None = None) -> Extent:
    """`where` picks the elements that count, if it fits the value's shape."""
    if not isinstance(value, torch.Tensor):
        return Extent(None, float(value), float(value))
    if (values := readable(value)) is None:
        return Extent(tuple(value.shape))
    if where is not None and values.dim() <= where.dim() and _fits(values.shape, where.shape):
        values = values.expand(where.shape)[where]
    return Extent(tuple(value.shape), float(values.min()), float(values.max()))


def holds_gradient(parameter: torch.Tensor) -> bool:
    """Returns whether `.grad` has anything but zeros."""
    if (gradient := parameter.grad) is None:
        return False
    if (values := readable(gradient)) is None:
        return True
    return bool(thinned(values).any() or values.any())


def thinned(values: torch.Tensor, most: int = 512) -> torch.Tensor:
    """Evenly spaced elements. The stride is odd, so that it does not fall on one column."""
    flat = values.reshape(-1)
    return flat if len(flat) <= most else flat[:: len(flat) // most | 1]


def _fits(shape: torch.Size, into: torch.Size) -> bool:
    return all(size in (1, other) for size, other in zip(reversed(shape), reversed(into), strict=False))
