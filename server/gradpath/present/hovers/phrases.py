"""Pieces of sentences. They are Markdown that also reads as plain text: the user's own text is always a code span."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from gradpath.check.reports import Reader
from gradpath_rules.flow.nodes import Cut, Flow, Node
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

SEPARATOR = "\n\n---\n\n"

_MOST_LISTED = 4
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


def listed(items: Sequence[str]) -> str:
    items = list(dict.fromkeys(items))
    if len(items) > _MOST_LISTED:
        items = [*items[: _MOST_LISTED - 1], f"{len(items) - _MOST_LISTED + 1} more"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def only_zeroes(cut: Node) -> bool:
    return any(edge.flow is Flow.ZERO for edge in cut.edges)


class Phrases:
    """Words for places and cuts, addressed to a reader who is looking at the file at `path`."""

    def __init__(self, path: str, read: Reader) -> None:
        self._path, self._read, self._code = path, read, Code(read)

    def where(self, span: Span) -> str:
        source = self._read(span.path)
        cell, line = source.cell_of(span.line) if source else (None, span.line)
        in_cell = "" if cell is None else f" of code cell {cell + 1}"
        return f"line {line}{in_cell}{'' if span.path == self._path else f' in {literal(os.path.basename(span.path))}'}"

    def quote(self, span: Span) -> str:
        return literal(self._code.quote(span))

    def code_at(self, span: Span) -> str:
        return f"{self.quote(span)} on {self.where(span)}"

    def cut(self, node: Node) -> str:
        """The clause for a cut, such as "`h.data` on line 9 unwraps the graph"."""
        assert node.cut
        effect = "has a gradient of zero" if only_zeroes(node) else _EFFECTS[node.cut]
        return f"{self.code_at(node.cause or node.span)} {effect}"
