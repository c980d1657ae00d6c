"""Placing boxes and routing arrows, with grandalf's layered layout."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from grandalf.graphs import Edge, Graph, Vertex
from grandalf.layouts import SugiyamaLayout

from gradpath.present.picture.diagram import Box

BOX_HEIGHT = 42
_GAP_ACROSS, _GAP_DOWN, _MARGIN = 24, 26, 8

Point = tuple[float, float]


class Arrow(NamedTuple):
    source: Box
    target: Box
    points: list[Point]
    """The arrow's route, from centre to centre."""


@dataclass
class Layout:
    centres: dict[Box, Point] = field(default_factory=dict)
    arrows: list[Arrow] = field(default_factory=list)
    width: float = _MARGIN
    height: float = 0


@dataclass
class _View:
    """The attributes that grandalf reads and fills in, for a vertex or for an edge."""

    w: float = 0
    h: float = BOX_HEIGHT
    xy: Point = (0, 0)
    path: list[Point] = field(default_factory=list)

    def setpath(self, points: list[Point]) -> None:
        self.path = points


def lay_out(widths: Mapping[Box, float]) -> Layout:
    """The layout of boxes that are given sources first.

    Ranking from the loss backwards puts each parameter just above its use.
    """
    position = {box: number for number, box in enumerate(widths)}
    vertices = {box: Vertex(box) for box in widths}
    for box, vertex in vertices.items():
        vertex.view = _View(widths[box])
    edges: dict[tuple[Box, Box], Edge] = {}
    for target in widths:
        for source in filter(position.__contains__, target.sources):
            earlier, later = sorted((source, target), key=position.__getitem__)
            if (earlier, later) not in edges:
                edge = edges[earlier, later] = Edge(vertices[later], vertices[earlier], data=[])
                edge.view = _View()
            edges[earlier, later].data.append((source, target))
    layout = Layout()
    parts = sorted(Graph(list(vertices.values()), list(edges.values())).C, key=lambda part: -len(part.sV))
    for part in (part for part in parts if len(part.sV) > 1):
        _place_part(part, layout)
    _stack([box for box in widths if box not in layout.centres], widths, layout)
    return layout


def _place_part(part: Graph, layout: Layout) -> None:
    engine = SugiyamaLayout(part)
    engine.xspace, engine.yspace, engine.dw = _GAP_ACROSS, _GAP_DOWN, 0
    engine.init_all(inverted_edges=[])
    engine.draw()
    views = [vertex.view for vertex in part.sV]
    across = [x for edge in part.sE for x, _ in edge.view.path]
    across += [view.xy[0] + side * view.w / 2 for view in views for side in (-1, 1)]
    shift, bottom = layout.width - min(across), max(view.xy[1] for view in views) + BOX_HEIGHT / 2 + _MARGIN

    def moved(point: Point) -> Point:
        return point[0] + shift, bottom - point[1]

    layout.centres.update((vertex.data, moved(vertex.view.xy)) for vertex in part.sV)
    for edge in part.sE:
        points = [moved(point) for point in edge.view.path]
        for source, target in edge.data:
            layout.arrows.append(Arrow(source, target, points if source is edge.v[0].data else points[::-1]))
    layout.width = max(across) + shift + _GAP_ACROSS
    layout.height = max(layout.height, *(y + BOX_HEIGHT / 2 + _MARGIN for _, y in layout.centres.values()))


def _stack(loose: list[Box], widths: Mapping[Box, float], layout: Layout) -> None:
    """Put the boxes that no arrow joins in a column at the side."""
    widest = max((widths[box] for box in loose), default=0)
    for number, box in enumerate(loose):
        layout.centres[box] = layout.width + widest / 2, _MARGIN + BOX_HEIGHT / 2 + number * (BOX_HEIGHT + _MARGIN)
    layout.width += widest + _MARGIN
    layout.height = max(layout.height, _MARGIN + len(loose) * (BOX_HEIGHT + _MARGIN))
