"""Pieces of sentences. They are Markdown that also reads as plain text: the user's own text is always a code span."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence

from gradpath.check import Place
from gradpath.check.reports import Reader
from gradpath_rules.flow.nodes import Cut, Flow, Node, Origin
from gradpath_rules.queries.naming import full_name
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

SEPARATOR = "\n\n---\n\n"

Linker = Callable[[Place], str]
"""Gives the address of a place, escaped for a Markdown link."""

_MOST_LISTED = 4
_MOST_FULL_NAMES = 4
_EFFECTS = {
    Cut.DATA: "unwraps the graph",
    Cut.REWRAP: "starts a new graph",
    Cut.FORCED_FLAG: "starts a new graph",
    Cut.TO_PYTHON: "takes the value out of torch",
    Cut.NON_DIFFERENTIABLE: "is not differentiable",
    Cut.DETACH: "detaches it from the graph",
    Cut.NO_GRAD: "turns gradients off",
    Cut.FROZEN: "freezes it",
    Cut.STATE_DICT: "gives detached copies",
    Cut.SAMPLE: "is not reparameterised",
    Cut.CHECKPOINT: "has no input that requires grad",
    Cut.FIRST_ORDER: "builds no graph without `create_graph`",
}


def literal(text: str) -> str:
    """A code span that nothing in the text can end."""
    text = "".join(each if each.isprintable() else " " for each in text).strip() or "?"
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def inert(message: str) -> str:
    """A finding's message, whose quotes of the user's text can no longer make a link or a tag."""
    pieces = message.split("`")
    return "".join(
        literal(piece) if index % 2 else re.sub(r"[\\\[<*]", r"\\\g<0>", piece) for index, piece in enumerate(pieces)
    )


def listed(items: Sequence[str]) -> str:
    items = list(dict.fromkeys(items))
    if len(items) > _MOST_LISTED:
        items = [*items[: _MOST_LISTED - 1], f"{len(items) - _MOST_LISTED + 1} more"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def names_of(nodes: Sequence[Node]) -> str:
    """The nodes' names as a list, trainables first. In a long list, a layer stands for its parameters."""
    ordered = sorted(nodes, key=lambda node: node.origin is not Origin.LEAF)
    by_layer = len(nodes) > _MOST_FULL_NAMES
    names = (
        node.layer.full_name if by_layer and node.layer and node.layer.parent else full_name(node) or node.operation
        for node in ordered
    )
    return listed([literal(name) for name in names])


def shortened(sentences: Sequence[str], most: int, things: str) -> list[str]:
    """At most so many sentences, the last of which counts any that are left out."""
    if len(sentences) <= most:
        return list(sentences)
    return [*sentences[: most - 1], f"… and {len(sentences) - most + 1} more {things}."]


def only_zeroes(cut: Node) -> bool:
    return any(edge.flow is Flow.ZERO for edge in cut.edges)


def effect_of(cut: Node) -> str:
    assert cut.cut
    return "has a gradient of zero" if only_zeroes(cut) else _EFFECTS[cut.cut]


class Phrases:
    """Words for places and cuts, addressed to a reader who is looking at the file at `path`."""

    def __init__(self, path: str, read: Reader, link: Linker | None = None) -> None:
        self._path, self._read, self._code, self._link = path, read, Code(read), link

    def where(self, span: Span) -> str:
        place = Place.of(span, self._read(span.path))
        line = f"line {place.line}{f' of cell {place.cell}' if place.cell else ''}"
        line = f"[{line}]({self._link(place)})" if self._link else line
        return f"{line}{'' if span.path == self._path else f' in {literal(os.path.basename(span.path))}'}"

    def quote(self, span: Span) -> str:
        return literal(self._code.quote(span))

    def code_at(self, span: Span) -> str:
        return f"{self.quote(span)} on {self.where(span)}"

    def cut(self, node: Node) -> str:
        """The clause for a cut, such as "`h.data` on line 9 unwraps the graph"."""
        return f"{self.code_at(node.cause or node.span)} {effect_of(node)}"
