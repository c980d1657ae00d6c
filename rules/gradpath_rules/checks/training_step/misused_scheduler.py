from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from gradpath_rules import guesses
from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.fixes.placement import argument_span
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.measurements import (
    Scheduler,
)
from gradpath_rules.queries.runs.structure import (
    victims_of,
)
from gradpath_rules.queries.steps import stepped_optimizers
from gradpath_rules.rewrites import SetKeyword
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, targets_of

_COLLAPSED = 1e-4
_FEWEST_STEPS = 16
_FEWEST_METRICS = 4
_ONLY_READS = ("state_dict", "load_state_dict", "get_last_lr", "get_lr")


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    stepped = stepped_optimizers(graph)
    for scheduler in graph.measured.schedulers:
        if scheduler.optimizer and scheduler.optimizer in stepped and (finding := _judge(graph, scheduler, code)):
            yield replace(finding, victims=victims_of(graph, scheduler.optimizer.parameters))


def _judge(graph: FlowGraph, scheduler: Scheduler, code: Code) -> Finding | None:
    calls, horizon, place = scheduler.calls, scheduler.horizon, scheduler.stepped_at
    if place is None:
        message, repair = "This scheduler is never stepped, so the rate never changes", "Call its `step()`"
        return Finding(scheduler.span, message, repair=repair) if _is_forgotten(graph, scheduler.span, code) else None
    if scheduler.mode:
        return _wrong_direction(scheduler, place, code)
    related = (Related(scheduler.span, "The schedule is set here"),)
    if calls >= max(scheduler.steps, _FEWEST_STEPS):
        repair = "Step it once for each epoch, or count its periods in batches"
        if collapse := _collapse(graph, scheduler):
            return Finding(place, f"Stepped for each batch, the rate {collapse}", related=related, repair=repair)
        if horizon and calls > 4 * horizon:
            message = f"This schedule lasts {horizon} calls and has had {calls}, so the rate swings up and down"
            return Finding(place, message, related=related, repair=repair)
    if scheduler.kind == "OneCycleLR" and horizon and calls > 1 and 4 * calls < horizon <= 2 * scheduler.steps:
        message = f"This schedule lasts {horizon} calls, and has had {calls} in {scheduler.steps} steps"
        return Finding(place, message, related=related, repair="Step it for each batch")
    return None


def _is_forgotten(graph: FlowGraph, span: Span, code: Code) -> bool:
    """An attribute may be stepped from another file, in a part of the program that has not run."""
    statement = code.statement(span)
    targets = targets_of(statement)
    is_whole_value = isinstance(statement, ast.Assign) and Span.of(span.path, statement.value) == span
    if not is_whole_value or len(targets) != 1 or not (isinstance(targets[0], ast.Name) or graph.complete):
        return False
    nodes = [node for node in ast.walk(code.tree(span.path)) if isinstance(node, (ast.Name, ast.Attribute))]
    harmless = {node.value for node in nodes if isinstance(node, ast.Attribute) and node.attr in _ONLY_READS}
    name = ast.unparse(targets[0]).rpartition(".")[2]
    reads = (node for node in nodes if isinstance(node.ctx, ast.Load) and node not in harmless)
    return not any(
        (node.id if isinstance(node, ast.Name) else node.attr) == name for node in reads if not _is_package(node)
    )


def _is_package(node: ast.Name | ast.Attribute) -> bool:
    """A variable is often called `lr_scheduler`, as torch's module is."""
    return isinstance(node, ast.Attribute) and ast.unparse(node.value).endswith("optim")


def _collapse(graph: FlowGraph, scheduler: Scheduler) -> str | None:
    optimizer = scheduler.optimizer
    rates = {
        each.step: max(each.rates[optimizer])
        for each in graph.measured.samples
        if optimizer and each.rates.get(optimizer)
    }
    peak = max(rates.values(), default=0)
    alive = max((step for step, rate in rates.items() if rate > _COLLAPSED * peak), default=0)
    if not alive or max(rates) - alive < max(alive - min(rates), _FEWEST_STEPS):
        return None
    return f"falls from {peak:.3g} to nearly nothing after {alive} of {max(rates)} steps"


def _wrong_direction(scheduler: Scheduler, place: Span, code: Code) -> Finding | None:
    metrics, metric = scheduler.metrics, argument_span(code, place)
    changes = {later > earlier for earlier, later in pairwise(metrics) if later != earlier}
    name = code.text(metric) if metric else ""
    is_score = guesses.SCORE.search(name) is not None and not guesses.LOSS_TERM.search(name)
    wants_maximum = scheduler.mode == "max"
    if (
        len(set(metrics)) < _FEWEST_METRICS
        or changes != {not wants_maximum}
        or wants_maximum == is_score
        or "-" in name
    ):
        return None
    mode, call = "min" if wants_maximum else "max", code.expression(scheduler.span)
    rewrite = SetKeyword(scheduler.span, "mode", f'"{mode}"')
    return Finding(
        scheduler.span,
        f"This waits for a {scheduler.mode}imum, and its metric improves from {metrics[0]:.3g} to {metrics[-1]:.3g}: "
        "it cuts the rate while the model is learning",
        related=(Related(place, "The metric is given here"),),
        fixes=[Fix(f'Pass `mode="{mode}"`', Safety.UNSAFE, (rewrite,))]
        if isinstance(call, ast.Call) and len(call.args) == 1
        else [],
        repair=f'Set `mode="{mode}"`',
    )


RULE = Rule(
    code="GP413",
    name="misused-scheduler",
    summary="A scheduler is stepped never, too often or too seldom, or watches the wrong direction.",
    explanation="""
    | Fault | Evidence |
    |---|---|
    | Never stepped | Its optimizer steps, and nothing in its file uses it |
    | Stepped for each batch | The rate is all but zero for most of the run, or a cosine has gone round twice |
    | Stepped for each epoch | Training has outlasted a one-cycle schedule that has not reached its first quarter |
    | The wrong direction | `ReduceLROnPlateau` wants a maximum of a falling loss, or a minimum of a rising score |

    For the last, the fix sets `mode`.
    """,
    example=Example(
        """
  import torch

  w = torch.zeros(1, requires_grad=True)
  optimizer = torch.optim.SGD([w], lr=1.0)
  scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 2)
  for _ in range(4):
      optimizer.zero_grad()
      w.sum().backward()
      optimizer.step()
+     scheduler.step()
  assert optimizer.param_groups[0]["lr"] < 1, "never decays"
""",
        "AssertionError: never decays",
    ),
    check_run=check,
)
