"""Saying what a name holds: leaf or not, where its gradient goes, and whether a loss gives it one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from gradpath.present.hovers.occurrences import Occurrence, occurrences
from gradpath.present.hovers.phrases import SEPARATOR, Linker, Phrases, literal, names_of, only_zeroes, shortened
from gradpath.present.hovers.routes import Route, Routes
from gradpath.present.hovers.subject import subject_at
from gradpath.project import Project
from gradpath.source import SourceFile
from gradpath_rules.flow.events import Backward
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Fact, Node, Origin
from gradpath_rules.queries.naming import full_name
from gradpath_rules.queries.provenance import provenance
from gradpath_rules.queries.walks import leaf_of
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

_MOST_SENTENCES = 8
_MOST_CALLERS = 4
_MOST_CALLERS_READ = 16


class Explanation(NamedTuple):
    span: Span
    name: str
    text: str
    """The text, as Markdown that also reads as plain text."""
    graph: FlowGraph
    """The one that a picture should show: one in which the subject is cut off, if there is any."""
    focus: tuple[Node, ...]
    """The tensor or the parameters in that graph."""
    routes: Routes


def explain(
    source: SourceFile,
    line: int,
    column: int,
    project: Project,
    cancelled: Callable[[], bool] = lambda: False,
    link: Linker | None = None,
    programs: Sequence[str] | None = None,
) -> Explanation | None:
    """The explanation of the tensor or module that is named at a position, if any.

    Unless the `programs` that use the file are given, they are searched for.
    Call it on a deep stack; it may raise `analysis.Cancelled`.
    """
    if (subject := subject_at(source, line, column)) is None:
        return None
    found, graphs = occurrences(subject, source, project, cancelled, programs)
    if not found:
        return None
    phrases, routes = Phrases(source.path, project.read, link), Routes(graphs)
    explainer = _Explainer(phrases.quote(subject.span), phrases, routes)
    by_caller: dict[tuple[Span, ...], list[Occurrence]] = {}
    for occurrence in found:
        by_caller.setdefault(occurrence.calls, []).append(occurrence)
    by_text: dict[str, list[Occurrence]] = {}
    for rounds in map(_telling_rounds, islice(by_caller.values(), _MOST_CALLERS_READ)):
        by_text.setdefault("\n\n".join(explainer.sentences(rounds)), rounds)
    texts = [
        f"When called from {phrases.where(first.calls[-1])}:\n\n{text}" if first.calls and len(by_text) > 1 else text
        for text, (first, *_) in by_text.items()
    ]
    told = [each for rounds in by_text.values() for each in rounds]
    candidates = [(node, each.graph, routes.of(node)) for each in told for node in each.nodes]
    gravest, graph, route = max(candidates, key=lambda each: (_gravity(each[2]), bool(each[0].edges)))
    name, text = Code(project.read).quote(subject.span), SEPARATOR.join(shortened(texts, _MOST_CALLERS, "callers"))
    rounds = next(rounds for rounds in by_text.values() if any(gravest in each.nodes for each in rounds))
    focus = tuple(dict.fromkeys(node for each in rounds for node in each.nodes))
    return Explanation(subject.pointed_at or subject.span, name, text, route.graph if route else graph, focus, routes)


def _telling_rounds(rounds: list[Occurrence]) -> list[Occurrence]:
    """Each parameter or module that a loop goes through, or else the last round: `total` is a zero only at first."""
    if not all(each.layer or leaf_of(each.nodes[0]) for each in rounds):
        return rounds[-1:]

    def identity(occurrence: Occurrence) -> tuple[Span, str | None]:
        """A leaf that each round makes anew is one thing to the user."""
        leaf, layer = leaf_of(occurrence.nodes[0]) or occurrence.nodes[0], occurrence.layer
        return (layer.span, layer.full_name) if layer else (leaf.span, full_name(leaf))

    return list({identity(each): each for each in rounds}.values())


def _gravity(route: Route | None) -> int:
    """A freeze is more often meant than any other cut."""
    return max((1 if cut.cut is Cut.FROZEN else 2 for cut in (route.cuts if route else ())), default=0)


class _Explainer:
    def __init__(self, name: str, phrases: Phrases, routes: Routes) -> None:
        self._name, self._phrases, self._routes = name, phrases, routes

    def sentences(self, rounds: list[Occurrence]) -> Iterator[str]:
        if len(rounds) > 1:
            things = "modules" if all(each.layer for each in rounds) else "parameters"
            yield f"{self._name} stands for several {things} in turn."
            yield from self._from_loss([leaf_of(node) or node for each in rounds for node in each.nodes], names_of)
            return
        (occurrence,) = rounds
        if occurrence.layer:
            yield f"{self._name} is a {literal(occurrence.layer.kind)} module."
            yield from self._from_loss(occurrence.nodes, names_of)
            return
        (node,) = occurrence.nodes
        reached, lost = provenance(node)
        yield f"{self._name} {_graph_status(node, bool(lost))}."
        if reached := [each for each in reached if each is not node]:
            yield _destinations(reached, occurrence.graph)
        reasons: dict[str, list[Node]] = {}
        for cut in sorted(lost, key=lambda cut: cut.cut is Cut.FROZEN):
            reasons.setdefault(self._phrases.cut(cut), []).extend(lost[cut])
        cuts = [
            f"{reason}." if node.cut is Cut.FROZEN else f"It is cut off from {names_of(cut_off)}: {reason}."
            for reason, cut_off in reasons.items()
        ]
        yield from shortened(cuts, _MOST_SENTENCES, "cuts")
        if node.requires_grad:
            yield from self._from_loss([node], lambda _: "it")

    def _from_loss(self, nodes: Sequence[Node], name: Callable[[Sequence[Node]], str]) -> list[str]:
        """A sentence for each set of the nodes with the same outcome, the gravest first."""
        alike: dict[tuple[str, str], list[Node]] = {}
        for node in sorted(dict.fromkeys(nodes), key=lambda node: -_gravity(self._routes.of(node))):
            if words := self._words_around(node):
                alike.setdefault(words, []).append(node)
        sentences = [f"{before} {name(group)}{after}." for (before, after), group in alike.items()]
        return shortened(sentences, _MOST_SENTENCES, "groups of parameters")

    def _words_around(self, node: Node) -> tuple[str, str] | None:
        """The words before and after the node's name."""
        if (route := self._routes.of(node)) is None:
            if freeze := self._routes.freeze_of(node):
                return "No gradient reaches", f": {self._phrases.cut(freeze)}"
            return ("No loss in sight depends on", "") if self._routes.is_unused(node) else None
        start = "the loss" if route.graph.all(Backward) else f"the result of {literal(route.graph.entry)}"
        if not route.cuts:
            return f"Gradient from {start} can reach", ""
        how_much = "Only zero" if only_zeroes(route.cuts[0]) else "No"
        reasons = list(dict.fromkeys(map(self._phrases.cut, route.cuts)))
        if len(reasons) > _MOST_SENTENCES:
            reasons[_MOST_SENTENCES - 1 :] = [f"{len(reasons) - _MOST_SENTENCES + 1} more cuts"]
        return f"{how_much} gradient from {start} reaches", f": {', and '.join(reasons)}"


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
    perhaps = [names_of(modules)] if modules else []
    perhaps += [f"whatever lies behind {names_of(inputs)}"] if inputs else []
    beyond = ", or ".join(perhaps) or ("code that was not followed" if len(leaves) < len(reached) else "")
    if not leaves:
        return f"Its gradient may reach {beyond}."
    return f"Its gradient reaches {names_of(leaves)}{beyond and f', and may reach {beyond}'}."
