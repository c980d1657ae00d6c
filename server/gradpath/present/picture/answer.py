"""The words above the picture of why a tensor or a layer gets no gradient."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gradpath.present.hovers.explanation import Explanation
from gradpath.present.hovers.phrases import effect_of, literal, names_of, only_zeroes
from gradpath_rules.flow.nodes import Cut, Node
from gradpath_rules.queries.provenance import provenance
from gradpath_rules.queries.walks import leaf_of
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


class Stop(NamedTuple):
    span: Span
    sentence: str
    is_freeze: bool


def stops(asked: Explanation, code: Code) -> list[Stop]:
    """Every cut that concerns the subject. Freezes come last, for they are more often meant."""
    harmed: dict[tuple[Span, str], tuple[Node, list[Node]]] = {}
    for cut, harm, victims in _harms(asked):
        harmed.setdefault((cut.cause or cut.span, harm), (cut, []))[1].extend(victims)
    found = []
    for (span, harm), (cut, victims) in harmed.items():
        sentence = f"{harm} {_named(victims, asked)}: {literal(code.quote(span))} {effect_of(cut)}."
        found.append(Stop(span, sentence, cut.cut is Cut.FROZEN))
    return sorted(found, key=lambda stop: stop.is_freeze)


def remarks(asked: Explanation) -> list[str]:
    """What becomes of all that no cut stops."""
    routes = {node: asked.routes.of(node) for node in asked.focus}
    lost = [node for node, route in routes.items() if not route and not asked.routes.freeze_of(leaf_of(node) or node)]
    unused = [node for node in lost if asked.routes.is_unused(node)]
    fates = {
        "No loss in sight depends on {}.": unused,
        "The way from {} to a loss could not be followed.": [node for node in lost if node not in unused],
        "Gradient can reach {}.": [n for n, route in routes.items() if route and not route.cuts and n.requires_grad],
    }
    return [words.format(_named(nodes, asked)) for words, nodes in fates.items() if nodes]


def _harms(asked: Explanation) -> Iterator[tuple[Node, str, list[Node]]]:
    for node in asked.focus:
        route, leaf = asked.routes.of(node), leaf_of(node)
        if route and (node.requires_grad or leaf):
            for cut in route.cuts:
                yield cut, f"{'Only zero' if only_zeroes(route.cuts[0]) else 'No'} gradient reaches", [node]
        if leaf and not (route and route.cuts):
            if freeze := node if node.cut is Cut.FROZEN else None if route else asked.routes.freeze_of(leaf):
                yield freeze, "No gradient reaches", [node]
        elif not leaf:
            for cut, cut_off in provenance(node)[1].items():
                if cut.cut is not Cut.FROZEN or not node.requires_grad:
                    yield cut, f"{literal(asked.name)} is cut off from", list(cut_off)


def _named(nodes: list[Node], asked: Explanation) -> str:
    """The user's own word, if it means just these."""
    return literal(asked.name) if set(nodes) == set(asked.focus) else names_of([leaf_of(n) or n for n in nodes])
