"""Evidence that a cut does harm. A cut without any is not a fault."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from gradpath_rules.flow.events import Backward, Event, GradRead, NamedLoss, Output, Step, Unfreeze
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Arithmetic, Cut, Fact, Node, Origin
from gradpath_rules.queries import words
from gradpath_rules.queries.demand import EVERYTHING, fed_out_of_sight, used_after
from gradpath_rules.queries.intent import is_aim, may_be_fixed
from gradpath_rules.queries.reach import UNKNOWN, Reach, Through
from gradpath_rules.queries.terms import is_offset, is_straight_through, terms_of
from gradpath_rules.span import Span

_A, _S, _I, _F = Through.ACCIDENT, Through.STEP_FUNCTION, Through.INTENT, Through.FREEZE
# The likeliest explanation first.
_UNMEANT = (_A, _A | _S, _A | _S | Through.INDEX)
_ANY_CUT = (_A, _A | _I, _A | _S, _A | _I | _S)
_ANYTHING = (*_ANY_CUT, _A | _F, _A | _I | _S | _F, ~Through.NOTHING)


class Harm(Enum):
    """Gravest first."""

    RAISES = auto()
    STARVED = auto()
    FRESH_LOSS = auto()
    """The loss itself is a new leaf."""
    DEAD_TERM = auto()


class Witness(NamedTuple):
    harm: Harm
    sink: Event
    start: Node
    """The loss, or the dead term."""
    victims: int
    through: Through


def witnesses(graph: FlowGraph) -> list[Witness]:
    reach = graph.ask(Reach)
    if not reach.obstacles:
        return []
    found = [
        *_raising(graph, reach),
        *_starved(graph, reach),
        *_starved_layers(graph, reach),
        *_dead_terms(graph, reach),
    ]
    return sorted(found, key=lambda witness: witness.harm.value)


def _explained(
    reach: Reach, harm: Harm, sink: Event, start: Node, victims: int, ladder: tuple[Through, ...]
) -> Iterator[Witness]:
    victims &= ~reach.live[start]
    if victims and reach.through(ladder[-1])[start] & victims:
        through = next(each for each in ladder if reach.through(each)[start] & victims)
        yield Witness(harm, sink, start, reach.through(through)[start] & victims, through)


def _raising(graph: FlowGraph, reach: Reach) -> Iterator[Witness]:
    for backward in graph.all(Backward):
        root = backward.root
        if root.requires_grad is Fact.NO:
            ladder = _ANYTHING if graph.shows_every_flow else _ANY_CUT
            wanted = _explained(reach, Harm.RAISES, backward, root, used_after(graph, backward), ladder)
            yield from list(wanted) or _explained(reach, Harm.RAISES, backward, root, EVERYTHING, ladder)
        elif _is_fresh_leaf(root):
            yield from _explained(reach, Harm.FRESH_LOSS, backward, root, EVERYTHING, _ANYTHING)


def _is_fresh_leaf(node: Node) -> bool:
    while node.arithmetic in (Arithmetic.SAME, Arithmetic.REDUCTION) and len(node.edges) == 1:
        node = node.edges[0].source
    return node.origin is Origin.LEAF and node.cut is not None


def _starved(graph: FlowGraph, reach: Reach) -> Iterator[Witness]:
    """Trainables that an optimizer steps, or whose gradient is read, and that no backward call reaches."""
    backwards = graph.all(Backward)
    if not backwards or not graph.shows_every_flow:
        return
    fed = fed_out_of_sight(graph)
    for backward in backwards:
        fed |= reach.live[backward.root]
    optimizers = list(dict.fromkeys(step.optimizer for step in graph.all(Step)))
    read = [event.tensor for event in graph.all(GradRead) if not event.is_tested]
    meant = reach.mask(read) | reach.mask(leaf for optimizer in optimizers for leaf in optimizer.parameters)
    wholes = [group for each in optimizers if each.known for group in (each.parameters, *each.groups)]
    wholes += [[node] for node in read if node.layer is None and node.origin is Origin.LEAF]
    insisted = _all_starved(reach, wholes, fed)
    unfrozen = _all_starved(reach, _unfrozen(graph), fed) & meant
    for backward in backwards:
        wanted = used_after(graph, backward) & ~fed
        found = list(_explained(reach, Harm.STARVED, backward, backward.root, meant & wanted, _UNMEANT))
        wanted &= ~sum(witness.victims for witness in found)
        yield from found
        yield from _explained(reach, Harm.STARVED, backward, backward.root, insisted & wanted, _ANYTHING[:-1])
        yield from _explained(reach, Harm.STARVED, backward, backward.root, unfrozen & wanted, _ANY_CUT)


def _unfrozen(graph: FlowGraph) -> list[list[Node]]:
    by_site: dict[tuple[Span, tuple[Span, ...]], list[Node]] = {}
    for event in graph.all(Unfreeze):
        by_site.setdefault((event.span, event.moment.calls), []).extend(event.leaves)
    return list(by_site.values())


def _all_starved(reach: Reach, wholes: list[list[Node]], fed: int) -> int:
    starved = 0
    for whole in wholes:
        if not (mask := reach.mask(whole)) & fed:
            starved |= mask
    return starved


def _starved_layers(graph: FlowGraph, reach: Reach) -> Iterator[Witness]:
    """Layers that their own `forward` calls, and that none of its results reaches."""
    outputs: Sequence[Output | Backward] = graph.all(Output)
    if graph.has(Backward):
        # A run that never steps says no more than a lone `forward` about what is meant to learn.
        outputs = graph.all(Backward) if graph.observed and not graph.has(Step) else ()
    if not outputs or not graph.shows_every_flow:
        return
    fed = fed_out_of_sight(graph)
    for output in outputs:
        fed |= reach.live[output.root]
    layers = reach.mask(
        leaf
        for leaf in reach.leaves(~fed)
        if leaf.layer and not may_be_fixed(leaf) and _shares_model(reach, leaf, fed, graph)
    )
    # A hard decision that is returned as it is, such as a label or a mask, is a prediction.
    predicting = 0
    for output in outputs:
        predicting |= 0 if reach.live[output.root] & ~UNKNOWN else reach.through(_A | _S)[output.root]
    for output in outputs:
        accidents = list(_explained(reach, Harm.STARVED, output, output.root, layers, (_A,)))
        yield from accidents or _explained(reach, Harm.STARVED, output, output.root, layers & ~predicting, (_A | _S,))


def _shares_model(reach: Reach, leaf: Node, fed: int, graph: FlowGraph) -> bool:
    """Where backward is called by hand, another model may be cut off on purpose, as a generator is from its critic."""
    roots = (other.layer.root for other in reach.leaves(fed) if other.layer)
    return not graph.has(Backward) or (leaf.layer is not None and leaf.layer.root in roots)


def _dead_terms(graph: FlowGraph, reach: Reach) -> Iterator[Witness]:
    backwards = graph.all(Backward)
    sinks: list[tuple[Event, Node, int]] = [(each, each.root, used_after(graph, each)) for each in backwards]
    if not backwards and not words.EVALUATION.search(graph.entry):
        useful = ~reach.started_by_cuts()
        sinks += [(event, event.root, useful) for event in graph.all(Output) if event.is_loss]
        sinks += [(event, event.node, useful) for event in graph.all(NamedLoss)]
    found: list[tuple[tuple[object, ...], Witness]] = []
    alive: set[tuple[object, ...]] = set()
    spent: set[Node] = set()
    for sink, root, useful in sinks:
        terms, parts = terms_of(reach, root) if root.requires_grad else ({}, set())
        live = [term for term in terms if reach.live[term] & (useful | UNKNOWN)]
        alive.update(_site(term, terms[term]) for term in live)
        dead = [term for term in terms if term not in live]
        if type(sink) is Backward:
            spent.add(root)
        if any(
            is_straight_through(term, {part for part in parts if reach.live[part] & (useful | UNKNOWN)})
            for term in dead
        ):
            continue
        for term in dead:
            if _counts(sink, term, live, spent):
                ladder: tuple[Through, ...] = _ANY_CUT if type(sink) is Backward else _ANY_CUT[:2]
                if type(sink) is Backward and any(edge.is_target for edge in term.edges):
                    ladder = (*ladder, ladder[-1] | Through.AIM)
                explained = _explained(reach, Harm.DEAD_TERM, sink, term, useful, ladder)
                found += [(_site(term, terms[term]), witness) for witness in explained]
    # One that is alive in another round, as when the first has nothing to compare with, is not dead.
    yield from (witness for site, witness in found if site not in alive)


def _site(term: Node, whole: Node) -> tuple[object, ...]:
    return term.span, whole.span, term.moment.calls


def _counts(sink: Event, term: Node, live: list[Node], spent: set[Node]) -> bool:
    source = term
    while len(source.edges) == 1 and (source.cut or source.arithmetic is Arithmetic.SAME) and source not in spent:
        source = source.edges[0].source
    if (source in spent and source is not term) or is_aim(term) or is_offset(term, live):
        return False
    if type(sink) is Backward:
        return True
    is_named = any(words.LOSS_LIKE.search(each.name or each.operation) for each in (term, source))
    if not live:
        return type(sink) is Output and term.cut in (Cut.REWRAP, Cut.FORCED_FLAG) and is_named
    return is_named and any(each.edges for each in live)
