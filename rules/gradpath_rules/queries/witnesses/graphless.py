"""Losses that have no graph, so that backward raises, or that are the start of a new one."""

from __future__ import annotations

from collections.abc import Iterator

from gradpath_rules import guesses
from gradpath_rules.flow.events import Backward, NamedLoss, Output
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Fact, Node, Origin
from gradpath_rules.queries.reach import Reach, Through
from gradpath_rules.queries.walks import ancestors, see_through
from gradpath_rules.queries.witnesses.demand import EVERYTHING, used_after
from gradpath_rules.queries.witnesses.evidence import ALL_CUTS, ANY_OBSTACLE, Harm, Witness, explain
from gradpath_rules.queries.witnesses.terms import SAME_OR_REDUCED


def graphless_losses(graph: FlowGraph, reach: Reach) -> Iterator[Witness]:
    for backward in graph.all(Backward):
        root, witness = backward.root, None
        if root.requires_grad is Fact.NO:
            witness = _why_it_raises(graph, reach, backward)
        elif _is_fresh_leaf(root):
            witness = explain(reach, Harm.FRESH_LOSS, backward, root, EVERYTHING, ANY_OBSTACLE)
        if witness:
            yield witness
    if not graph.has(Backward) and not guesses.ONLY_REPORTED.search(graph.entry):
        yield from _graphless_results(graph, reach)


def _graphless_results(graph: FlowGraph, reach: Reach) -> Iterator[Witness]:
    """Yields the results of a loss function that an accident leaves with no graph, whoever calls it."""
    outputs = [output for output in graph.all(Output) if output.is_loss]
    if any(output.root.requires_grad for output in outputs):
        return
    if graph.is_synthetic:
        yield from _detached_results(reach, outputs)
    losses = {event.node for event in graph.all(NamedLoss)}
    for output in outputs:
        sources = ancestors((output.root,))
        # A cut that comes after a finished loss, or that leaves torch, makes a figure to report.
        leaves_torch = any(node.cut is Cut.TO_PYTHON for node in sources)
        is_report = any(node.requires_grad and _is_loss(node, losses) for node in sources)
        if leaves_torch and (output.root.cut is Cut.REWRAP or output.root.operation == "tensor") and not is_report:
            # Whoever makes a tensor of it again means it for training.
            witness = explain(reach, Harm.DEAD_TERM, output, output.root, EVERYTHING, (Through.ACCIDENT,))
            yield from [witness._replace(is_presumed=True)] if witness else []
        is_report |= leaves_torch
        is_computed = see_through(output.root, lambda each: each.arithmetic in SAME_OR_REDUCED).cut is None
        if is_computed and output.root.is_tensor and not is_report:
            useful = ~reach.started_by_cuts()
            if witness := explain(reach, Harm.DEAD_TERM, output, output.root, useful, (Through.ACCIDENT,)):
                yield witness


def _detached_results(reach: Reach, outputs: list[Output]) -> Iterator[Witness]:
    """Yields the first result of a loss function, if nothing but `detach()` keeps it from training its arguments."""
    for output in outputs[:1]:
        cuts = {node.cut for node in ancestors((output.root,)) if node.cut}
        if Cut.DETACH in cuts and cuts.isdisjoint((Cut.TO_PYTHON, Cut.NO_GRAD)):
            witness = explain(reach, Harm.DEAD_TERM, output, output.root, EVERYTHING, (Through.INTENT,))
            yield from [witness._replace(is_presumed=True)] if witness else []


def _is_loss(node: Node, named: set[Node]) -> bool:
    is_called_so = guesses.LOSS.search(node.name or node.operation) is not None
    return node in named or is_called_so or any(edge.is_target for edge in node.edges)


def _why_it_raises(graph: FlowGraph, reach: Reach, backward: Backward) -> Witness | None:
    """Returns what cuts off the trainables whose gradient is used, or else what cuts off any."""
    suspects = ANY_OBSTACLE if graph.shows_every_flow else ALL_CUTS
    if not (graph.is_program or graph.observed):
        # Where only the target is cut, it is likelier that the analysis has lost the prediction.
        suspects = tuple(each & ~Through.TARGET for each in suspects)
    used = used_after(graph, backward)
    held = reach.mask(leaf for optimizer in graph.optimizers for leaf in optimizer.parameters)
    for victims in (used & held, used, EVERYTHING):
        if witness := explain(reach, Harm.RAISES, backward, backward.root, victims, suspects):
            return witness
    return None


def _is_fresh_leaf(loss: Node) -> bool:
    node = see_through(loss, lambda each: each.arithmetic in SAME_OR_REDUCED)
    return node.origin is Origin.LEAF and node.cut is not None
