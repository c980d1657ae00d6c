"""Gradient norm by layer, on a logarithmic scale, as SVG."""

from __future__ import annotations

import math
from collections.abc import Sequence

from gradpath.present.picture.drawing import describe, shorten
from gradpath.present.picture.inputs import ObservedTensor
from gradpath.present.picture.links import Links, as_html
from gradpath_rules.queries.gradient_states import State, combined

_LABELS, _BARS, _AXIS = 250, 300, 22
_LONGEST_LABEL = 34
_ROW, _THINNEST_ROW, _USUAL_HEIGHT = 18, 3, 540
_TEXT_HEIGHT = 13
_MOST_TICKS = 5


def plot(parameters: Sequence[ObservedTensor], links: Links) -> str:
    """Returns one row for each module that holds parameters itself, in order of construction."""
    rows: dict[object, list[ObservedTensor]] = {}
    for parameter in sorted(parameters, key=lambda parameter: parameter.node.time):
        rows.setdefault(parameter.node.layer or parameter.node, []).append(parameter)
    gradients = [combined([each.gradient for each in row]) for row in rows.values()]
    powers = [
        math.log10(gradient.norm) for gradient in gradients if gradient.norm and math.isfinite(gradient.norm)
    ] or [0]
    low, high = math.ceil(min(powers)) - 1, math.floor(max(powers)) + 1
    height = max(_THINNEST_ROW, min(_ROW, _USUAL_HEIGHT // len(rows)))
    bottom, every = _AXIS + height * len(rows), math.ceil(_TEXT_HEIGHT / height)

    def across(power: float) -> float:
        return _BARS * (power - low) / (high - low)

    shapes = []
    for power in range(low, high + 1, math.ceil((high - low) / _MOST_TICKS)):
        x = _LABELS + across(power)
        shapes.append(f'<path class="grid" d="M{x:.0f} {_AXIS - 4}V{bottom}"/>')
        shapes.append(f'<text class="tick" x="{x:.0f}" y="12">{10.0**power:g}</text>')
    for number, ((first, *_), gradient) in enumerate(zip(rows.values(), gradients, strict=True)):
        layer, y = first.node.layer, _AXIS + number * height
        name, span = (layer.full_name, layer.span) if layer else (first.name, first.span)
        has_bar = gradient.state is State.GRADIENT and gradient.norm
        length = max(across(math.log10(gradient.norm or 1)), 2) if has_bar else _BARS
        content = f"<title>{as_html(f'{name}: {describe(gradient)}')}</title>"
        content += f'<rect x="{_LABELS}" y="{y}" width="{length:.0f}" height="{height - 1 - height // 6}"/>'
        baseline = y + min(height, _ROW) / 2 + 3
        if number % every == 0:
            label = as_html(shorten(name, _LONGEST_LABEL))
            content += f'<text class="label" x="{_LABELS - 8}" y="{baseline:.0f}">{label}</text>'
            if not has_bar and every == 1:
                content += f'<text x="{_LABELS + 6}" y="{baseline:.0f}">{describe(gradient)}</text>'
        shapes.append(links.to(span, content, f"bar {gradient.state.name.lower()}"))
    size = f'width="{_LABELS + _BARS + 24}" height="{bottom + 8}"'
    return f'<svg class="plot" {size} aria-label="Gradient norm by layer">{"".join(shapes)}</svg>'
