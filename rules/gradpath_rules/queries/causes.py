"""The cuts that are to blame for each witness."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gradpath_rules import guesses
from gradpath_rules.flow.events import Backward, Output
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import FlagSwitched
from gradpath_rules.flow.nodes import Arithmetic, Cut, Node, Origin
from gradpath_rules.queries.intent import are_loose
from gradpath_rules.queries.naming import full_name, modules_of, trainables
from gradpath_rules.queries.reach import UNKNOWN, Reach, Through
from gradpath_rules.queries.walks import ancestors, in_order, is_broken, is_open, see_through
from gradpath_rules.queries.witnesses import witnesses
from gradpath_rules.queries.witnesses.evidence import Harm, Witness
from gradpath_rules.span import Span

_BLANKET_CUTS = (Cut.NO_GRAD, Cut.FROZEN)
"""One block or one freeze makes many such cuts, which all have the same victims."""
_DELIBERATE_CUTS = (Cut.DETACH, Cut.NO_GRAD)
_MOST_PLACES = 8
_CUTS_OF_A_COPY = 3
_MOST_CHOICES = 8
_MOST_CHOICES_IN_A_PROGRAM = 400
"""This is over ten times as many as lie on the path of any real or planted fault that is known."""
_MOST_ACCIDENTS = 3


class Cause(NamedTuple):
    cut: Node
    """The one to name, of a chain of cuts in one expression."""
    outermost: Node
    witness: Witness
    victims: list[Node]
    victim_name: str | None
    path: set[Node]
    """The nodes between the victims and the loss."""
    others: list[Node]
    """All the cuts that this witness blames."""
    victim_names: tuple[str, ...] = ()
    is_demonstration: bool = False
    """The cut is deliberate, and nothing is trained with or without it."""
    is_far_fetched: bool = False
    """It may be meant, and the evidence is weak: no program is in sight, or the harm takes very many choices."""

    @property
    def is_only_choice(self) -> bool:
        """Returns whether removing every blamed cut is evidently right, and is enough."""
        deliberate = {each.cause or each.span for each in self.others if each.cut in _DELIBERATE_CUTS}
        is_removable = not any(each.cut is Cut.NON_DIFFERENTIABLE for each in self.others)
        return is_removable and (len(deliberate) <= 1 or self.witness.through is Through.ACCIDENT)


def causes_by(graph: FlowGraph, *cuts: Cut) -> Iterator[Cause]:
    found = graph.ask(causes)
    return (cause for cut in cuts for cause in found.get(cut, ()))


def causes(graph: FlowGraph) -> dict[Cut, list[Cause]]:
    """Returns one cause for each place: the gravest, with all the victims of that harm."""
    reach = graph.ask(Reach)
    by_place: dict[tuple[Cut | None, Span], list[Cause]] = {}
    for witness in graph.ask(witnesses):
        for cause in (each for each in _causes_of(reach, witness) if not _is_doubtful(graph, each)):
            by_place.setdefault((cause.cut.cut, cause.cut.cause or cause.outermost.span), []).append(cause)
    fed = reach.fed_by([*(each.root for each in graph.all(Backward)), *(each.root for each in graph.all(Output))])
    found: dict[Cut, list[Cause]] = {}
    for (cut, _), at_place in by_place.items():
        assert cut is not None
        cause = _merged(reach, at_place, fed)
        is_demonstration = cut in _DELIBERATE_CUTS and are_loose(graph, cause.victims)
        cause = cause._replace(is_demonstration=is_demonstration, is_far_fetched=_is_far_fetched(graph, cause))
        found.setdefault(cut, []).append(cause)
    return found


def _is_far_fetched(graph: FlowGraph, cause: Cause) -> bool:
    if graph.observed:
        return False
    is_deliberate = bool(cause.witness.through & (Through.INTENT | Through.STEP_FUNCTION))
    choices = sum(node.origin is Origin.MERGE for node in cause.path)
    if (is_deliberate and _is_source_term(cause)) or _only_initialises(graph, cause):
        return True
    lines = {(place.path, place.line) for place in (each.cause or each.span for each in cause.others)}
    if cause.witness.harm is Harm.STARVED and len(lines) >= _CUTS_OF_A_COPY and any(map(_draws, cause.others)):
        return True  # It is a rollout, and whatever starves the policy lies elsewhere.
    if graph.is_program:
        return is_deliberate and cause.witness.harm is Harm.DEAD_TERM and choices > _MOST_CHOICES_IN_A_PROGRAM
    if not graph.has(Backward) and (_wraps_a_search(cause) or _reports_a_loss(cause)):
        return True
    if not is_deliberate:  # Sizes and settings go in and out of torch all the time.
        return cause.witness.harm is Harm.DEAD_TERM and not cause.victims and len(lines) > _MOST_ACCIDENTS
    return len(lines) > 1 or choices > _MOST_CHOICES


def _draws(cut: Node) -> bool:
    """Returns whether it samples from what has no graph already, so that `rsample` would not help."""
    return cut.operation in ("sample", "multinomial") and not any(edge.source.requires_grad for edge in cut.edges)


def _is_source_term(cause: Cause) -> bool:
    """A network's derivative with respect to its inputs may leave out a fixed function of them, as a PDE's does."""
    sink = cause.witness.sink
    if not (cause.witness.harm is Harm.DEAD_TERM and type(sink) is Backward) or sink.accumulates:
        return False

    def has_weights(root: Node) -> bool:
        behind = ancestors([root], lambda edge: edge.source.layer is not None or edge.source not in sink.inputs)
        return any(node.layer or node.operation == "weights" for node in behind)

    return (
        not any(each.layer for each in sink.inputs) and has_weights(sink.root) and not has_weights(cause.witness.start)
    )


def _wraps_a_search(cause: Cause) -> bool:
    """An unknown layer's search gives a list of labels, which never had a graph."""
    sources = (edge.source for edge in cause.cut.edges)
    is_search = (node.origin is Origin.UNKNOWN and guesses.SEARCH.search(node.operation) for node in sources)
    return cause.cut.operation == "tensor" and all(is_search)


