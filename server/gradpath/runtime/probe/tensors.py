"""Questions about a tensor that must not raise, or change what the program does."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from .records import Description

without_modes: Any = getattr(torch._C, "DisableTorchFunction", contextlib.nullcontext)
"""The probe's own operations are none of the program's business. Without this switch they are only slower."""
is_tracing: Any = getattr(torch.jit, "is_tracing", lambda: False)


def tensors_in(value: object) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (tuple, list)):
        for item in value:
            yield from tensors_in(item)


def grad_fn(tensor: torch.Tensor) -> Any:
    try:
        return tensor.grad_fn
    except RuntimeError:  # torch refuses to say for a view that was taken under no_grad, once its base has changed.
        return None


def is_continuous(tensor: torch.Tensor) -> bool:
    dtype = tensor.dtype
    return dtype.is_floating_point or dtype.is_complex


def is_trainable_leaf(tensor: torch.Tensor) -> bool:
    # A view taken under no_grad keeps its base's flag, but gathers nothing.
    return (
        tensor.requires_grad
        and grad_fn(tensor) is None
        and not (tensor._base is not None and tensor._base.requires_grad)
    )


def is_lazy(tensor: torch.Tensor) -> bool:
    return isinstance(tensor, (torch.nn.UninitializedParameter, torch.nn.UninitializedBuffer))


def shape_of(tensor: torch.Tensor) -> tuple[int, ...] | None:
    """Under `jit.trace` and `export` a size is symbolic, and reading it would change what is built."""
    shape = None if tensor.is_nested or is_tracing() else tuple(tensor.shape)
    return shape if shape is not None and all(type(size) is int for size in shape) else None


def describe_tensor(tensor: torch.Tensor) -> Description:
    shape = () if is_lazy(tensor) or tensor.is_nested else tuple(map(int, tensor.shape))
    function = grad_fn(tensor)
    name = None if function is None else type(function).__name__
    return Description(shape, str(tensor.dtype).removeprefix("torch."), str(tensor.device), name)
