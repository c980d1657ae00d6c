"""Terms that change the value of a loss, and not its gradient."""

from __future__ import annotations

from typing import NamedTuple

from gradpath_rules import guesses
from gradpath_rules.flow.events import Backward, Event, NamedLoss, Output, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Arithmetic, Cut, Node, Origin
from gradpath_rules.queries.intent import is_named_as_target, random_weights
from gradpath_rules.queries.reach import UNKNOWN, Reach, Through
from gradpath_rules.queries.walks import ancestors, is_open, see_through
from gradpath_rules.queries.witnesses.demand import used_after
from gradpath_rules.queries.witnesses.evidence import (
    ACCIDENT_OR_STEP,
    ALL_CUTS,
    PLAIN_CUTS,
    Harm,
    Suspects,
    Witness,
    explain,
)
from gradpath_rules.queries.witnesses.terms import is_offset, is_straight_through, terms_of
from gradpath_rules.span import Span

_PROBABILITIES = ("sigmoid", "softmax", "log_softmax")


class _Loss(NamedTuple):
    sink: Event
    root: Node
    useful: int
    """The leaves that are worth training."""


class _Site(NamedTuple):
    """What a term has in common with itself in another round."""

    term: Span
    whole: Span
    calls: tuple[Span, ...]


def dead_terms(graph: FlowGraph, reach: Reach) -> list[Witness]:
    found: list[tuple[_Site, Witness]] = []
    alive: set[_Site] = set()
    backpropagated: set[Node] = set()
    for sink, root, useful in _losses(graph, reach):
        if type(sink) is Backward:
            backpropagated.add(root)
        if not root.requires_grad:
            continue
        terms, parts = terms_of(reach, root)
        live_parts = {part for part in parts if reach.live[part] & (useful | UNKNOWN | graph.ask(_forgotten))}
        live = [term for term in terms if term in live_parts]
        selected = ancestors(part for part in parts - live_parts if _is_selected(graph, part, root))
        dead = [term for term in terms if term not in live_parts and term not in selected]
        dead = [term for term in dead if not _is_inference_branch(term, live_parts)]
        dead = [term for term in dead if not _is_number_instead(graph, term, sink)]
        alive.update(_site(term, terms[term]) for term in live)
        if any(is_straight_through(term, live_parts) for term in dead):
            continue
        for term in dead:
            if _is_entropy_of_target(term, terms[term], live) or _is_own_half(term, terms[term], live):
                continue
            if _is_baseline(reach, term, terms[term]) or not _is_meant_to_train(sink, term, live, backpropagated):
                continue
            witness = explain(reach, Harm.DEAD_TERM, sink, term, useful, _suspects(sink, term))
            if witness and not _is_constant_by_design(graph, reach, witness):
                found.append((_site(term, terms[term]), witness))
    # One that is alive in another round, as when the first has nothing to compare with, is not dead.
    return [witness for site, witness in found if site not in alive]


def _is_constant_by_design(graph: FlowGraph, reach: Reach, witness: Witness) -> bool:
    return _only_encodes_data(witness) or _shields_another(reach, witness) or _is_snapshot(graph, reach, witness)


def _shields_another(reach: Reach, witness: Witness) -> bool:
    """A `detach()` that keeps a critic out is not to blame for an actor that only supplied its data, through numpy."""
    cut = see_through(witness.start, lambda each: each.cut is None)
    behind = reach.fed_by(edge.source for edge in cut.edges) & ~UNKNOWN
    if cut.cut is not Cut.DETACH or not behind or behind & witness.victims:
        return False
    return any(each.cut is Cut.TO_PYTHON for each in ancestors([cut]))


def _only_encodes_data(witness: Witness) -> bool:
    """Casts and comparisons are what is done to labels, so they are blamed only on what is evidently a prediction."""
    if witness.victims != UNKNOWN or Through.STEP_FUNCTION not in witness.through:
        return False
    return not any(node.operator in _PROBABILITIES for node in ancestors([witness.start]))


def _is_snapshot(graph: FlowGraph, reach: Reach, witness: Witness) -> bool:
    """A gradient, or a value from before a step, that is cut on purpose is a constant: an importance or a radius."""
    if Through.INTENT not in witness.through:
        return False
    cuts = [each for each in ancestors([witness.start], lambda edge: edge.source.applied is None) if each.cut]
    if any(each.operation == "grad" for each in cuts):
        return True
    latest = max((each.time for each in cuts), default=witness.sink.time)
    # Another player's step, as a discriminator's is, leaves the value up to date.
    stepped = (step.optimizer for step in graph.all(Step) if latest < step.time < witness.start.time)
    return any(not each.parameters or (reach.mask(each.parameters) | UNKNOWN) & witness.victims for each in stepped)