def _reports_a_loss(cause: Cause) -> bool:
    """A finished loss that is returned as a number may be there to be logged."""
    sink = cause.witness.sink
    if not (type(sink) is Output and sink.is_loss and sink.root.cut is Cut.TO_PYTHON):
        return False
    source = see_through(sink.root, lambda each: each.cut is not None or each.arithmetic is Arithmetic.SAME)
    is_finished = any(edge.is_target for edge in source.edges) or guesses.LOSS.search(source.name or "")
    return bool(source.requires_grad and is_finished)


def _is_doubtful(graph: FlowGraph, cause: Cause) -> bool:
    doubts = (_may_learn_unseen, _starves_a_spare, _is_mirrored, _spares_the_frozen)
    return not graph.observed and any(doubt(graph, cause) for doubt in doubts)


def _only_initialises(graph: FlowGraph, cause: Cause) -> bool:
    """A weight's values that unknown code works on before there is an optimizer give something else its start."""
    if cause.witness.harm is not Harm.STARVED or cause.cut.cut not in (Cut.DATA, Cut.DETACH) or not graph.optimizers:
        return False
    began = graph.optimizers[0].time
    takers = (node for node in cause.path if node.origin is Origin.UNKNOWN and node.time < began)
    is_weight = all(edge.source.layer for edge in cause.cut.edges)
    return is_weight and any(edge.source is cause.outermost for node in takers for edge in node.edges)


def _is_mirrored(graph: FlowGraph, cause: Cause) -> bool:
    """`f(a.detach(), b)` is written beside `f(a, b.detach())` to train `b` alone, even if that is a moving average."""
    is_dead_term = cause.witness.harm is Harm.DEAD_TERM and cause.cut.cut is Cut.DETACH
    return is_dead_term and cause.cut in graph.ask(_mirrored_cuts)


