from collections.abc import Iterator
from math import inf

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.fixes.placement import receiver_text, siblings, statement_span
from gradpath_rules.fixes.rewrites import InsertStatement
from gradpath_rules.flow.events import Escape, GradRead, Step, ZeroGrad
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.escapes import is_handed_over
from gradpath_rules.queries.naming import optimizer_name
from gradpath_rules.queries.steps import between, feeds, repeats
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    if not graph.complete:
        return
    stepped = {step.optimizer for step in graph.all(Step)}
    for first, second in repeats(graph):
        events = between(graph, first.time, second.time, first.moment.guard)
        if any(type(event) in (Escape, GradRead) for event in events):
            continue
        for clear in events:
            if type(clear) is ZeroGrad and (optimizer := clear.optimizer) and optimizer not in stepped:
                is_someone_elses = any(type(event) is Step for event in events) and not graph.is_program
                if Step in graph.dormant or is_someone_elses or is_handed_over(graph, optimizer, inf):
                    continue
                if feeds(graph, first, optimizer):
                    name, place = receiver_text(code, clear.span), statement_span(code, first.span)
                    fix = Fix(f"Call `{name}.step()`", Safety.UNSAFE, (InsertStatement(place, f"{name}.step()", True),))
                    yield Finding(
                        first.span,
                        f"These gradients are never applied: {optimizer_name(optimizer)} is cleared, but never steps",
                        related=(Related(clear.span, "They are cleared here"),),
                        fixes=(fix,) if name and siblings(code, clear.span, first.span) else (),
                        calls=first.moment.calls,
                    )


RULE = Rule(
    code="GP403",
    name="never-stepped",
    summary="A training loop computes and clears gradients, and never steps.",
    explanation="""
    The loss is computed and backpropagated, and the weights never move. A scheduler's `step()` does not move them
    either. The rule is silent if the gradients are read, or the optimizer is handed to code that is out of sight.

    The fix steps after backward.
    """,
    example=Example(
        """
  import torch

  w = torch.zeros(1, requires_grad=True)
  optimizer = torch.optim.SGD([w], lr=1.0)
  for _ in range(3):
      optimizer.zero_grad()
      w.sum().backward()
+     optimizer.step()
  assert w == -3, "never changes"
""",
        "AssertionError: never changes",
    ),
    check=check,
)
