from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from gradpath_rules import guesses
from gradpath_rules.diagnostic import Fix, Related, Safety, Severity
from gradpath_rules.fixes.placement import (
    argument_span,
    is_whole_statement,
    statement_span,
)
from gradpath_rules.flow.events import (
    Escape,
    SchedulerMade,
    SchedulerStep,
    Step,
)
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.measurements import (
    Scheduler,
)
from gradpath_rules.flow.moment import compatible
from gradpath_rules.liveness import assigned_name
from gradpath_rules.queries.steps import (
    stepped_optimizers,
)
from gradpath_rules.queries.structure import (
    victims_of,
)
from gradpath_rules.rewrites import MoveStatements, Replace, SetKeyword
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, called_name, names_in, targets_of

_COLLAPSED = 1e-4
_FEWEST_STEPS = 16
_FEWEST_METRICS = 4
_DECAYS = ("StepLR", "MultiStepLR", "ExponentialLR", "CosineAnnealingLR")
_ONLY_READS = ("state_dict", "load_state_dict", "get_last_lr", "get_lr")


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for made in graph.all(SchedulerMade):
        steps = [each for each in graph.all(Step) if each.optimizer is made.optimizer]
        calls = [each for each in graph.all(SchedulerStep) if each.scheduler is made]
        if not steps:
            continue
        if not calls:
            finding = _forgotten(graph, made.span, code) if steps[0].moment.rounds else None
            is_late = steps[-1].time < made.time
            if finding and (is_late or _may_be_spare(graph, made, code) or _is_switched_off(made.span, code)):
                finding = replace(finding, severity=Severity.HINT)
        elif mode := made.constants.get("mode"):
            finding = _against_the_name(made.span, mode == "max", calls[0].span, code)
        else:
            finding = _wrong_pace(made, calls[0], steps[0], code)
        if finding:
            yield replace(finding, calls=made.moment.calls, victims=victims_of(graph, made.optimizer.parameters))


def _may_be_spare(graph: FlowGraph, made: SchedulerMade, code: Code) -> bool:
    """Returns whether the optimizer has another scheduler that is in use, and that is more than a warm-up."""
    stepped = {each.scheduler for each in graph.all(SchedulerStep)}
    rivals = (each for each in graph.all(SchedulerMade) if each.optimizer is made.optimizer and each.span != made.span)
    return any(
        compatible(each.moment.guard, made.moment.guard)
        and (each in stepped or not _is_forgotten(graph, each.span, code))
        and not guesses.WARM_UP.search(assigned_name(code.statement(each.span)) or "")
        for each in rivals
    )


def _is_switched_off(made: Span, code: Code) -> bool:
    """Returns whether the file has its `step()` in a comment."""
    names = (ast.unparse(each).rpartition(".")[2] for each in targets_of(code.statement(made)))
    return any(re.search(rf"#[ \w.]*\b{re.escape(name)}\.step\(", code.file_text(made.path)) for name in names)


def _forgotten(graph: FlowGraph, span: Span, code: Code) -> Finding | None:
    message, repair = "This scheduler is never stepped, so the rate never changes", "Call its `step()`"
    is_idle = _is_forgotten(graph, span, code) or _only_optimizers_step(graph, span, code)
    return Finding(span, message, repair=repair) if is_idle else None


def _only_optimizers_step(graph: FlowGraph, span: Span, code: Code) -> bool:
    """Returns whether the whole program is in sight, and each call of a `step` in its text is an optimizer's."""
    steps = graph.all(Step)
    paths = {span.path, *(site.path for step in steps for site in (step.span, *step.moment.calls))}
    calls = ((path, node) for path in paths for node in ast.walk(code.tree(path)) if isinstance(node, ast.Call))
    written = {Span.of(path, call) for path, call in calls if "step" in called_name(call).lower().split("_")}
    is_whole = graph.is_program and graph.complete and len(paths) == 1 and not graph.has(Escape)
    return is_whole and written == {step.span for step in steps}


def _against_the_name(made: Span, wants_maximum: bool, place: Span, code: Code) -> Finding | None:
    metric = argument_span(code, place)
    name = code.text(metric) if metric else ""
    is_loss, is_score = (bool(each.search(name)) for each in (guesses.PENALTY, guesses.SCORE))
    if is_loss == is_score or is_loss != wants_maximum or "-" in name:
        return None
    return _misdirected(
        made, wants_maximum, f"`{name}` {'falls' if is_loss else 'rises'} as the model learns", place, code
    )


def _misdirected(made: Span, wants_maximum: bool, evidence: str, place: Span, code: Code) -> Finding:
    mode, call = '"min"' if wants_maximum else '"max"', code.expression(made)
    fix = None
    if isinstance(call, ast.Call):
        given = argument_span(code, made, 1)
        fix = Fix(
            f"Pass `mode={mode}`", Safety.UNSAFE, (Replace(given, mode) if given else SetKeyword(made, "mode", mode),)
        )
    message = f"This waits for a {'maximum' if wants_maximum else 'minimum'}, and {evidence}: progress cuts the rate"
    return Finding(
        made, message, related=(Related(place, "The metric is given here"),), fixes=[fix], repair=f"Set `mode={mode}`"
    )


