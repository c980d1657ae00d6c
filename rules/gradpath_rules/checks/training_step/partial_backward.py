from __future__ import annotations

import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.fixes.placement import siblings
from gradpath_rules.flow.events import Backward, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Arithmetic, Node
from gradpath_rules.queries.escapes import escaped_nodes
from gradpath_rules.queries.naming import subject
from gradpath_rules.queries.steps import accumulations, stepped_optimizers
from gradpath_rules.queries.structure import (
    consumers,
    victims_of,
)
from gradpath_rules.queries.walks import ancestors, is_recorded
from gradpath_rules.rewrites import Replace
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, receiver_of


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    if not (graph.has(Step) and graph.shows_every_flow) or Backward in graph.dormant:
        return
    used = ancestors([*(each.root for each in graph.all(Backward)), *escaped_nodes(graph)])
    starved = {leaf for each in stepped_optimizers(graph) for leaf in each.parameters} - used - graph.measured.fed
    for backward in accumulations(graph) if starved else ():
        total, place = _total(graph, backward, used), backward.span
        if total and (leaves := starved & ancestors([total], is_recorded)):
            victims, receiver = victims_of(graph, leaves), receiver_of(code.expression(place))
            is_named = isinstance(receiver, ast.Name) and total.name and siblings(code, total.span, place)
            rewrites = (Replace(Span.of(place.path, receiver), total.name or ""),) if is_named and receiver else ()
            yield Finding(
                place,
                f"{subject(victims, 'gets')} no gradient: this backpropagates only one term of `{total.name}`",
                related=(Related(total.span, "This is the whole loss"),),
                fixes=[Fix(f"Backpropagate `{total.name}`", Safety.UNSAFE, rewrites)] if rewrites else [],
                calls=backward.moment.calls,
                victims=victims,
                repair=f"Call backward on `{total.name}`",
            )


def _total(graph: FlowGraph, backward: Backward, used: set[Node]) -> Node | None:
    """The last named sum before the call that has its root as a term."""
    pending, total = [backward.root], None
    for node in pending:
        for user in graph.ask(consumers).get(node, ()):
            if (
                user.time < backward.time
                and user not in used
                and user not in graph.unrun
                and user.arithmetic in (Arithmetic.SUM, Arithmetic.PRODUCT)
            ):
                pending += [] if user in pending else [user]
                total = user if user.name and user.arithmetic is Arithmetic.SUM else total
    return total


RULE = Rule(
    code="GP415",
    name="partial-backward",
    summary="Backward is called on one term, and not on the total that was just computed.",
    explanation="""
    The total is logged and seems to be trained. The rule speaks when the other terms are the only way to parameters
    that an optimizer holds.

    The fix calls backward on the total.
    """,
    example=Example(
        """
  import torch

  one, other = torch.ones(1, requires_grad=True), torch.ones(1, requires_grad=True)
  optimizer = torch.optim.SGD([one, other], lr=0.1)
  first, second = one.square().sum(), other.square().sum()
  total = first + second
- first.backward()
+ total.backward()
  optimizer.step()
  assert other < 1, "never changes"
""",
        "AssertionError: never changes",
    ),
    check=check,
)
