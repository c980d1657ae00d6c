"""The shapes that an input may have: from docstrings, from a module's layers, and from the errors of earlier tries."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence

from torch import nn

Shape = tuple[int, ...]

BATCH, WIDTH = 2, 8
GRID = 4
LENGTH = GRID * GRID
"""A sequence may stand for the patches of a square image."""
_SIDES = (32, 28, 64, 224)
_SAMPLES = 8000
_MOST_WIDTHS = 4
_LONGEST_SIDE = 8192
_MOST_ELEMENTS = 1_000_000
_AXIS_NUMBER = re.compile(r"dim(ension)? \d+|groups=\d+|mat\d|\dD")
_AXES = re.compile(r"[(\[]\s*((?:[\w*]+\s*,\s*)+[\w*]+)\s*,?\s*[)\]]")
_AXIS_SIZES = (
    (re.compile(r"b|n|k|bs|bsz|batch.*"), BATCH),
    (re.compile(r"h|w|height|width"), _SIDES[0]),
    (re.compile(r"t|l|s|seq.*|.*len.*|time.*|.*tokens|.*frames"), LENGTH),
)


def likely_shapes(owner: object) -> list[Shape]:
    """The likeliest comes first."""
    layers = list(owner.modules()) if isinstance(owner, nn.Module) else []
    taken = [shape for layer in layers for shape in _taken_by(layer)]
    widths = [*(width for layer in layers if (width := _width_of(layer)))]
    if isinstance(owner, nn.Module):
        widths += [size for each in owner.parameters() if not nn.parameter.is_lazy(each) for size in each.shape]
    widths = [width for width in dict.fromkeys([*widths, WIDTH]) if width > 1][:_MOST_WIDTHS]
    shapes = taken[: len(_SIDES)] if taken and len(taken[0]) > 3 else taken[:1]
    for width in widths:
        shapes += [(BATCH, width), (BATCH, LENGTH, width), (BATCH, width, WIDTH, WIDTH), (BATCH, WIDTH, WIDTH, width)]
        shapes += [(BATCH, width, LENGTH)]
    rarer = [(BATCH, BATCH, LENGTH, widths[0]), (BATCH, widths[0], GRID, WIDTH, WIDTH), (BATCH, 3, 32, 32)]
    rarer += [(BATCH, widths[0], GRID, GRID)]
    return list(
        dict.fromkeys(
            [*shapes, *taken[: 2 * len(_SIDES)], *rarer, (BATCH, LENGTH), (BATCH, GRID), (BATCH, BATCH), (BATCH,)]
        )
    )


def documented_shape(name: str, docstring: str, width: int) -> Shape | None:
    """Reads `x: (batch, length, dim)` and `x (Tensor[N, 4])`. An axis with an unusual name gets `width`."""
    entry = re.search(rf"^\s*(?::param |- )?{re.escape(name)}\b\s*[:(].*(?:\n(?!\s*\w+\s*[:(]).*)?", docstring, re.M)
    return quoted_shape(entry[0], width) if entry else None


def quoted_shape(text: str, width: int) -> Shape | None:
    for axes in _AXES.findall(text):
        if not re.search(r"Tensor|optional|int\b|float\b", axes):
            shape = tuple(_size_of(axis.strip().lower(), width) for axis in axes.split(","))
            return shape if math.prod(shape) <= _MOST_ELEMENTS else None
    return None


def corrections(sizes: Sequence[int], message: str) -> Iterator[tuple[int, int]]:
    """Yields a size and what to put in its place. An error that quotes the one usually quotes the other."""
    numbers = list(dict.fromkeys(map(int, re.findall(r"(?<![\d.])\d{1,5}(?!\d)", _AXIS_NUMBER.sub("", message)))))
    for wrong in (size for size in dict.fromkeys(sizes) if size in numbers):
        for right in (number for number in numbers if number != wrong and 0 < number <= _LONGEST_SIDE):
            if math.prod(right if size == wrong else size for size in sizes) <= _MOST_ELEMENTS:
                yield wrong, right


def vocabulary_of(owner: object) -> int | None:
    """The number of rows of the module's first layer, if that is an embedding."""
    layers = owner.modules() if isinstance(owner, nn.Module) else ()
    first = next((each for each in layers if isinstance(each, nn.Embedding) or _width_of(each)), None)
    return first.num_embeddings if isinstance(first, nn.Embedding) else None


def _size_of(axis: str, width: int) -> int:
    return int(axis) if axis.isdigit() else next((size for name, size in _AXIS_SIZES if name.fullmatch(axis)), width)


def _width_of(layer: nn.Module) -> int | None:
    if isinstance(layer, nn.LayerNorm):
        return layer.normalized_shape[-1]
    names = ("in_features", "in_channels", "input_size", "embed_dim", "num_features", "num_channels", "embedding_dim")
    return next((size for name in names if type(size := vars(layer).get(name)) is int), None)


def _taken_by(layer: nn.Module) -> list[Shape]:
    width = _width_of(layer) or WIDTH
    if isinstance(layer, nn.modules.conv._ConvNd):
        axes = len(layer.kernel_size)
        sides = _SIDES if axes == 2 else (32, 1024) if axes == 1 else (LENGTH,)
        shapes = [(BATCH, width, *[side] * axes) for side in sides]
        if axes == 1 and width == 1:  # Sound, which a model often takes without its one channel.
            shapes += [(BATCH, _SAMPLES), (BATCH, 1, _SAMPLES)]
        return shapes + [(BATCH, width, LENGTH, side, side) for side in _SIDES[2:] if axes == 3 and width <= 3]
    if isinstance(layer, (nn.RNNBase, nn.MultiheadAttention)):
        return [(BATCH, LENGTH, width)]
    return [(BATCH, width)] if isinstance(layer, (nn.Linear, nn.RNNCellBase)) else []
