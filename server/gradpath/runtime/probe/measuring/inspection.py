"""The values at the few operations where a model goes wrong without any cut."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..records import Extent
from ..tensors import tensors_in
from .reading import extent, readable, thinned

_FLAT_SLOPE = 1e-3
"""Where a sigmoid, a tanh or a softmax has less than this share of its greatest slope, it is saturated."""
_FEWEST_SAMPLES = 16
_MOST_ROWS = 256

Reading = tuple[tuple[Extent, ...], float | None]
"""The operands, and the share that is flat."""
Inspector = Callable[[Sequence[Any], dict[str, Any], torch.Tensor], Reading | None]


def _dead_units(args: Sequence[Any], kwargs: dict[str, Any], result: torch.Tensor) -> Reading | None:
    """A unit is a channel of an image or a volume, and otherwise an entry of the last axis."""
    if (values := readable(result)) is None or values.dim() < 2:
        return (), None
    axis = 1 if values.dim() > 3 else values.dim() - 1
    if values.numel() < _FEWEST_SAMPLES * values.shape[axis]:
        return (Extent((values.shape[axis],)),), 1.0 if values.numel() >= _FEWEST_SAMPLES and not values.any() else None
    peaks = values.amax([each for each in range(values.dim()) if each != axis])
    return (Extent(tuple(peaks.shape)),), 1 - int(peaks.count_nonzero()) / len(peaks)


def _saturation(slope: Callable[[torch.Tensor], torch.Tensor]) -> Inspector:
    def inspect(args: Sequence[Any], kwargs: dict[str, Any], result: torch.Tensor) -> Reading | None:
        if (values := readable(result)) is None or (given := readable(args[0])) is None:
            return None
        return _spread(given), float((slope(thinned(values).float()) < _FLAT_SLOPE).float().mean())

    return inspect


def _softmax(args: Sequence[Any], kwargs: dict[str, Any], result: torch.Tensor) -> Reading | None:
    axis = args[1] if len(args) > 1 else kwargs.get("dim")
    if (values := readable(result)) is None or (given := readable(args[0])) is None or not isinstance(axis, int):
        return None
    peaks = thinned(values.amax(axis), _MOST_ROWS).float()
    return _spread(given), float((peaks > 1 - _FLAT_SLOPE / 4).float().mean())


def _spread(values: torch.Tensor) -> tuple[Extent, ...]:
    return (extent(thinned(values))._replace(shape=tuple(values.shape)),)


def _shapes(args: Sequence[Any], kwargs: dict[str, Any], result: torch.Tensor) -> Reading | None:
    return tuple(Extent(tuple(each.shape)) for each in tensors_in(args[:2])), None


def _ranges(args: Sequence[Any], kwargs: dict[str, Any], result: torch.Tensor) -> Reading | None:
    return tuple(map(extent, tensors_in(args[:2]))), None


def _outer_broadcast(args: Sequence[Any], kwargs: dict[str, Any], result: torch.Tensor) -> Reading | None:
    if len(args) < 2 or not isinstance(args[0], torch.Tensor) or not isinstance(args[1], torch.Tensor):
        return None
    return _shapes(args, kwargs, result) if result.numel() > args[0].numel() == args[1].numel() else None


def _swapped_axes(args: Sequence[Any], kwargs: dict[str, Any], result: torch.Tensor) -> Reading | None:
    given, made = tuple(args[0].shape), tuple(result.shape)
    is_swapped = len(given) > 2 and made != given and made == (given[1], given[0], *given[2:]) and min(given[:2]) > 1
    return ((Extent(given),), None) if is_swapped else None


def _mode(args: Sequence[Any], kwargs: dict[str, Any], result: torch.Tensor) -> Reading | None:
    return (), None


MODAL = ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout", "batch_norm")
EVEN_ON_DATA = (*MODAL, "view", "reshape")
INSPECTORS: dict[str, Inspector] = {
    name: inspector
    for names, inspector in {
        "relu relu6": _dead_units,
        "sigmoid expit": _saturation(lambda y: 4 * y * (1 - y)),
        "tanh": _saturation(lambda y: 1 - y * y),
        "softmax": _softmax,
        "mse_loss l1_loss smooth_l1_loss huber_loss cross_entropy": _shapes,
        "gru lstm rnn_tanh rnn_relu multi_head_attention_forward": _shapes,
        "binary_cross_entropy binary_cross_entropy_with_logits nll_loss kl_div": _ranges,
        "add sub rsub mul div truediv": _outer_broadcast,
        " ".join(MODAL): _mode,
        "view reshape": _swapped_axes,
    }.items()
    for name in names.split()
}
"""They go by the operation's name without underscores at its ends."""
