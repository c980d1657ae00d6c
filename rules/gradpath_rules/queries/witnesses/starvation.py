"""Trainables that are meant to learn, and that get no gradient at all."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gradpath_rules import guesses
from gradpath_rules.flow.events import Backward, GradRead, Optimizer, Output, Step, Unfreeze
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import FlagSwitched
from gradpath_rules.flow.nodes import Cut, Flow, Node, Origin
from gradpath_rules.queries.intent import is_fresh, may_be_fixed, random_weights
from gradpath_rules.queries.reach import UNKNOWN, Reach, Through
from gradpath_rules.queries.steps import stepped_optimizers
from gradpath_rules.queries.walks import ancestors, is_open, leaf_of, models_of, see_through
from gradpath_rules.queries.witnesses.demand import fed_out_of_sight, fed_untraced, used_after
from gradpath_rules.queries.witnesses.evidence import (
    ACCIDENT_OR_STEP,
    ALL_CUTS,
    CUTS_AND_FREEZES,
    PLAIN_CUTS,
    UNMEANT_CUTS,
    Harm,
    Suspects,
    Witness,
    explain,
)
from gradpath_rules.span import Span

_TAKING_ITEMS = ("item", "stack", "cat")


def starved_trainables(graph: FlowGraph, reach: Reach) -> Iterator[Witness]:
    """Yields the trainables that are stepped, or whose gradient is read, and that no backward call reaches.

    One such trainable is enough to accuse an accident. A deliberate cut must starve all that was named together, or a
    layer that still has its random weights.
    """
    backwards = graph.all(Backward)
    if not backwards or not graph.shows_every_flow or _trains_on_stored_results(graph):
        return
    fed = fed_out_of_sight(graph) | reach.fed_by(backward.root for backward in backwards)
    fed |= reach.mask(graph.ask(fed_untraced)) | _fed_through_undefined(graph, reach)
    optimizers = stepped_optimizers(graph)
    read = [event.tensor for event in graph.all(GradRead) if not event.is_tested]
    meant = reach.mask(read) | reach.mask(leaf for optimizer in optimizers for leaf in optimizer.parameters)
    groups = [group for each in optimizers if each.known for group in (each.parameters, *_live_groups(graph, each))]
    groups += [[node] for node in read if node.layer is None and node.origin is Origin.LEAF]
    grouped = _wholly_starved(reach, groups, fed)
    unfrozen = _wholly_starved(reach, _unfrozen_together(graph), fed) & meant
    fresh = reach.mask(graph.ask(random_weights)) & meant
    accused = ((meant, UNMEANT_CUTS), (grouped, CUTS_AND_FREEZES), (unfrozen, ALL_CUTS), (fresh, PLAIN_CUTS))
    for backward in backwards:
        wanted = used_after(graph, backward) & ~fed
        for victims, suspects in accused:
            for witness in _starving(reach, backward, victims & wanted, suspects):
                yield witness._replace(is_presumed=suspects is PLAIN_CUTS and not (graph.is_program or graph.observed))
                wanted &= ~witness.victims


def _live_groups(graph: FlowGraph, optimizer: Optimizer) -> list[list[Node]]:
    """A loaded part that is frozen before training often keeps its group, for the runs that do tune it."""
    began = graph.all(Backward)[0].time
    frozen = {each.leaf for each in graph.all(FlagSwitched) if not each.is_on and each.time < began}
    resting = {leaf for leaf in frozen if leaf.layer and any(each.loads for each in leaf.layer.lineage)}
    if not resting.issubset(optimizer.parameters):
        return optimizer.groups  # Whoever picks out some of it means to thaw those.
    return [group for group in optimizer.groups if not resting.issuperset(group)]


def _trains_on_stored_results(graph: FlowGraph) -> bool:
    """Returns whether a loss is computed from what another method left on the object, through which anything may learn.

    What goes through a layer first is data.
    """
    if graph.is_program or graph.observed:
        return False
    seen = {backward.root for backward in graph.all(Backward)}
    pending = list(seen)
    for node in pending:
        # A lone attribute is most likely a setting, and results are kept in a list.
        if node.operation in _TAKING_ITEMS and any(_is_stored(graph, edge.source) for edge in node.edges):
            return True
        if node.origin is not Origin.UNKNOWN and not any(leaf_of(edge.source) for edge in node.edges):
            fresh = {edge.source for edge in node.edges if is_open(edge) and not edge.is_target} - seen
            seen |= fresh
            pending += fresh
    return False


def _is_stored(graph: FlowGraph, node: Node) -> bool:
    return node.origin is Origin.INPUT and (node.time < graph.began or (node.name or "").startswith("self."))


def _fed_through_undefined(graph: FlowGraph, reach: Reach) -> int:
    """An undefined variable that goes into a loss may be computed from any result that there was when it was read."""
    names = [node for node in graph.undefined if not _is_named_as_constant(node.operation)]
    if not names:
        return 0
    roots = (backward.root for backward in graph.all(Backward))
    used = ancestors(roots, lambda edge: edge.flow is Flow.GRADIENT and not edge.is_target)
    read_at = max(
        (node.time for node in used if any(edge.source in names and not edge.is_target for edge in node.edges)),
        default=0,
    )
    return reach.fed_by(node for node in reach.nodes if node.time < read_at and node.edges)


def _is_named_as_constant(name: str) -> bool:
    return name.isupper() or any(each.search(name) for each in (guesses.COEFFICIENT, guesses.TARGET))


def _unfrozen_together(graph: FlowGraph) -> list[list[Node]]:
    by_site: dict[tuple[Span, tuple[Span, ...]], list[Node]] = {}
    for event in graph.all(Unfreeze):
        by_site.setdefault((event.span, event.moment.calls), []).extend(event.leaves)
    return list(by_site.values())


def _wholly_starved(reach: Reach, groups: list[list[Node]], fed: int) -> int:
    starved = 0
    for mask in map(reach.mask, groups):
        if not mask & fed:
            starved |= mask
    return starved


def starved_layers(graph: FlowGraph, reach: Reach) -> Iterator[Witness]:
    """Layers that their own `forward` calls, and that none of its results reaches."""
    results = _results(graph)
    if not results or not graph.shows_every_flow or _may_be_given_own_results(graph):
        return
    fed = fed_out_of_sight(graph) | reach.fed_by(result.root for result in results)
    layers = reach.mask(_unfed_weights(graph, reach, fed))
    # A hard decision that is returned as it is, such as a label or a mask, is a prediction.
    predicting = 0
    for result in results:
        if not reach.live[result.root] & ~UNKNOWN:
            predicting |= reach.through(ACCIDENT_OR_STEP)[result.root]
    for result in results:
        unexplained = layers & ~predicting
        for accident in _starving(reach, result, layers, (Through.ACCIDENT,)):
            yield accident
            unexplained &= ~accident.victims
        yield from _starving(reach, result, unexplained, (ACCIDENT_OR_STEP,))
    if graph.is_synthetic or graph.observed:
        yield from _detached_layers(graph, reach, results, fed)


def _may_be_given_own_results(graph: FlowGraph) -> bool:
    """A method that computes a loss may be handed what `forward` gave earlier, through which the layers do learn."""
    if graph.entry.endswith((guesses.TAKES_TENSOR_FIRST, "_step")):
        return False
    losses = (output.root for output in graph.all(Output) if output.is_loss)
    trained = ancestors(losses, lambda edge: is_open(edge) and not edge.is_target)
    is_own = any(node.origin is Origin.LEAF for node in trained)
    return not is_own and any(node.origin is Origin.INPUT for node in trained)


def _detached_layers(
    graph: FlowGraph, reach: Reach, results: Sequence[Output | Backward], fed: int
) -> Iterator[Witness]:
    """Random layers that `detach()` keeps from every result. A module may run its own under `no_grad` on purpose."""
    resting = ancestors(node for node in reach.obstacles if node.cut is Cut.NO_GRAD)
    unfed = set(_unfed_weights(graph, reach, fed)) - resting - graph.measured.given
    fresh = reach.mask(filter(is_fresh, unfed))
    for result in results:
        for witness in _starving(reach, result, fresh, PLAIN_CUTS[1:]):
            if Through.TARGET_NAME not in witness.through:  # A random target, as in distillation, is meant to rest.
                yield witness._replace(is_presumed=not graph.observed)


def _results(graph: FlowGraph) -> Sequence[Output | Backward]:
    if not graph.has(Backward):
        return [each for each in graph.all(Output) if each.is_loss or not _is_action(graph, each.root)]
    # A run that never steps says no more than a lone `forward` about what is meant to learn.
    return graph.all(Backward) if graph.observed and not graph.has(Step) else ()


def _is_action(graph: FlowGraph, result: Node) -> bool:
    """A policy returns its sample as it is, and learns through `log_prob`."""
    is_sample = see_through(result, lambda each: each.cut is Cut.DETACH).cut is Cut.SAMPLE
    return is_sample and guesses.POLICY.search(graph.entry) is not None


def _unfed_weights(graph: FlowGraph, reach: Reach, fed: int) -> list[Node]:
    weights = [leaf for leaf in reach.leaves(~fed) if leaf.layer and not may_be_fixed(leaf)]
    if not graph.has(Backward):
        # One that only lent its initial values to another has no part in the results.
        called = {edge.source for node in reach.nodes if node.time > graph.began for edge in node.edges}
        return [leaf for leaf in weights if leaf in called or (leaf.layer and leaf.layer.parent)]
    # Where backward is called by hand, another model may be cut off on purpose, as a generator is from its critic.
    learning = models_of(reach.leaves(fed))
    return [leaf for leaf in weights if leaf.layer and leaf.layer.root in learning]


def _starving(reach: Reach, sink: Output | Backward, victims: int, suspects: Suspects) -> Iterator[Witness]:
    """Yields witnesses until none of the victims is left, so that a likelier cut never hides another."""
    while witness := explain(reach, Harm.STARVED, sink, sink.root, victims, suspects):
        yield witness
        victims &= ~witness.victims