def _mirrored_cuts(graph: FlowGraph) -> set[Node]:
    """The `detach()` of each `f(a.detach(), b)` in a loss, if there is also an `f(a, b.detach())`."""
    halves: dict[tuple[str, Node, Node], list[Node]] = {}
    for node in ancestors([*(each.root for each in graph.all(Backward)), *(each.root for each in graph.all(Output))]):
        for one, other in (node.edges, node.edges[::-1]) if len(node.edges) == 2 else ():
            cut, live = one.source, other.source
            if cut.cut is Cut.DETACH and cut.edges and live.cut is None:
                halves.setdefault((node.operation, cut.edges[0].source, live), []).append(cut)
    return {cut for (operation, a, b), cuts in halves.items() if (operation, b, a) in halves for cut in cuts}


def _spares_the_frozen(graph: FlowGraph, cause: Cause) -> bool:
    """An unknown model that some setting has frozen, and that nothing thaws, runs under `no_grad` to save memory."""
    if cause.cut.cut is not Cut.NO_GRAD or cause.witness.harm is Harm.RAISES or not cause.victims:
        return False
    switches = graph.all(FlagSwitched)
    frozen = {each.leaf for each in switches if each.time < cause.cut.time and each.leaf.operation == "weights"}
    return frozen.difference(each.leaf for each in switches if each.is_on).issuperset(cause.victims)


def _starves_a_spare(graph: FlowGraph, cause: Cause) -> bool:
    """A layer that a working loss does not use may still reach it through a branch for inference."""
    witness, reach = cause.witness, graph.ask(Reach)
    is_conditional = not cause.cut.moment.guard <= witness.sink.moment.guard
    if not (witness.harm is Harm.STARVED and cause.cut.cut is Cut.NO_GRAD and is_conditional):
        return False
    # Such a branch runs layers that learn in another, or stands instead of a result that has a graph.
    untracked = (edge.source for node in cause.path if node.cut is Cut.NO_GRAD for edge in node.edges)
    if reach.mask(untracked) & reach.live[witness.start]:
        return True
    starved = reach.through(witness.through)
    return any(
        starved[edge.source] & witness.victims and not reach.live[edge.source] & ~UNKNOWN
        for node in cause.path
        if node.origin is Origin.MERGE and reach.live[node] & ~UNKNOWN
        for edge in node.edges
    )


def _may_learn_unseen(graph: FlowGraph, cause: Cause) -> bool:
    """A method runs a model under `no_grad` for a target or a rollout, and an unknown call may run it for the loss."""
    if graph.is_program or not any(each.cut is Cut.NO_GRAD for each in cause.others):
        return False
    if cause.witness.harm is not Harm.STARVED:
        return bool(cause.victims) and all(_is_only_guessed(graph, leaf, cause.path) for leaf in cause.victims)
    trained = ancestors([cause.witness.start], lambda edge: is_open(edge) and not edge.is_target)
    return any(node.origin is Origin.UNKNOWN and not _calls_a_model(node) for node in trained)


def _is_only_guessed(graph: FlowGraph, leaf: Node, path: set[Node]) -> bool:
    """Returns whether it stands for the weights of an object that need not have any, such as a replay buffer."""
    if leaf.operation != "weights" or leaf.layer or guesses.MODEL.search(leaf.name or ""):
        return False
    is_held = any(leaf in optimizer.parameters for optimizer in graph.optimizers)
    return not is_held and not any(_calls(node, leaf) for node in path)


def _calls_a_model(node: Node) -> bool:
    """Returns whether the unknown call is to a model with weights of its own, as a discriminator is."""
    weights = (edge.source for edge in node.edges if edge.source.operation == "weights")
    return any(_calls(node, each) or guesses.MODEL.search(each.name or "") for each in weights)


def _calls(node: Node, weights: Node) -> bool:
    """Returns whether it calls the unknown object itself, as one does a model, and not a method of it."""
    return weights.operation == "weights" and node.operation == (weights.name or "").rpartition(".")[2]


