from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from gradpath_rules.flow.events import (
    Optimizer,
    Step,
)
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.escapes import is_handed_over
from gradpath_rules.queries.structure import (
    victims_of,
)
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    steps: dict[Optimizer, list[Step]] = {}
    for step in graph.all(Step):
        steps.setdefault(step.optimizer, []).append(step)
    # One that has a loop of steps to itself serves an epoch, a task or a client.
    used_once = [each for each, own in steps.items() if len(own) == 1 and own[0].moment.rounds == each.moment.rounds]
    for first, second in pairwise(sorted(used_once, key=lambda each: (each.span, each.time))):
        is_successor = first.span == second.span and second.moment.next_round_of(first.moment)
        if is_successor and first.remembers and first.known and first.parameters == second.parameters != []:
            is_restored = second.is_restored or is_handed_over(graph, second)
            if (
                not is_restored
                and first.moment.guard <= steps[first][0].moment.guard
                and _is_unconditional(first, code)
            ):
                yield _finding(graph, first)


def _is_unconditional(optimizer: Optimizer, code: Code) -> bool:
    """Under a condition it may be built only once, or at each change of phase."""
    loop = optimizer.moment.rounds[-1].loop
    sites = [site for site in (*optimizer.moment.calls, optimizer.span) if not site.contains(loop)]
    branches = (Span.of(site.path, each) for site in sites for each in code.ancestry(site) if isinstance(each, ast.If))
    return all(branch.contains(loop) for branch in branches)


def _finding(graph: FlowGraph, optimizer: Optimizer) -> Finding:
    return Finding(
        optimizer.span,
        f"This builds a new {optimizer.algorithm} for every step, so it forgets all that it has gathered",
        calls=optimizer.moment.calls,
        victims=victims_of(graph, optimizer.parameters),
        repair="Build it once, outside the loop",
    )


def check_run(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    steps = Counter(step.optimizer for step in graph.all(Step))
    successors: dict[tuple[Span, frozenset[Node]], list[Optimizer]] = {}
    for optimizer in (each for each in steps if each in graph.measured.stateful):
        successors.setdefault((optimizer.span, frozenset(optimizer.parameters)), []).append(optimizer)
    for optimizers in successors.values():
        # L-BFGS does a whole search in one step.
        if len(optimizers) >= 3 and all(steps[each] == 1 and each.algorithm != "LBFGS" for each in optimizers):
            yield _finding(graph, optimizers[0])


RULE = Rule(
    code="GP409",
    name="rebuilt-optimizer",
    summary="An optimizer with momentum is built anew for every step.",
    explanation="""
    Adam's averages and SGD's momentum start from nothing each time, so Adam steps by the sign of the gradient alone and
    never settles. Build the optimizer once, outside the loop. One that is rebuilt for each epoch or task is left alone,
    and so is one that is given its predecessor's state.
    """,
    example=Example(
        """
  import torch

  w = torch.zeros(1, requires_grad=True)
+ optimizer = torch.optim.Adam([w])
  for _ in range(3):
-     optimizer = torch.optim.Adam([w])
      optimizer.zero_grad()
      w.sum().backward()
      optimizer.step()
  assert optimizer.state[w]["step"] == 3, "forgets"
""",
        "AssertionError: forgets",
    ),
    check=check,
    check_run=check_run,
)
