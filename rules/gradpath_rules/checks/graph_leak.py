from collections.abc import Iterator

from gradpath_rules.diagnostic import Safety
from gradpath_rules.fixes.carrying import detach_stored
from gradpath_rules.flow.events import Backward, Carry, Escape
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Arithmetic, Fact, Flow, Node, Origin
from gradpath_rules.queries.reuse import keeps_tensors
from gradpath_rules.queries.steps import accumulations
from gradpath_rules.queries.walks import ancestors, is_recorded, surely_walked
from gradpath_rules.queries.words import LOSS_LIKE
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

_MOST_COMPARED = 16


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    by_site: dict[Span, list[Carry]] = {}
    for carry in graph.all(Carry):
        by_site.setdefault(carry.span, []).append(carry)
    for span, carries in by_site.items():
        if leak := next(_leaks(graph, carries[:_MOST_COMPARED]), None):
            fix = detach_stored(leak, Safety.UNSAFE, code)
            message = "Memory grows with every step: this keeps each step's graph alive, and no backward call needs it"
            yield Finding(span, message, fixes=[fix], calls=leak.nodes[0].moment.calls)


def _leaks(graph: FlowGraph, carries: list[Carry]) -> Iterator[Carry]:
    for carry in carries:
        if carry.is_collection:
            is_growing = bool(carry.moment.rounds[-1].number) and all(_is_idle(graph, each) for each in carries)
        else:
            is_growing = any(_extends(carry, earlier) and _is_idle(graph, earlier) for earlier in carries)
        if is_growing:
            yield carry


def _is_idle(graph: FlowGraph, carry: Carry) -> bool:
    later = [each.root for each in graph.all(Backward) if each.time > carry.time]
    if not ancestors(later, lambda edge: edge.flow is not Flow.CUT).isdisjoint(carry.nodes):
        return False
    if _freed_by(graph, carry):
        return True
    # A graph that is still whole may be meant for a backward call that is out of sight.
    is_in_sight = graph.is_program and graph.complete and Backward not in graph.dormant and not graph.all(Escape)
    is_whole = all(node.requires_grad is Fact.MUST and not node.leaf for node in carry.nodes)
    return (
        is_in_sight
        and is_whole
        and not carry.is_collection
        and not any(each.retains_graph for each in graph.all(Backward))
    )


def _extends(carry: Carry, earlier: Carry) -> bool:
    newer = (node for node in carry.nodes if node.time > earlier.time)
    return any(not surely_walked(node, node.moment.guard).isdisjoint(earlier.nodes) for node in newer)


def _freed_by(graph: FlowGraph, carry: Carry) -> Backward | None:
    """A call that has gone through the carried graph, so that it cannot be kept for a later one."""
    for backward in reversed(accumulations(graph)):
        if backward.time < carry.time and backward.retains_graph is Fact.NO:
            for node in carry.nodes:
                if _shares_graph(node, backward, carry.is_collection):
                    return backward
    return None


def _shares_graph(node: Node, backward: Backward, is_collected: bool) -> bool:
    if node.origin is Origin.LEAF or node.leaf:
        return False
    if is_collected:
        return _core(node) in _parts(backward.root)
    walked = surely_walked(node, node.moment.guard | backward.moment.guard)
    return _core(backward.root) in walked or any(map(keeps_tensors, walked & ancestors((backward.root,), is_recorded)))


def _parts(loss: Node) -> set[Node]:
    """The loss and the terms that it is the sum of."""
    core = _core(loss)
    is_sum = core.arithmetic in (Arithmetic.SUM, Arithmetic.COLLECTION) and core.operation != "cat"
    return {core}.union(
        *(_parts(edge.source) for edge in core.edges if is_sum and is_recorded(edge) and _is_scalar(edge.source))
    )


def _is_scalar(node: Node) -> bool:
    """As far as can be told: it is reduced, or a loss, or a sum of such."""
    if node.arithmetic is Arithmetic.REDUCTION or LOSS_LIKE.search(node.operation):
        return True
    sources = [edge.source for edge in node.edges if is_recorded(edge)]
    return node.arithmetic is not None and bool(sources) and _is_scalar(sources[-1])


def _core(node: Node) -> Node:
    """The loss without the constants that scale it."""
    scaling = (Arithmetic.SAME, Arithmetic.PRODUCT, Arithmetic.QUOTIENT, Arithmetic.REDUCTION)
    while node.arithmetic in scaling and len(sources := [e.source for e in node.edges if is_recorded(e)]) == 1:
        node = sources[0]
    return node


RULE = Rule(
    code="GP506",
    name="graph-leak",
    summary="A running total, a statistic or a history keeps every step's graph alive.",
    explanation="""
    `total += loss` and `history.append(loss)` keep the loss's graph as well as its value, so memory grows until the
    loop ends. A moving average of activations does the same.

    The fix stores the value detached.
    """,
    example=Example(
        """
  import torch

  w = torch.ones(2, requires_grad=True)
  total = 0.0
  for _ in range(3):
      loss = w.norm()
      loss.backward()
-     total += loss
+     total += loss.detach()
  assert total.grad_fn is None, "keeps three graphs"
""",
        "AssertionError: keeps three graphs",
    ),
    check=check,
)
