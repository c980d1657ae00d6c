"""Every place in a file where the graph is cut."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from gradpath import analysis
from gradpath.check import Place
from gradpath.present.hovers.phrases import Linker, Phrases, only_zeroes
from gradpath.project import Project
from gradpath.source import SourceFile
from gradpath_rules.flow.events import Backward
from gradpath_rules.flow.nodes import Cut
from gradpath_rules.queries.provenance import cuts
from gradpath_rules.span import Span


class CutHint(NamedTuple):
    place: Place
    label: str
    text: str
    """The text, as Markdown that also reads as plain text."""


def cut_hints(
    source: SourceFile, project: Project, cancelled: Callable[[], bool] = lambda: False, link: Linker | None = None
) -> list[CutHint]:
    """A hint for each cut in the file, in order. Call it on a deep stack. It may raise `analysis.Cancelled`."""
    phrases = Phrases(source.path, project.read, link)
    hints: dict[Span, CutHint] = {}
    for graph in analysis.graphs(source, project, cancelled):
        # A `.grad` has no graph, and owes that to `backward()`, which cuts nothing that the user computed.
        backwards = {event.span for event in graph.all(Backward) if event.accumulates}
        for node in cuts(graph):
            if (span := node.cause or node.span).path == source.path and span not in hints and span not in backwards:
                label = (
                    "freezes" if node.cut is Cut.FROZEN else "zeroes gradient" if only_zeroes(node) else "cuts graph"
                )
                hints[span] = CutHint(Place.of(span, source), label, f"{phrases.cut(node)}.")
    return [hints[span] for span in sorted(hints)]
