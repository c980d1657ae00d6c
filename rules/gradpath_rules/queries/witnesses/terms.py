"""Splitting a loss into its additive terms."""

from __future__ import annotations

from gradpath_rules import guesses
from gradpath_rules.flow.nodes import Arithmetic, Flow, Node, Origin
from gradpath_rules.queries.reach import UNKNOWN, Reach, Through
from gradpath_rules.queries.walks import ancestors, see_through

SAME_OR_REDUCED = (Arithmetic.SAME, Arithmetic.REDUCTION)
_LINEAR = (Arithmetic.SUM, Arithmetic.DIFFERENCE, Arithmetic.REDUCTION, Arithmetic.COLLECTION, Arithmetic.SAME)
_SCALING = (Arithmetic.PRODUCT, Arithmetic.QUOTIENT)
_ANY_CUT = Through.ACCIDENT | Through.STEP_FUNCTION | Through.INTENT | Through.TARGET
_DEEPEST_TWIN = 3
"""How many operations deep two copies of one expression are compared."""


def terms_of(reach: Reach, root: Node) -> tuple[dict[Node, Node], set[Node]]:
    """Returns each term, with the sum that it is directly part of; and all the partial sums and terms."""
    terms: dict[Node, Node] = {}
    seen: set[Node] = set()
    pending = [(root, root)]
    while pending:
        node, whole = pending.pop()
        if node in seen:
            continue
        seen.add(node)
        parts = _parts(reach, node)
        if parts is None:
            terms[node] = whole
        else:
            is_sum = len(parts) > 1 and node.origin is not Origin.MERGE
            pending += [(part, node if is_sum else whole) for part in parts]
    return terms, seen


def _parts(reach: Reach, node: Node) -> list[Node] | None:
    if node.cut or node.origin is Origin.LEAF:
        return None
    sources = [edge.source for edge in node.edges if edge.flow is Flow.GRADIENT]
    if len(sources) < len(node.edges):
        return None
    if node.origin is Origin.MERGE or node.arithmetic in _LINEAR:
        return sources
    if node.arithmetic in _SCALING:
        varying = [source for source in sources if not _is_coefficient(reach, source)]
        is_divisor = node.arithmetic is Arithmetic.QUOTIENT and varying != sources[:1]
        if len(varying) == 1 and not is_divisor:
            return varying
    return None


def _is_coefficient(reach: Reach, node: Node) -> bool:
    influence = reach.through(_ANY_CUT)[node]
    if influence != UNKNOWN:
        return not influence
    if node.is_tensor or node.cut:
        return False
    if node.name and guesses.COEFFICIENT.search(node.name):
        return True
    if not node.edges or node.arithmetic is None:
        return False
    return all(_is_coefficient(reach, edge.source) for edge in node.edges)


def is_straight_through(term: Node, live: set[Node]) -> bool:
    """Such a term is a cut copy of a live part of the sum, or a cut difference from one, so that the two cancel."""
    source = _stripped(term)
    copies = [source]
    if source.arithmetic is Arithmetic.DIFFERENCE:
        copies += [_stripped(edge.source) for edge in source.edges]
    originals = {_stripped(node) for node in live}
    if not originals.isdisjoint(copies):
        return True
    if source.arithmetic is Arithmetic.PRODUCT and term.span.contains(source.span):
        copies += [_stripped(edge.source) for edge in source.edges]  # `(2 * y).detach() - y` reverses the gradient.
    if any(_is_called_twice(copy, original) for copy in copies for original in originals):
        return True
    written = [copy for copy in copies if term.span.contains(copy.span)]
    return any(_is_written_twice(copy, original) for copy in written for original in originals)


def _is_called_twice(one: Node, other: Node) -> bool:
    """Returns whether they are the results of one function, from two calls that one line writes at the same length."""
    if one.span != other.span or len(one.moment.calls) != len(other.moment.calls):
        return False
    differing = [(a, b) for a, b in zip(one.moment.calls, other.moment.calls, strict=True) if a != b]
    are_alike = all(a.line == b.line and a.end_column - a.column == b.end_column - b.column for a, b in differing)
    return len(differing) == 1 and are_alike and _inputs(one) == _inputs(other)


def _inputs(result: Node) -> set[Node]:
    """The values with a graph or a name that its function was given or could see."""
    depth, calls = len(result.moment.calls), result.moment.calls
    inside = ancestors([result], lambda edge: edge.source.moment.calls[:depth] == calls)
    sources = {edge.source for node in inside for edge in node.edges} - inside
    return {source for source in sources if source.requires_grad or source.name}


def _is_written_twice(one: Node, other: Node, depth: int = _DEEPEST_TWIN) -> bool:
    """Returns whether they are the same operations on the same values, written on one line at the same length."""
    if one is other or not depth or not one.edges:
        return one is other
    if one.operation != other.operation or len(one.edges) != len(other.edges) or one.span.line != other.span.line:
        return False
    if one.span.end_column - one.span.column != other.span.end_column - other.span.column:
        return False
    return all(_is_written_twice(a.source, b.source, depth - 1) for a, b in zip(one.edges, other.edges, strict=True))


def _stripped(node: Node) -> Node:
    return see_through(node, lambda each: each.cut is not None or each.arithmetic in SAME_OR_REDUCED)


def is_offset(term: Node, live: list[Node]) -> bool:
    """Returns whether a live term is computed from it too, as in `top + log(sum(exp(x - top)))`."""
    return term in ancestors(live, lambda edge: edge.source.time >= term.time)
