import ast
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from math import isfinite

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.fixes.placement import is_whole_statement, meeting, siblings, statement_span
from gradpath_rules.flow.events import Backward, Event, GradRead, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.moment import ALWAYS
from gradpath_rules.queries.naming import optimizer_name, sentence
from gradpath_rules.queries.protocol.accumulation import conditional_steps, wasteful_clear
from gradpath_rules.queries.protocol.ledger import ledger, site_of, window_of
from gradpath_rules.queries.protocol.wasted_gradients import EarlyClear, dropped_batches, emptied_steps
from gradpath_rules.queries.steps import between, is_periodic, surely_clears
from gradpath_rules.rewrites import MoveStatements
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for early in emptied_steps(graph):
        message = f"{sentence(optimizer_name(early.step.optimizer))} steps on nothing: this clears the gradients first"
        yield _finding(early, message, _reorder(early, code))
    for early in (*dropped_batches(graph), *_dropped_within_a_round(graph, code), *_seen_dropped(graph)):
        message = "Only the last batch of each group counts: this clears the gradients that are being accumulated"
        yield _finding(early, message, _clear_after_step(early, code))


def _dropped_within_a_round(graph: FlowGraph, code: Code) -> Iterator[EarlyClear]:
    for batch in graph.ask(conditional_steps):
        if clear := wasteful_clear(graph, batch, partial(_is_occasional, graph, code, batch.backward)):
            yield EarlyClear(batch.backward, clear, batch.step)


def _seen_dropped(graph: FlowGraph) -> Iterator[EarlyClear]:
    """Yields the calls of a run that were cleared unread, where a step then applied the next call of their line."""
    if not graph.observed:
        return
    applied, fed = graph.ask(ledger)
    used = {backward for backwards in applied.values() for backward in backwards}
    dropped: dict[Step, EarlyClear] = {}
    for earlier, later in pairwise(fed):
        step = next((step for step, backwards in applied.items() if later in backwards), None)
        # An optimizer that calls a closure uses each of its gradients before the next.
        is_dropped = step and earlier not in used and step.span not in later.moment.calls
        if not (step and is_dropped and fed[earlier]) or site_of(earlier) != site_of(later):
            continue
        events = between(graph, earlier.time, later.time, ALWAYS)
        is_finite = all(norm is None or isfinite(norm) for _, norm, _ in graph.measured.arrivals[earlier])
        is_unread = not any(type(each) in (Step, GradRead) for each in events)
        clear = next((each for each in events if surely_clears(each, step.optimizer)), None)
        if clear and is_finite and is_unread and window_of(graph, earlier) == window_of(graph, later):
            dropped[step] = EarlyClear(later, clear, step)
    if len(dropped) > 1:  # A program may skip one bad batch on purpose.
        yield from dropped.values()


def _is_occasional(graph: FlowGraph, code: Code, backward: Backward, event: Event) -> bool:
    if event.happens_whenever(backward):
        return False
    branches = (each for each in code.ancestry(event.span) if isinstance(each, ast.If))
    return is_periodic(graph, event, backward) or any(
        _restarts_its_counter(each) and not Span.of(event.span.path, each).contains(backward.span) for each in branches
    )


def _restarts_its_counter(branch: ast.If) -> bool:
    """Returns whether it has the form `if count >= n: ...; count = 0`."""
    test = branch.test
    if not (isinstance(test, ast.Compare) and isinstance(test.ops[0], (ast.Eq, ast.GtE, ast.Gt))):
        return False
    zeroed = (each for each in branch.body if isinstance(each, ast.Assign) and ast.unparse(each.value) == "0")
    return any(ast.unparse(target) == ast.unparse(test.left) for each in zeroed for target in each.targets)


def _finding(early: EarlyClear, message: str, fix: Fix | None) -> Finding:
    backward, clear, step = early
    related = (Related(backward.span, "The gradients are computed here"), Related(step.span, "They are needed here"))
    return Finding(clear.span, message, related=related, fixes=[fix], calls=clear.moment.calls)


def _reorder(early: EarlyClear, code: Code) -> Fix | None:
    backward, clear, step = early
    if places := siblings(code, step.span, backward.span):
        if places[0] < places[1]:
            return Fix("Step after backward", Safety.UNSAFE, (MoveStatements(*places, after=True),))
        if fix := _clear_before_backward(early, code):
            return fix
    if clear.moment.calls != step.moment.calls and (places := meeting(code, clear, step)):
        return Fix("Clear after the step", Safety.UNSAFE, (MoveStatements(*places, after=True),))
    return _clear_after_step(early, code)


def _clear_before_backward(early: EarlyClear, code: Code) -> Fix | None:
    backward, clear, step = early
    steps_each_time = backward.moment.rounds == step.moment.rounds and backward.moment.guard == step.moment.guard
    places = siblings(code, clear.span, backward.span)
    if not (steps_each_time and places and is_whole_statement(code, clear.span)):
        return None
    move = MoveStatements(statement_span(code, clear.span), places[1], after=False)
    return Fix("Clear before backward", Safety.UNSAFE, (move,))


def _clear_after_step(early: EarlyClear, code: Code) -> Fix | None:
    clear, step = early.clear.span, early.step.span
    if not (is_whole_statement(code, clear) and siblings(code, clear, step)):
        return None
    move = MoveStatements(statement_span(code, clear), statement_span(code, step), after=True)
    return Fix("Clear after the step", Safety.UNSAFE, (move,))


RULE = Rule(
    code="GP402",
    name="cleared-before-step",
    summary="Gradients are cleared between backward and the step that needs them.",
    explanation="""
    With `zero_grad()` between `backward()` and `step()`, or `step()` before `backward()`, nothing is learnt. In a loop
    or a `training_step` that steps once in several batches, clearing at every batch throws away all but the last.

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
