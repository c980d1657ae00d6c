from __future__ import annotations

import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.fixes.placement import (
    receiver_text,
    siblings,
)
from gradpath_rules.flow.events import (
    Optimizer,
    Step,
    ZeroGrad,
)
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.naming import optimizer_name, subject
from gradpath_rules.queries.protocol.misdirection import misdirected_steps
from gradpath_rules.queries.structure import (
    victims_of,
)
from gradpath_rules.rewrites import Replace
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, receiver_of


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for step, leaves, meant in graph.ask(misdirected_steps):
        victims = victims_of(graph, leaves)
        yield Finding(
            step.span,
            f"{subject(victims, 'is')} never trained: the loss is followed by a step of "
            f"{optimizer_name(step.optimizer)}, which holds other parameters",
            related=(Related(meant.span, "This is the right optimizer, and it never steps"),),
            fixes=[_step_instead(graph, step, meant, code)],
            calls=step.moment.calls,
            victims=victims,
            repair=f"Step {optimizer_name(meant)}",
        )


def _step_instead(graph: FlowGraph, step: Step, meant: Optimizer, code: Code) -> Fix | None:
    clears = (each for each in graph.all(ZeroGrad) if each.optimizer is meant and siblings(code, each.span, step.span))
    name = next((receiver_text(code, each.span) for each in clears), None)
    call = code.expression(step.span)
    if not (name and isinstance(call, ast.Call) and not call.args and (receiver := receiver_of(call))):
        return None
    return Fix(f"Step `{name}`", Safety.UNSAFE, (Replace(Span.of(step.span.path, receiver), name),))


RULE = Rule(
    code="GP410",
    name="wrong-optimizer",
    summary="A loss is followed by the step of an optimizer that it was not meant for.",
    explanation="""
    The optimizer of an earlier experiment is passed on with a new model, or a line is copied from the critic's update
    into the generator's. The rule speaks when parameters get gradients that no step ever applies, and the step that
    follows has nothing new of its own: it finds no gradient, or applies one for the second time.

    The fix steps the optimizer that was just cleared.
    """,
    example=Example(
        """
  import torch

  old, new = torch.nn.Linear(2, 1), torch.nn.Linear(2, 1)
  old_optimizer, new_optimizer = torch.optim.SGD(old.parameters(), lr=1), torch.optim.SGD(new.parameters(), lr=1)
  before = new.bias.item()
  for _ in range(2):
      new_optimizer.zero_grad()
      new(torch.ones(2)).backward()
-     old_optimizer.step()
+     new_optimizer.step()
  assert new.bias.item() != before, "never changes"
""",
        "AssertionError: never changes",
    ),
    check=check,
)
