from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from gradpath_rules import guesses
from gradpath_rules.diagnostic import Fix, Related, Safety, Severity
from gradpath_rules.fixes.placement import insert_after, insert_before, optimizer_text, siblings
from gradpath_rules.flow.events import Backward, Escape, Event, GradAssigned, ManualUpdate, Optimizer, Step, ZeroGrad
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.naming import called, optimizer_name
from gradpath_rules.queries.protocol.ledger import ledger, site_of
from gradpath_rules.queries.reach import Reach
from gradpath_rules.queries.steps import accumulations, between, feeds, is_periodic, may_clear, repeats, surely_clears
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, called_name


class Pile(NamedTuple):
    backward: Backward
    update: Step | ManualUpdate
    is_only_backward: bool
    """No other call comes before this one's next round."""


def piles(graph: FlowGraph) -> Iterator[Pile]:
    if not graph.complete or graph.has(GradAssigned):
        return
    for first, second in repeats(graph):
        events = between(graph, first.time, second.time, first.moment.guard | second.moment.guard)
        for update in events:
            if isinstance(update, (Step, ManualUpdate)) and _piles_up(graph, first, second, update):
                yield Pile(first, update, not any(type(event) is Backward for event in events))


def _piles_up(graph: FlowGraph, first: Backward, second: Backward, update: Step | ManualUpdate) -> bool:
    """Returns whether the update after the second call still sees the gradients of the first."""
    again = next((each for each in _updates_like(graph, update) if each.time > second.time), None)
    optimizer = _optimizer_of(update)
    if again is None or not feeds(graph, first, optimizer) or _may_be_hooked(graph, optimizer, second):
        return False
    events = between(graph, first.time, again.time, first.moment.guard | second.moment.guard)
    reach = graph.ask(Reach)
    fed = reach.leaves(reach.live[first.root])
    return not any(may_clear(event, optimizer, fed) for event in events)


def _may_be_hooked(graph: FlowGraph, optimizer: Optimizer, backward: Backward) -> bool:
    """Code out of sight may have made the optimizer clear by itself."""
    given = (each for each in graph.all(Escape) if optimizer in each.optimizers and each.time < backward.time)
    return any(not each.only_wraps for each in given)


def _updates_like(graph: FlowGraph, update: Step | ManualUpdate) -> Iterator[Event]:
    if isinstance(update, Step):
        return (each for each in graph.all(Step) if each.optimizer is update.optimizer)
    return (each for each in graph.all(ManualUpdate) if each.leaf is update.leaf)


def _optimizer_of(update: Step | ManualUpdate) -> Optimizer:
    """An update by hand acts as an optimizer of its one leaf."""
    if isinstance(update, Step):
        return update.optimizer
    # An object may turn out to be a layer only when it is called, after an optimizer has listed its owner's weights.
    return Optimizer(update.span, time=0, groups=[[update.leaf]], known=update.leaf.operation != "weights")


def observed_piles(graph: FlowGraph) -> Iterator[Pile]:
    """Yields the gradients that a third step applies, along with newer ones."""
    uses: dict[tuple[Optimizer, Backward], list[Step]] = {}
    for step, applied in graph.ask(ledger).applied.items():
        for backward in applied:
            (steps := uses.setdefault((step.optimizer, backward), [])).append(step)
            if len(steps) == 3 and max(each.time for each in applied) > steps[1].time:
                yield Pile(backward, step, len({site_of(each) for each in accumulations(graph)}) == 1)


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for backward, update, is_only_backward in observed_piles(graph) if graph.observed else piles(graph):
        if isinstance(update, Step):
            owner, fix = optimizer_name(update.optimizer), _clear(graph, backward, update, is_only_backward, code)
        else:
            owner, fix = called(update.leaf, "this tensor"), None
        optimizer = _optimizer_of(update)
        is_cleared_elsewhere = any(surely_clears(each, optimizer) for each in graph.all(ZeroGrad))
        fault = "not cleared in this loop" if is_cleared_elsewhere else "never cleared"
        yield Finding(
            _place(backward, update, code),
            f"The gradients of {owner} are {fault}: each step also applies those of all earlier steps",
            Severity.HINT if _is_timed(backward, code) else Severity.WARNING,
            related=(Related(backward.span, "This adds to the gradients that are already there"),),
            fixes=[fix],
            calls=update.moment.calls,
        )


def _is_timed(backward: Backward, code: Code) -> bool:
    """A loop that only measures its own speed need not learn."""
    function = next((each for each in code.ancestry(backward.span) if isinstance(each, ast.FunctionDef)), None)
    if function is None or not guesses.TEST_OR_BENCHMARK.search(function.name):
        return False
    return any(isinstance(node, ast.Call) and called_name(node) in guesses.CLOCKS for node in ast.walk(function))


def _place(backward: Backward, update: Step | ManualUpdate, code: Code) -> Span:
    """The step as the loop writes it, which may be a method of a wrapper round the optimizer."""
    outer, calls = backward.moment.calls, update.moment.calls
    is_called_beside = len(calls) > len(outer) and calls[: len(outer)] == outer
    call = code.expression(calls[len(outer)]) if is_called_beside else None
    is_wrapper = isinstance(call, ast.Call) and called_name(call).startswith("step")
    return calls[len(outer)] if is_wrapper else update.span


def _clear(graph: FlowGraph, backward: Backward, step: Step, is_only_backward: bool, code: Code) -> Fix | None:
    optimizer = optimizer_text(code, step)
    if optimizer is None:
        return None
    call = f"{optimizer}.zero_grad()"
    if step.span in backward.moment.calls:
        # A closure, which the optimizer may call several times in one step.
        return Fix(f"Call `{call}` in the closure", Safety.UNSAFE, (insert_before(code, backward.span, call),))
    accumulates = is_periodic(graph, step, backward) or backward.moment.rounds != step.moment.rounds
    if is_only_backward and not accumulates and siblings(code, backward.span, step.span):
        insert = insert_before(code, backward.span, call)
    else:
        insert = insert_after(code, step.span, call)
    return Fix(f"Call `{call}`", Safety.UNSAFE, (insert,))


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
