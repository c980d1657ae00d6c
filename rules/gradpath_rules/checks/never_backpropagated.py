from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.fixes.placement import siblings, statement_span
from gradpath_rules.fixes.rewrites import InsertStatement
from gradpath_rules.flow.events import Backward, Escape, GradAssigned, GradRead, NamedLoss, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Fact, Node
from gradpath_rules.queries import words
from gradpath_rules.queries.naming import optimizer_name
from gradpath_rules.queries.steps import between, may_feed
from gradpath_rules.queries.walks import ancestors, is_open, is_recorded
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    losses = graph.all(NamedLoss)
    if not graph.complete or not graph.has(Backward, Step):
        return
    used = ancestors([*(each.root for each in graph.all(Backward)), *(n for e in graph.all(Escape) for n in e.nodes)])
    for loss in losses:
        successors = [each for each in losses if each.span == loss.overwritten_at and each.node in used]
        if loss.overwritten_at and successors and loss.node not in used:
            message = f"The `{loss.name}` of line {loss.span.line} is never backpropagated: this replaces it first"
            related = (Related(loss.span, "This loss is computed, and never used"),)
            yield Finding(loss.overwritten_at, message, related=related, calls=loss.moment.calls)
    start = 0
    for step in graph.all(Step):
        idle = [each for each in losses if start < each.time < step.time and each.node not in used]
        idle = idle or _unnamed_loss(graph, step, start, used)
        if idle and (finding := _left_out(graph, step, start, idle[-1], code)):
            yield finding
        start = step.time


def _unnamed_loss(graph: FlowGraph, step: Step, start: int, used: set[Node]) -> list[NamedLoss]:
    """Whatever was last computed from the parameters of an optimizer that no backward call feeds."""
    held = step.optimizer.parameters
    if not (graph.is_program and step.optimizer.known and held) or not used.isdisjoint(held) or graph.all(GradAssigned):
        return []
    recent = (node for node in reversed(graph.nodes) if start < node.time < step.time and node.name and node.edges)
    last = next((node for node in recent if node.requires_grad is Fact.MUST and not node.leaf), None)
    if last is None or last.name is None or ancestors((last,), is_recorded).isdisjoint(held):
        return []
    depth = len(step.moment.calls)
    if last.moment.calls[depth:] and last.moment.calls[depth] != step.span:
        # It is named where the helper's result arrives.
        return [NamedLoss(last.time, last.moment.calls[depth], step.moment, last, last.name)]
    return [NamedLoss(last.time, last.span, last.moment, last, last.name)]


def _left_out(graph: FlowGraph, step: Step, start: int, loss: NamedLoss, code: Code) -> Finding | None:
    optimizer = step.optimizer
    events = between(graph, start, step.time, step.moment.guard)
    in_closure = step.span in loss.moment.calls
    is_beside = loss.moment.calls[: len(step.moment.calls)] == step.moment.calls
    if loss.moment.rounds != step.moment.rounds or not (is_beside or in_closure):
        return None
    if any(type(each) is GradRead or (type(each) is Escape and each.time > loss.time) for each in events):
        return None
    if optimizer.known and ancestors((loss.node,), is_open).isdisjoint(optimizer.parameters):
        return None
    backwards = [each for each in graph.all(Backward) if each.accumulates and each.time < step.time]
    roots = [each.root for each in backwards if each.time > start and may_feed(graph, each, optimizer)]
    parts = ancestors((loss.node,))
    if roots and loss.moment.calls != step.moment.calls:
        return None
    if any(root in parts or not root.name or "loss" in root.name.lower() for root in roots):
        return None
    is_fed_elsewhere = not roots and any(may_feed(graph, each, optimizer) for each in graph.all(Backward))
    if is_fed_elsewhere or words.EVALUATION.search(loss.name) or Backward in graph.dormant:
        return None
    places = None if roots else siblings(code, loss.span, step.span)
    insert = places and InsertStatement(places[1], f"{loss.name}.backward()", after=False)
    if not roots and in_closure and loss.moment.calls[-1] == step.span:
        insert = InsertStatement(statement_span(code, loss.span), f"{loss.name}.backward()", after=True)
    return Finding(
        loss.span,
        f"`{loss.name}` is never backpropagated, so {optimizer_name(optimizer)} steps without it",
        related=(
            *(Related(root.span, "Only this is backpropagated") for root in roots),
            Related(step.span, "The step"),
        ),
        fixes=(Fix(f"Call `{loss.name}.backward()`", Safety.UNSAFE, (insert,)),) if insert else (),
        calls=loss.moment.calls,
    )


RULE = Rule(
    code="GP407",
    name="never-backpropagated",
    summary="A loss is computed, and backward is never called on it.",
    explanation="""
    The variable is overwritten before anything reads it, or the optimizer steps with no backward call, or with one on a
    mere penalty. The rule goes by the variable's name. It is silent if the loss is handed to code out of sight.

    Where backward is missing altogether, the fix adds it.
    """,
    example=Example(
        """
  import torch

  w = torch.zeros(1, requires_grad=True)
  optimizer = torch.optim.SGD([w], lr=1.0)
  loss = w.sum()
+ loss.backward()
  optimizer.step()
  assert w == -1, "never changes"
""",
        "AssertionError: never changes",
    ),
    check=check,
)
