from collections.abc import Iterator
from math import inf

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.fixes.placement import is_whole_statement, meeting, siblings, statement_span
from gradpath_rules.fixes.rewrites import MoveStatements
from gradpath_rules.flow.events import Backward, Escape, Event, GradRead, Step, ZeroGrad
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.naming import optimizer_name, sentence
from gradpath_rules.queries.steps import accumulations, between, feeds, is_periodic, may_feed, repeats, surely_clears
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for step in graph.all(Step):
        if found := _emptied(graph, step):
            backward, clear = found
            message = f"{sentence(optimizer_name(step.optimizer))} steps on nothing: this clears the gradients first"
            yield _finding(backward, clear, step, message, _reorder(backward, clear, step, code))
    for first, second in repeats(graph):
        if dropped := _dropped(graph, first, second):
            clear, step = dropped
            message = "Only the last batch of each group counts: this clears the gradients that are being accumulated"
            move = MoveStatements(statement_span(code, clear.span), statement_span(code, step.span), after=True)
            is_movable = is_whole_statement(code, clear.span) and siblings(code, clear.span, step.span)
            yield _finding(
                first, clear, step, message, Fix("Clear after the step", Safety.UNSAFE, (move,)) if is_movable else None
            )


def _emptied(graph: FlowGraph, step: Step) -> tuple[Backward, Event] | None:
    clear = None
    for event in reversed(between(graph, 0, step.time, step.moment.guard)):
        if (
            type(event) is Escape
            or type(event) is GradRead
            or (type(event) is Step and clear and _overlap(event, step))
        ):
            return None
        if type(event) is Backward and event.accumulates and may_feed(graph, event, step.optimizer):
            return (event, clear) if clear and feeds(graph, event, step.optimizer) else None
        if clear is None and surely_clears(event, step.optimizer) and event.happens_whenever(step):
            clear = event
    return None


def _overlap(one: Step, other: Step) -> bool:
    first, second = one.optimizer, other.optimizer
    return not (first.known and second.known and set(first.parameters).isdisjoint(second.parameters))


def _dropped(graph: FlowGraph, first: Backward, second: Backward) -> tuple[Event, Step] | None:
    """A gradient that is cleared in every round, and stepped on in only some."""
    guard = first.moment.guard | second.moment.guard
    events = between(graph, first.time, second.time, guard)
    if any(type(e) in (Escape, GradRead) or (type(e) is Step and not is_periodic(graph, e, first)) for e in events):
        return None
    step = next((event for event in between(graph, first.time, inf, first.moment.guard) if type(event) is Step), None)
    if step is None or not feeds(graph, first, step.optimizer) or step.moment.rounds[:1] != first.moment.rounds[:1]:
        return None
    if any(each.span != first.span and first.time < each.time < step.time for each in accumulations(graph)):
        return None
    clears = (each for each in events if type(each) is ZeroGrad and each.moment.guard <= guard)
    clear = next((each for each in clears if surely_clears(each, step.optimizer)), None)
    return (clear, step) if clear else None


def _reorder(backward: Backward, clear: Event, step: Step, code: Code) -> Fix | None:
    if places := siblings(code, step.span, backward.span):
        if places[0] < places[1]:
            return Fix("Step after backward", Safety.UNSAFE, (MoveStatements(*places, after=True),))
        if is_whole_statement(code, clear.span) and (moved := siblings(code, clear.span, backward.span)):
            move = MoveStatements(statement_span(code, clear.span), moved[1], after=False)
            if backward.moment.rounds == step.moment.rounds and backward.moment.guard == step.moment.guard:
                return Fix("Clear before backward", Safety.UNSAFE, (move,))
    if clear.moment.calls != step.moment.calls and (places := meeting(code, clear, step)):
        return Fix("Clear after the step", Safety.UNSAFE, (MoveStatements(*places, after=True),))
    if is_whole_statement(code, clear.span) and siblings(code, clear.span, step.span):
        move = MoveStatements(statement_span(code, clear.span), statement_span(code, step.span), after=True)
        return Fix("Clear after the step", Safety.UNSAFE, (move,))
    return None


def _finding(backward: Backward, clear: Event, step: Step, message: str, fix: Fix | None) -> Finding:
    related = (Related(backward.span, "The gradients are computed here"), Related(step.span, "They are needed here"))
    return Finding(clear.span, message, related=related, fixes=[fix], calls=clear.moment.calls)


RULE = Rule(
    code="GP402",
    name="cleared-before-step",
    summary="Gradients are cleared between backward and the step that needs them.",
    explanation="""
    With `zero_grad()` between `backward()` and `step()`, or `step()` before `backward()`, nothing is learnt. In a loop
    that steps once in several batches, clearing at every batch throws away all but the last.

    The fix puts the calls in order.
    """,
    example=Example(
        """
  import torch

  w = torch.zeros(1, requires_grad=True)
  optimizer = torch.optim.SGD([w], lr=1.0)
+ optimizer.zero_grad()
  w.sum().backward()
- optimizer.zero_grad()
  optimizer.step()
  assert w == -1, "never changes"
""",
        "AssertionError: never changes",
    ),
    check=check,
)
