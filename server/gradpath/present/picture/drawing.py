"""The path from parameters to loss, as SVG."""

from __future__ import annotations

import unicodedata
from itertools import pairwise

from gradpath.present.picture.diagram import Box, Kind
from gradpath.present.picture.layout import BOX_HEIGHT, Arrow, Point, lay_out
from gradpath.present.picture.links import Links, as_html
from gradpath_rules.queries.gradient_states import Gradient, State

_LONGEST_TITLE = 42
_CHARACTER_WIDTH = 7.3
_PADDING = 24
_MARKERS = "".join(
    f'<marker id="{name}-head" class="{name}" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="6" markerHeight="6"'
    ' orient="auto"><path d="M0 0 8 4 0 8z"/></marker>'
    for name in ("intact", "broken")
)


def draw(boxes: list[Box], links: Links) -> str:
    widths = {box: max(map(_text_width, _labels(box))) + _PADDING for box in boxes}
    layout = lay_out(widths)
    shapes = [_arrow(arrow) for arrow in layout.arrows]
    shapes += [_box(box, layout.centres[box], widths[box], links) for box in boxes]
    size = f'width="{layout.width:.0f}" height="{layout.height:.0f}"'
    return f'<svg class="path" {size} aria-label="The path from parameters to loss">{_MARKERS}{"".join(shapes)}</svg>'


def describe(gradient: Gradient) -> str:
    if gradient.state is State.GRADIENT and gradient.norm is not None:
        return f"gradient {gradient.norm:.3g}"
    return {State.NONFINITE: "NaN or infinite", State.CUT: "no gradient"}.get(gradient.state, gradient.state.value)


def shorten(text: str, length: int) -> str:
    """The end of the text, which says most in a dotted name."""
    return text if len(text) <= length else f"…{text[1 - length :]}"


def _labels(box: Box) -> tuple[str, str]:
    detail = shorten(box.detail, _LONGEST_TITLE)
    return shorten(box.title, _LONGEST_TITLE), f"{detail} · {describe(box.gradient)}" if box.gradient else detail


def _text_width(text: str) -> float:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text) * _CHARACTER_WIDTH


def _box(box: Box, centre: Point, width: float, links: Links) -> str:
    (x, y), (title, detail) = centre, _labels(box)
    tooltip = f"{box.title}\n{links.where(box.span)}"
    if box.gradient and box.gradient.cause:
        tooltip += f"\nCause: {links.where(box.gradient.cause)}"
    corner = BOX_HEIGHT / 2 if box.kind in (Kind.TENSOR, Kind.LOSS) else 4
    content = (
        f"<title>{as_html(tooltip)}</title>"
        f'<rect x="{x - width / 2:.0f}" y="{y - BOX_HEIGHT / 2:.0f}" width="{width:.0f}" height="{BOX_HEIGHT}"'
        f' rx="{corner}"/><text class="name" x="{x:.0f}" y="{y - 3:.0f}">{as_html(title)}</text>'
        f'<text class="detail" x="{x:.0f}" y="{y + 13:.0f}">{as_html(detail)}</text>'
    )
    return links.to(
        box.span, content, f"box {box.kind.value} {box.gradient.state.name.lower() if box.gradient else ''}".strip()
    )


def _arrow(arrow: Arrow) -> str:
    """An arrow as SVG. It leaves and meets boxes upright, and keeps to its lane while it passes a row of them."""
    half = BOX_HEIGHT / 2 if arrow.points[0][1] < arrow.points[-1][1] else -BOX_HEIGHT / 2
    (x, y), steps = arrow.points[0], []
    for (x0, y0), (x1, y1) in pairwise(arrow.points):
        middle = (y0 + y1) / 2
        steps.append(f"V{y0 + half:.0f}C{x0:.0f} {middle:.0f} {x1:.0f} {middle:.0f} {x1:.0f} {y1 - half:.0f}")
    kind = "broken" if arrow.target.kind is Kind.CUT else "intact"
    return f'<path class="arrow {kind}" d="M{x:.0f} {y + half:.0f}{"".join(steps)}" marker-end="url(#{kind}-head)"/>'
