import ast
from collections.abc import Iterator

from gradpath_rules.checks.results.discarded_result import discarded_results
from gradpath_rules.diagnostic import Fix, Related, Safety, Severity
from gradpath_rules.fixes.carrying import detach_after, detach_previous, detach_stored, reset_each_round
from gradpath_rules.flow.events import Carry
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.naming import called, sentence
from gradpath_rules.queries.protocol.reuse import Reuse, reuses
from gradpath_rules.queries.walks import ancestors
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    if any(event.operation == "detach" for event in discarded_results(graph, code)):
        return  # The cause is the `detach()` whose result is thrown away.
    for reuse in graph.ask(reuses):
        for span in dict.fromkeys(carry.span for carry, _ in reuse.carries):
            carried = [(carry, node) for carry, node in reuse.carries if carry.span == span]
            node = carried[0][1]
            name = called(node, "this value")
            yield Finding(
                span,
                f"{sentence(name)} carries its graph into the next step, where backward raises: that graph is freed",
                Severity.ERROR if reuse.is_certain else Severity.WARNING,
                (Related(reuse.first.span, "The first call frees the graph, and the second needs it again"),),
                [_fix(reuse, carried, code)],
                node.moment.calls,
            )


def _fix(reuse: Reuse, carried: list[tuple[Carry, Node]], code: Code) -> Fix | None:
    carry, node = carried[0]
    statement, came_round = code.statement(carry.span), reuse.second.moment.next_round_of(reuse.first.moment)
    if came_round and (reset := reset_each_round(statement, came_round.loop, reuse.first, code)):
        return reset
    if isinstance(statement, ast.Assign) and (later := detach_after(statement, carried, reuse.first, code)):
        return later
    # Inside an inner loop, detaching each store would also cut the steps of one sequence apart.
    safety = Safety.UNSAFE if node.moment.rounds == reuse.first.moment.rounds else Safety.MANUAL
    # A state that this step's loss depends on must keep its graph until then.
    if node in ancestors((reuse.first.root,)) and (earlier := detach_previous(statement, carry, node, safety)):
        return earlier
    return detach_stored(carry, safety if reuse.is_certain else Safety.MANUAL, code)


RULE = Rule(
    code="GP501",
    name="carried-graph",
    summary="A value carries its graph into the next training step.",
    explanation="""
    Backward frees the graph. If a running total, a hidden state or a memory still hangs on it when the loop comes
    round, the next backward raises "Trying to backward through the graph a second time". `retain_graph=True` is not the
    cure: the graph then grows, and goes stale when the weights change.

    A call that is not followed might detach the value. The rule speaks all the same if a layer that is being trained
    would then get no gradient.

    The fix starts a total afresh in each step, and detaches a state.
    """,
    example=Example(
        """
  import torch

  w = torch.ones(2, requires_grad=True)
- total = torch.tensor(0.0)
  for _ in range(3):
+     total = torch.tensor(0.0)
      total += w.norm()
      total.backward()
""",
        "RuntimeError: Trying to backward through the graph a second time",
    ),
    check=check,
)