def _forgotten(graph: FlowGraph) -> int:
    """Random weights that no optimizer holds. A term that feeds them lacks an optimizer, and no cut is to blame."""
    held = {leaf for optimizer in graph.optimizers for leaf in optimizer.parameters}
    return graph.ask(Reach).mask(graph.ask(random_weights) - held) if len(graph.optimizers) > 1 else 0


def _losses(graph: FlowGraph, reach: Reach) -> list[_Loss]:
    if graph.has(Backward):
        return [_Loss(backward, backward.root, used_after(graph, backward)) for backward in graph.all(Backward)]
    if guesses.ONLY_REPORTED.search(graph.entry):
        return []
    useful = ~reach.started_by_cuts()
    returned = [_Loss(output, output.root, useful) for output in graph.all(Output) if output.is_loss]
    return returned + [_Loss(named, named.node, useful) for named in graph.all(NamedLoss)]


def _site(term: Node, whole: Node) -> _Site:
    return _Site(term.span, whole.span, term.moment.calls)


def _suspects(sink: Event, term: Node) -> Suspects:
    if type(sink) is not Backward:
        return PLAIN_CUTS
    if any(edge.is_target for edge in term.edges):
        return (*ALL_CUTS, ALL_CUTS[-1] | Through.TARGET)
    return ALL_CUTS


def _is_selected(graph: FlowGraph, part: Node, root: Node) -> bool:
    """A table of losses often holds metrics too, which a test of each key keeps out of the sum."""
    return part.cut is None and not graph.selections.isdisjoint(part.moment.guard - root.moment.guard)


def _is_inference_branch(term: Node, live: set[Node]) -> bool:
    """Returns whether it is computed under `no_grad` instead of a result that has a graph, and not beside it."""
    choices = (part for part in live if part.origin is Origin.MERGE)
    return term.cut is Cut.NO_GRAD and any(edge.source is term for choice in choices for edge in choice.edges)


def _is_number_instead(graph: FlowGraph, term: Node, sink: Event) -> bool:
    """Beside the loss that is returned first, `x if isinstance(x, float) else x.item()` is a figure for a log."""
    if type(sink) is not Output or sink is graph.all(Output)[0] or term.cut is not Cut.TO_PYTHON:
        return False
    return sink.root.origin is Origin.MERGE and any(edge.source is term for edge in sink.root.edges)


def _is_baseline(reach: Reach, term: Node, whole: Node) -> bool:
    """A value that is cut on purpose and subtracted may be a baseline or a lost bonus, so its name decides."""
    is_deliberate = reach.through(ACCIDENT_OR_STEP)[term] == reach.live[term]
    named = see_through(term, lambda each: not (each.name or each.cut))
    return whole.arithmetic is Arithmetic.DIFFERENCE and is_deliberate and is_named_as_target(named)


def _is_entropy_of_target(term: Node, whole: Node, live: list[Node]) -> bool:
    """A divergence that is written as `q log q - q log p` has a constant first half, if `q` is detached."""
    if whole.arithmetic is not Arithmetic.DIFFERENCE:
        return False
    own = ancestors([term], is_open)
    if not any(each.operator in ("log", "log_softmax") for each in own):
        return False
    return any(each.cut in (Cut.DETACH, Cut.NO_GRAD) for each in own & ancestors(live, is_open))


def _is_own_half(term: Node, whole: Node, live: list[Node]) -> bool:
    """A distance such as `k(a, a) + k(b, b) - 2 * k(a, b)` has a constant part when its caller detaches `a`."""
    depth = len(whole.moment.calls)
    cuts = {each for each in ancestors([term], is_open) if each.cut is Cut.DETACH and len(each.moment.calls) < depth}
    siblings = (each for each in live if each.span == term.span and each.moment.calls[:depth] == whole.moment.calls)
    return bool(cuts) and cuts <= ancestors(siblings, is_open)


def _is_meant_to_train(sink: Event, term: Node, live: list[Node], backpropagated: set[Node]) -> bool:
    source = see_through(term, lambda each: _is_copy(each) and each not in backpropagated)
    is_earlier_loss = source is not term and source in backpropagated
    if is_earlier_loss or is_offset(term, live):
        return False
    if type(sink) is Backward:
        return True
    # With no backward call in sight, only its name says that it belongs to a loss.
    if not any(guesses.LOSS_TERM.search(each.name or each.operation) for each in (term, source)):
        return False
    if live:
        return any(each.edges for each in live)
    return type(sink) is Output and term.cut in (Cut.REWRAP, Cut.FORCED_FLAG)


def _is_copy(node: Node) -> bool:
    return node.cut is not None or node.arithmetic is Arithmetic.SAME
