"""Graphs that outlive the backward call that freed them."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from gradpath_rules.flow.events import Backward, Carry, Escape
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Arithmetic, Edge, Fact, Node, Origin
from gradpath_rules.queries.protocol.displacement import displaced_leaves
from gradpath_rules.queries.protocol.trust import recorded_or_needed
from gradpath_rules.queries.walks import ancestors, in_order, is_recorded, leaf_of, surely_walked
from gradpath_rules.span import Span

_Follows = Callable[[Edge], bool]


class Reuse(NamedTuple):
    first: Backward
    second: Backward
    shared: Node
    """The last node from before the first call that the second walks."""
    carries: list[tuple[Carry, Node]]
    """What brought the old graph into the new round, if the calls are in a loop."""
    is_certain: bool = True
    """It is False if the graph goes through a call that was not followed."""

    @property
    def is_left_over(self) -> bool:
        """The shared node is from a training loop that has ended, and other code has picked its variable up."""
        loop = next((each.run for each in self.first.moment.rounds), None)
        made_in, needed_in = ({each.run for each in at.moment.rounds} for at in (self.shared, self.second))
        return self.first.span != self.second.span and loop in made_in - needed_in

    def is_only_way_to_a_leaf(self) -> bool:
        """Returns whether some trainable gets gradient from the second call only through the shared node."""
        around = ancestors((self.second.root,), lambda edge: is_recorded(edge) and edge.source is not self.shared)
        return any(node.origin is Origin.LEAF for node in ancestors((self.shared,), is_recorded) - around)


def keeps_tensors(node: Node) -> bool:
    return node.requires_grad is Fact.MUST and (node.saves_inputs or node.saves_result)


def reuses(graph: FlowGraph) -> list[Reuse]:
    backwards = graph.all(Backward)
    if len(backwards) < 2:
        return []
    found = _reuses(graph, backwards, is_recorded)
    if not found and graph.has(Carry) and (follows := recorded_or_needed(graph)):
        found = [each._replace(is_certain=False) for each in _reuses(graph, backwards, follows) if each.carries]
    # A copy that has taken an optimised tensor's place is the cause of whatever happens to its graph.
    copies = [each.change.copy.span for each in graph.ask(displaced_leaves)]
    found = [reuse for reuse in found if not any(copy.contains(reuse.shared.span) for copy in copies)]
    # A node that is left over is one fault, however many calls then meet it.
    left_over = {each.shared: each._replace(carries=[]) for each in reversed(found) if each.is_left_over}
    return [*left_over.values(), *(each for each in found if each.shared not in left_over)]


def _reuses(graph: FlowGraph, backwards: list[Backward], follows: _Follows) -> list[Reuse]:
    found: dict[tuple[Span, Span], Reuse] = {}
    freed: list[tuple[Backward, set[Node]]] = []
    all_freed: set[Node] = set()
    for second in backwards:
        kept = set(filter(keeps_tensors, _needed(second, ancestors((second.root,), follows))))
        for first, theirs in () if kept.isdisjoint(all_freed) else reversed(freed):
            site = (first.span, second.span)
            if site not in found and not kept.isdisjoint(theirs) and (reuse := _reuse(graph, first, second, follows)):
                found[site] = reuse
                break
        if second.retains_graph is Fact.NO:
            freed.append((second, kept))
            all_freed |= kept
    return list(found.values())


def _needed(backward: Backward, walked: set[Node]) -> set[Node]:
    """A call that asks for some gradients only runs just the operations that lead to them."""
    if not backward.inputs:
        return walked if backward.accumulates else set()
    leading = set(backward.inputs)
    for node in in_order(walked):
        if any(edge.source in leading for edge in node.edges):
            leading.add(node)
    return leading - set(backward.inputs)


def _reuse(graph: FlowGraph, first: Backward, second: Backward, follows: _Follows) -> Reuse | None:
    if not _go_together(graph, first, second):
        return None
    guard = first.moment.guard | second.moment.guard
    walked = _needed(second, surely_walked(second.root, guard, _unless_reset(graph, first, second, follows)))
    shared = walked & _needed(first, surely_walked(first.root, guard, follows))
    if not any(map(keeps_tensors, shared)) or _may_be_frozen_by_caller(graph, shared, walked):
        return None
    carries = [
        (carry, node)
        for carry in graph.all(Carry)
        if first.time < carry.time < second.time
        for node in carry.nodes
        if _is_picked_up(node, carry, walked) and not shared.isdisjoint(ancestors((node,), follows))
    ]
    # Code out of sight may empty a collection that it is handed.
    handed = {node for each in graph.all(Escape) if first.time < each.time < second.time for node in each.nodes}
    collected = {edge.source for node in walked if node.arithmetic is Arithmetic.COLLECTION for edge in node.edges}
    if not (handed & shared).isdisjoint(collected):
        return None
    return Reuse(first, second, in_order(node for node in shared if not leaf_of(node))[-1], carries)


def _may_be_frozen_by_caller(graph: FlowGraph, shared: set[Node], walked: set[Node]) -> bool:
    """A method that optimises only an input, as in guided sampling, is called on a model that records no graph."""
    held = {leaf for optimizer in graph.optimizers for leaf in optimizer.parameters}
    if graph.is_program or graph.observed or held.isdisjoint(walked) or any(leaf.layer for leaf in held):
        return False
    return all(node.layer and node.time < graph.began for node in shared - held if node.origin is Origin.LEAF)


def _go_together(graph: FlowGraph, first: Backward, second: Backward) -> bool:
    """Returns whether both calls happen if one does."""
    if first.happens_whenever(second):
        return True
    if first.span != second.span:
        return second.happens_whenever(first)
    # A periodic call comes again, whatever the conditions of this round and the next.
    return all(abs(literal) in graph.periodic for literal in first.moment.guard ^ second.moment.guard)


def _unless_reset(graph: FlowGraph, first: Backward, second: Backward, follows: _Follows) -> _Follows:
    """Rounds that were not followed lie between periodic calls, and what has another period is reset in one."""
    skipped = {-each for each in second.moment.guard if -each in graph.periodic}

    def lasts(edge: Edge) -> bool:
        value = edge.source
        return follows(edge) and (
            value.time < first.time or all(skipped.isdisjoint(each.guard) for each in value.edges)
        )

    return lasts if skipped else follows


def _is_picked_up(node: Node, carry: Carry, walked: set[Node]) -> bool:
    later = (user for user in walked if user.time > carry.time)
    return node in walked and any(edge.source is node for user in later for edge in user.edges)