def _wrong_pace(made: SchedulerMade, call: SchedulerStep, step: Step, code: Code) -> Finding | None:
    """The arguments tell the unit of the schedule, and the loops that of its calls."""
    outer, loops = len(made.moment.rounds), [each.loop for each in step.moment.rounds]
    building, stepping = code.expression(made.span), code.expression(call.span)
    if (
        len(loops) < outer + 2
        or not isinstance(building, ast.Call)
        or not isinstance(stepping, ast.Call)
        or stepping.args
    ):
        return None
    arguments = " ".join(ast.unparse(each) for each in (*building.args[1:], *building.keywords))
    arguments = re.sub(r"last_epoch=\S+", "", arguments)
    in_batches = made.kind == "OneCycleLR" and ("steps_per_epoch" in arguments or "len(" in arguments)
    in_epochs = guesses.EPOCHS.search(arguments) and not guesses.BATCHES.search(arguments) and "*" not in arguments
    in_epochs = in_epochs and not _is_converted(building, made.span, code)
    period, gamma = made.constants.get("step_size", 1), made.constants.get("gamma")
    is_steep = isinstance(period, int) and isinstance(gamma, float) and gamma ** (1 / max(period, 1)) < 0.97
    in_epochs = made.kind in _DECAYS and (in_epochs or (is_steep and made.kind != "MultiStepLR"))
    related, own = (Related(made.span, "The schedule is set here"),), [each.loop for each in call.moment.rounds]
    if in_epochs and own == loops and call.happens_whenever(step) and not _is_conditional(call.span, loops[-1], code):
        loop = code.statement(loops[-1])
        if isinstance(loop, ast.For) and ast.unparse(loop.target) == guesses.EPOCH:
            return None  # The loop round it is over stages or folds.
        is_movable = loop and is_whole_statement(code, call.span) and loops[-1].contains(call.span)
        move = MoveStatements(statement_span(code, call.span), loops[-1], after=True)
        message = "This schedule counts epochs and is stepped for each batch, so the rate falls far too soon"
        fix = Fix("Step it once for each epoch", Safety.UNSAFE, (move,)) if is_movable else None
        return Finding(call.span, message, related=related, fixes=[fix], repair="Step it once for each epoch")
    if in_batches and own == loops[:-1] and not (_runs_over_batches(own[-1], code) or _is_for_some(call.span, code)):
        message = "This schedule counts batches and is stepped for each epoch, so the rate never leaves its start"
        return Finding(call.span, message, related=related, repair="Step it for each batch")
    return None


def _is_converted(building: ast.Call, made: Span, code: Code) -> bool:
    """Returns whether an argument that is named for epochs was multiplied by the number of batches beforehand."""
    given = set().union(*map(names_in, (*building.args[1:], *building.keywords)))
    earlier = (
        each for each in ast.walk(code.tree(made.path)) if isinstance(each, ast.Assign) and each.lineno < made.line
    )
    values = (ast.unparse(each.value) for each in earlier if assigned_name(each) in given)
    return any("*" in value and guesses.BATCHES.search(value) for value in values)


def _runs_over_batches(loop: Span, code: Code) -> bool:
    """One batch may take several steps, as when a sequence is trained in pieces."""
    statement = code.statement(loop)
    if not isinstance(statement, ast.For) or any(isinstance(each, ast.BinOp) for each in ast.walk(statement.iter)):
        return False  # The number of epochs may be worked out from the loader's length.
    return guesses.DATA_LOADER.search(ast.unparse(statement.iter)) is not None


def _is_for_some(call: Span, code: Code) -> bool:
    """Returns whether a test of the scheduler's class decides if it is stepped here."""
    return any(isinstance(each, ast.If) and "isinstance(" in ast.unparse(each.test) for each in code.ancestry(call))


def _is_conditional(span: Span, loop: Span, code: Code) -> bool:
    return any(isinstance(each, ast.If) and not Span.of(span.path, each).contains(loop) for each in code.ancestry(span))


def check_run(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    stepped = stepped_optimizers(graph)
    for scheduler in graph.measured.schedulers:
        if scheduler.optimizer and scheduler.optimizer in stepped and (finding := _judge(graph, scheduler, code)):
            yield replace(finding, victims=victims_of(graph, scheduler.optimizer.parameters))


def _judge(graph: FlowGraph, scheduler: Scheduler, code: Code) -> Finding | None:
    calls, horizon, place = scheduler.calls, scheduler.horizon, scheduler.stepped_at
    if place is None:
        return _forgotten(graph, scheduler.span, code)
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
    if (
        not is_whole_value
        or len(targets) != 1
        or not (isinstance(targets[0], ast.Name) or (graph.complete and graph.is_program))
    ):
        return False
    paths = {span.path}
    if not isinstance(targets[0], ast.Name):
        paths.update(site.path for step in graph.all(Step) for site in (step.span, *step.moment.calls))
    everything = (node for path in paths for node in ast.walk(code.tree(path)))
    nodes = [node for node in everything if isinstance(node, (ast.Name, ast.Attribute))]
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
    evidence = f"its metric improves from {metrics[0]:.3g} to {metrics[-1]:.3g}"
    return _misdirected(scheduler.span, wants_maximum, evidence, place, code)


RULE = Rule(
    code="GP413",
    name="misused-scheduler",
    summary="A scheduler is stepped never, too often or too seldom, or watches the wrong direction.",
    explanation="""
    | Fault | Evidence |
    |---|---|
    | Never stepped | Its optimizer steps, and nothing in the training's files uses it. A spare one gets a hint |
    | Stepped for each batch | The rate is all but zero for most of the run, or a cosine has gone round twice |
    | Stepped for each epoch | Training has outlasted a one-cycle schedule that has not reached its first quarter |
    | The wrong direction | `ReduceLROnPlateau` wants a maximum of a falling loss, or a minimum of a rising score |

    Without a run, the unit of a schedule is read from its arguments, and the direction from the name of its metric.
    The fixes move the call out of the loop of batches, or set `mode`.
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
    check=check,
    check_run=check_run,
)
