"""Saying what a name holds: leaf or not, where its gradient goes, and whether a loss gives it one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from gradpath.present.hovers.occurrences import Occurrence, occurrences
from gradpath.present.hovers.phrases import SEPARATOR, Phrases, listed, literal, only_zeroes
from gradpath.present.hovers.subject import subject_at
from gradpath.project import Project
from gradpath.source import SourceFile
from gradpath_rules.flow.events import Backward
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Fact, Node, Origin
from gradpath_rules.queries.gradient_states import losses, obstacles
from gradpath_rules.queries.naming import full_name
from gradpath_rules.queries.provenance import provenance
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

_MOST_CUTS = 3
_MOST_CONTEXTS = 3


class Explanation(NamedTuple):
    span: Span
    name: str
    text: str
    """The text, as Markdown that also reads as plain text."""
    graph: FlowGraph
    focus: Node
    """The node of `graph` whose paths a picture should show: one that is cut off, if any is."""


class _Route(NamedTuple):
    """The path by which a loss depends on a value, and the cut on it, if any."""

    graph: FlowGraph
    cut: Node | None


def explain(
    source: SourceFile, line: int, column: int, project: Project, cancelled: Callable[[], bool] = lambda: False
) -> Explanation | None:
    """The explanation of the tensor or module that is named at a position, if any.

    Call it on a deep stack; it may raise `analysis.Cancelled`.
    """
    if (subject := subject_at(source, line, column)) is None:
        return None
    found, graphs = occurrences(subject, source, project, cancelled)
    if not found:
        return None
    phrases = Phrases(source.path, project.read)
    explainer = _Explainer(phrases.quote(subject.span), phrases, graphs)
    # Of the rounds of a loop, the last says most: `total` is a plain zero only in the first.
    by_text: dict[str, Occurrence] = {}
    for occurrence in {each.calls: each for each in found}.values():
        by_text.setdefault("\n\n".join(explainer.sentences(occurrence)), occurrence)
    texts = [
        f"When called from {phrases.where(each.calls[-1])}:\n\n{text}" if each.calls and len(by_text) > 1 else text
        for text, each in by_text.items()
    ]
    candidates = [(node, each.graph, explainer.route(node)) for each in by_text.values() for node in each.nodes]
    focus, graph, route = max(candidates, key=lambda each: (bool(each[2] and each[2].cut), bool(each[0].edges)))
    name, text = Code(project.read).quote(subject.span), SEPARATOR.join(texts[:_MOST_CONTEXTS])
    return Explanation(subject.span, name, text, route.graph if route else graph, focus)


class _Explainer:
    def __init__(self, name: str, phrases: Phrases, graphs: list[FlowGraph]) -> None:
        self._name, self._phrases = name, phrases
        self._graphs = [graph for graph in graphs if losses(graph)]
        self._obstacles = cache(obstacles)

    def route(self, node: Node) -> _Route | None:
        """The node's path to a loss: one without a cut, if any graph has one."""
        routes = [_Route(g, self._obstacles(g)[node]) for g in self._graphs if node in self._obstacles(g)]
        if not routes and node.origin is Origin.MERGE:  # The program may go on with each choice by itself.
            routes = [route for edge in node.edges if (route := self.route(edge.source))]
        return min(routes, key=lambda route: route.cut is not None, default=None)

    def sentences(self, occurrence: Occurrence) -> Iterator[str]:
        if occurrence.layer:
            yield f"{self._name} is a {literal(occurrence.layer.kind)} module."
            yield from self._from_loss(occurrence.nodes, _names)
            return
        (node,) = occurrence.nodes
        reached, lost = provenance(node)
        yield f"{self._name} {_graph_status(node, bool(lost))}."
        if reached := [each for each in reached if each is not node]:
            yield _destinations(reached, occurrence.graph)
        reasons: dict[str, list[Node]] = {}
        for cut in sorted(lost, key=lambda cut: cut.cut is Cut.FROZEN):
            reasons.setdefault(self._phrases.cut(cut), []).extend(lost[cut])
        for reason, cut_off in list(reasons.items())[:_MOST_CUTS]:
            yield f"{reason}." if node.cut is Cut.FROZEN else f"It is cut off from {_names(cut_off)}: {reason}."
        if node.requires_grad:
            yield from self._from_loss([node], lambda _: "it")

    def _from_loss(self, nodes: Sequence[Node], name: Callable[[Sequence[Node]], str]) -> Iterator[str]:
        """A sentence for each set of the nodes with the same outcome."""
        alike: dict[tuple[str, str], list[Node]] = {}
        for node in nodes:
            if words := self._words_around(node):
                alike.setdefault(words, []).append(node)
        for (before, after), group in list(alike.items())[:_MOST_CUTS]:
            yield f"{before} {name(group)}{after}."

    def _words_around(self, node: Node) -> tuple[str, str] | None:
        """The words before and after the node's name."""
        if (route := self.route(node)) is None:
            holders = [graph for graph in self._graphs if node in graph.nodes]
            return ("No loss in sight depends on", "") if holders and all(g.complete for g in holders) else None
        start = "the loss" if route.graph.all(Backward) else f"the result of {literal(route.graph.entry)}"
        if route.cut is None:
            return f"Gradient from {start} can reach", ""
        how_much = "Only zero" if only_zeroes(route.cut) else "No"
        return f"{how_much} gradient from {start} reaches", f": {self._phrases.cut(route.cut)}"


def _graph_status(node: Node, is_cut: bool) -> str:
    if node.cut is Cut.FROZEN:
        return "is a frozen leaf, and gets no gradient"
    if node.origin is Origin.LEAF or (node.leaf and node.requires_grad is Fact.MUST):
        return "is a leaf: backward stores its gradient in `.grad`"
    if node.origin is Origin.INPUT:
        return "comes from code that is out of sight, and may have a graph"
    if node.requires_grad is Fact.MUST:
        return "has a graph and is not a leaf, so backward leaves its `.grad` None"
    if node.requires_grad is Fact.MAY:
        return "may have a graph"
    return "has no graph" if is_cut else "is a constant: it has no graph, and owes nothing to a trainable"


def _destinations(reached: list[Node], graph: FlowGraph) -> str:
    """The sentence on where a gradient goes.

    A leaf that only may require grad stands for a module that was not followed.
    """
    leaves = [node for node in reached if node.origin is Origin.LEAF and node.requires_grad is Fact.MUST]
    modules = [node for node in reached if node.origin is Origin.LEAF and node.requires_grad is not Fact.MUST]
    # A constructor's arguments are mostly sizes.
    inputs = [node for node in reached if node.origin is Origin.INPUT and (node.is_tensor or node.time > graph.began)]
    perhaps = [_names(modules)] if modules else []
    perhaps += [f"whatever lies behind {_names(inputs)}"] if inputs else []
    beyond = ", or ".join(perhaps) or ("code that was not followed" if len(leaves) < len(reached) else "")
    if not leaves:
        return f"Its gradient may reach {beyond}."
    return f"Its gradient reaches {_names(leaves)}{beyond and f', and may reach {beyond}'}."


def _names(nodes: Sequence[Node]) -> str:
    """The nodes' names as a list, trainables first. In a long list, a layer stands for its parameters."""
    ordered = sorted(nodes, key=lambda node: node.origin is not Origin.LEAF)
    by_layer = len(nodes) > _MOST_CUTS + 1
    names = (
        node.layer.full_name if by_layer and node.layer and node.layer.parent else full_name(node) or node.operation
        for node in ordered
    )
    return listed([literal(name) for name in names])
