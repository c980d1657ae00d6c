from collections.abc import Iterable, Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.fixes.placement import optimizer_text, siblings, statement_span
from gradpath_rules.fixes.rewrites import InsertStatement
from gradpath_rules.flow.events import Backward, Event, GradAssigned, ManualUpdate, Optimizer, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.escapes import is_handed_over
from gradpath_rules.queries.naming import called, optimizer_name
from gradpath_rules.queries.reach import Reach
from gradpath_rules.queries.steps import between, feeds, is_periodic, may_clear, repeats
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    if not graph.complete or graph.all(GradAssigned):
        return
    for first, second in repeats(graph):
        guard = first.moment.guard | second.moment.guard
        events = between(graph, first.time, second.time, guard)
        for update in events:
            if type(update) is Step:
                again = (each for each in graph.all(Step) if each.optimizer is update.optimizer)
                if _piles_up(graph, first, second, again, update.optimizer):
                    victim = f"The gradients of {optimizer_name(update.optimizer)}"
                    yield _finding(first, update, victim, _fixes(graph, first, update, events, code))
            elif type(update) is ManualUpdate:
                by_hand = (each for each in graph.all(ManualUpdate) if each.leaf is update.leaf)
                if _piles_up(graph, first, second, by_hand, Optimizer(update.span, 0, [[update.leaf]])):
                    yield _finding(first, update, f"The gradients of {called(update.leaf, 'this tensor')}", ())


def _piles_up(
    graph: FlowGraph, first: Backward, second: Backward, updates: Iterable[Event], optimizer: Optimizer
) -> bool:
    """Whether the update after the second call still sees the gradients of the first."""
    again = next((update for update in updates if update.time > second.time), None)
    if again is None or not feeds(graph, first, optimizer) or is_handed_over(graph, optimizer, second.time):
        return False
    events = between(graph, first.time, again.time, first.moment.guard | second.moment.guard)
    fed = graph.ask(Reach).leaves(graph.ask(Reach).live[first.root])
    return not any(may_clear(event, optimizer, fed) for event in events)


def _finding(backward: Backward, update: Event, victim: str, fixes: tuple[Fix, ...]) -> Finding:
    return Finding(
        update.span,
        f"{victim} are never cleared: each step also applies those of all earlier steps",
        related=(Related(backward.span, "This adds to the gradients that are already there"),),
        fixes=fixes,
        calls=update.moment.calls,
    )


def _fixes(graph: FlowGraph, backward: Backward, step: Step, events: list[Event], code: Code) -> tuple[Fix, ...]:
    optimizer = optimizer_text(code, step)
    if optimizer is None:
        return ()
    if step.span in backward.moment.calls:
        # A closure, which the optimizer may call several times in one step.
        start = InsertStatement(statement_span(code, backward.span), f"{optimizer}.zero_grad()", after=False)
        return (Fix(f"Call `{optimizer}.zero_grad()` in the closure", Safety.UNSAFE, (start,)),)
    accumulates = is_periodic(graph, step, backward) or backward.moment.rounds != step.moment.rounds
    is_alone = not accumulates and not any(type(event) is Backward for event in events)
    is_before = is_alone and siblings(code, backward.span, step.span) is not None
    place = statement_span(code, backward.span if is_before else step.span)
    insert = InsertStatement(place, f"{optimizer}.zero_grad()", after=not is_before)
    return (Fix(f"Call `{optimizer}.zero_grad()`", Safety.UNSAFE, (insert,)),)


RULE = Rule(
    code="GP401",
    name="never-cleared",
    summary="A training loop never clears its gradients.",
    explanation="""
    `backward()` adds to `.grad`. Without `zero_grad()`, every step also applies all earlier gradients. Clearing after
    the step, or between forward and backward, is as good as clearing first. The rule is silent if the optimizer or the
    model is handed to code that is out of sight.

    The fix adds `zero_grad()`; after the step, if gradients are accumulated on purpose.
    """,
    example=Example(
        """
  import torch

  w = torch.zeros(1, requires_grad=True)
  optimizer = torch.optim.SGD([w], lr=1.0)
  for _ in range(3):
+     optimizer.zero_grad()
      w.sum().backward()
      optimizer.step()
  assert w == -3, "stepped too far"
""",
        "AssertionError: stepped too far",
    ),
    check=check,
)