def _merged(reach: Reach, at_place: list[Cause], fed: int) -> Cause:
    gravest = at_place[0]
    alike = (cause for cause in at_place if cause.witness.harm is gravest.witness.harm)
    mask = reach.mask(victim for cause in alike for victim in cause.victims)
    # What still learns by another path is named only if nothing is left without gradient.
    worst = mask & ~fed or mask
    named, spared = reach.leaves(worst), reach.leaves(~worst)
    name = trainables(named, spared) if named and full_name(named[0]) else None
    victims = named + reach.leaves(mask & ~worst)
    return gravest._replace(victims=victims, victim_name=name, victim_names=modules_of(named, spared))


def _causes_of(reach: Reach, witness: Witness) -> Iterator[Cause]:
    blamed, path = _blamed(reach, witness)
    for node in _bystanders(reach, witness, blamed, path):
        del blamed[node]
    cuts = in_order(blamed)
    frozen = [node for node in cuts if node.cut is Cut.FROZEN]
    inner: set[Node] = set()
    for node in reversed(cuts):
        is_earlier_freeze = node.cut is Cut.FROZEN and node.span != frozen[-1].span
        if node in inner or is_earlier_freeze:
            continue
        chain = _chain(node, blamed)
        inner.update(chain)
        victims = witness.victims if node.cut in _BLANKET_CUTS else blamed[node]
        yield Cause(_most_telling(chain), node, witness, reach.leaves(victims), None, path, cuts)


def _bystanders(reach: Reach, witness: Witness, blamed: dict[Node, int], path: set[Node]) -> list[Node]:
    """The cuts that only lie on a detour, beside or past another cut whose removal alone would do.

    A rollout under `no_grad` is one, when a `detach()` inside the model starves it both there and in training. So is a
    way through so many cuts that it can only be a copy that is kept on purpose.
    """
    places: dict[Span, set[Node]] = {}
    for node in blamed:
        places.setdefault(node.cause or node.span, set()).add(node)
    if not 1 < len(places) <= _MOST_PLACES:
        return []
    order = in_order(path)

    def restored(removed: set[Node]) -> int:
        masks: dict[Node, int] = {}
        for node in order:
            passing = (edge for edge in node.edges if is_open(edge) or node in removed)
            masks[node] = reach.live[node]
            for edge in passing:
                masks[node] |= masks.get(edge.source, reach.live[edge.source]) & reach.passed(
                    node, edge, witness.through
                )
        return masks[witness.start] & witness.victims

    enough = {node for cuts in places.values() if restored(cuts) == witness.victims for node in cuts}
    others = set(blamed) - enough
    is_copy = len({node.span.line for node in others}) >= _CUTS_OF_A_COPY
    return list(others) if enough and (is_copy or not restored(others)) else []


def _most_telling(chain: list[Node]) -> Node:
    """The innermost step function, or else the outermost way out of torch, or else the outermost cut."""
    steps = [node for node in chain if node.cut is Cut.NON_DIFFERENTIABLE]
    return steps[-1] if steps else next((node for node in chain if node.cut is Cut.TO_PYTHON), chain[0])


def _blamed(reach: Reach, witness: Witness) -> tuple[dict[Node, int], set[Node]]:
    """Returns each cut on a path from the victims, as long as they have no other way to get as far."""
    blamed: dict[Node, int] = {}
    seen: dict[Node, int] = {}
    pending = [(witness.start, witness.victims)]
    while pending:
        node, victims = pending.pop()
        victims &= ~seen.get(node, 0)
        if not victims:
            continue
        seen[node] = seen.get(node, 0) | victims
        for edge in node.edges:
            passing = reach.passed(node, edge, witness.through) & victims
            if passing and node.cut and is_broken(edge):
                blamed[node] = blamed.get(node, 0) | passing
            pending.append((edge.source, passing & ~reach.live[edge.source]))
    return blamed, set(seen)


def _chain(outermost: Node, blamed: dict[Node, int]) -> list[Node]:
    """The blamed cuts written inside this one with nothing else joining in: `Variable(x.data)`."""
    chain, node = [outermost], outermost
    if outermost.cut in _BLANKET_CUTS:
        return chain
    while len(node.edges) == 1 and outermost.span.contains(node.edges[0].source.span):
        node = node.edges[0].source
        if node in blamed and node.cut not in _BLANKET_CUTS:
            chain.append(node)
    return chain
