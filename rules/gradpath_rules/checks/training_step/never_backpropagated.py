from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from gradpath_rules import guesses
from gradpath_rules.diagnostic import Fix, Related, Safety, Severity
from gradpath_rules.fixes.placement import block_of, insert_after, siblings
from gradpath_rules.flow.events import Backward, Escape, GradAssigned, GradRead, NamedLoss, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Fact, Node
from gradpath_rules.liveness import assigned_name, is_commented_out
from gradpath_rules.queries.escapes import escaped_nodes
from gradpath_rules.queries.naming import optimizer_name
from gradpath_rules.queries.steps import between, may_feed
from gradpath_rules.queries.walks import ancestors, is_open, is_recorded
from gradpath_rules.rewrites import InsertStatement
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, called_name, names_in, targets_of


class Replaced(NamedTuple):
    loss: NamedLoss
    place: Span


class LeftOut(NamedTuple):
    loss: NamedLoss
    step: Step
    instead: list[Node]
    """What is backpropagated for this step: mere penalties, or nothing."""


def replaced_losses(graph: FlowGraph) -> Iterator[Replaced]:
    """Yields the losses whose variable is given another loss, which is the one that is used."""
    if not _shows_training(graph):
        return
    losses, used = graph.all(NamedLoss), graph.ask(_used)
    for loss in losses:
        place = loss.overwritten_at
        if place and loss.node not in used and any(each.span == place and each.node in used for each in losses):
            yield Replaced(loss, place)


def left_out_losses(graph: FlowGraph) -> Iterator[LeftOut]:
    """Yields the losses that an optimizer steps without."""
    if not _shows_training(graph) or Backward in graph.dormant:
        return
    since = 0
    for step in graph.all(Step):
        loss = _last_unused_loss(graph, since, step) or _unnamed_loss(graph, since, step)
        if loss and _is_meant_for(graph, since, step, loss) and (left_out := _left_out(graph, since, step, loss)):
            yield left_out
        since = step.time


def _shows_training(graph: FlowGraph) -> bool:
    return graph.complete and graph.has(Backward, Step)


def _used(graph: FlowGraph) -> set[Node]:
    """All that goes into a backward call, or may out of sight."""
    return ancestors([*(backward.root for backward in graph.all(Backward)), *escaped_nodes(graph)])


def _fed(graph: FlowGraph) -> set[Node]:
    return ancestors([*(backward.root for backward in graph.all(Backward)), *escaped_nodes(graph)], is_open)


def _last_unused_loss(graph: FlowGraph, since: int, step: Step) -> NamedLoss | None:
    used = graph.ask(_used)
    recent = (loss for loss in reversed(graph.all(NamedLoss)) if since < loss.time < step.time)
    return next((loss for loss in recent if loss.node not in used), None)


def _unnamed_loss(graph: FlowGraph, since: int, step: Step) -> NamedLoss | None:
    """Whatever was last computed from the parameters of an optimizer that no backward call feeds."""
    held = step.optimizer.parameters
    if not (graph.is_program and step.optimizer.known and held):
        return None
    if graph.has(GradAssigned) or not graph.ask(_fed).isdisjoint(held):
        return None
    recent = (node for node in reversed(graph.nodes) if since < node.time < step.time and node.name and node.edges)
    last = next((node for node in recent if node.requires_grad is Fact.MUST and not node.leaf), None)
    if last is None or last.name is None or last in graph.ask(_used):
        return None
    if ancestors((last,), is_recorded).isdisjoint(held):
        return None
    deeper_calls = last.moment.calls[len(step.moment.calls) :]
    if deeper_calls and deeper_calls[0] != step.span:
        # It is named where the helper's result arrives.
        return NamedLoss(last.time, deeper_calls[0], step.moment, last, last.name)
    return NamedLoss(last.time, last.span, last.moment, last, last.name)


def _is_meant_for(graph: FlowGraph, since: int, step: Step, loss: NamedLoss) -> bool:
    """Returns whether the loss evidently belongs to this step, whose gradients come from nowhere out of sight."""
    is_in_closure = step.span in loss.moment.calls
    is_beside = loss.moment.calls[: len(step.moment.calls)] == step.moment.calls
    if loss.moment.rounds != step.moment.rounds or not (is_beside or is_in_closure):
        return False
    if guesses.ONLY_REPORTED.search(loss.name) or "backward" in loss.node.operation:
        return False
    if is_in_closure and not step.optimizer.algorithm:
        return False  # An unknown optimizer may differentiate the closure's result for itself.
    events = between(graph, since, step.time, step.moment.guard)
    if any(type(each) is GradRead or (type(each) is Escape and each.time > loss.time) for each in events):
        return False
    return not step.optimizer.known or not ancestors((loss.node,), is_open).isdisjoint(step.optimizer.parameters)


def _left_out(graph: FlowGraph, since: int, step: Step, loss: NamedLoss) -> LeftOut | None:
    feeding = [each for each in graph.all(Backward) if may_feed(graph, each, step.optimizer)]
    if not feeding:
        return LeftOut(loss, step, [])
    instead = [each.root for each in feeding if each.accumulates and since < each.time < step.time]
    if not instead or loss.moment.calls != step.moment.calls:
        return None
    parts = ancestors((loss.node,))
    return (
        None
        if any(root in parts or _may_be_main_loss(root, loss) for root in instead)
        else LeftOut(loss, step, instead)
    )


def _may_be_main_loss(root: Node, unused: NamedLoss) -> bool:
    is_criterion = (root.operator or "").endswith(("_loss", "cross_entropy"))
    is_criterion &= not guesses.WHOLE_LOSS.fullmatch(unused.name)
    return is_criterion or not root.name or guesses.MAIN_LOSS.search(root.name) is not None


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for loss, place in (each for each in replaced_losses(graph) if not _is_default(each, code)):
        is_repeated = _is_repeated(loss.span, place, code)
        is_tried_out = code.is_in_notebook(place) and not (loss.moment.rounds or loss.moment.calls)
        yield Finding(
            place,
            f"The `{loss.name}` of {code.cite(loss.span)} is never backpropagated: this replaces it first",
            Severity.HINT if is_tried_out or is_repeated or _is_by_product(loss, code) else Severity.WARNING,
            related=(Related(loss.span, "This loss is computed, and never used"),),
            calls=loss.moment.calls,
        )
    for loss, step, instead in left_out_losses(graph):
        name = assigned_name(code.statement(loss.span))
        if name and _may_be_backpropagated(name, loss.span, step.span, instead, code):
            continue
        has_rival = any(loss.time < each.time < step.time for each in graph.all(Backward))
        is_spare = _is_by_product(loss, code) and _overlaps(loss.node, instead)
        is_meant = has_rival and (is_spare or is_commented_out(code, loss.span, loss.name))
        others = [Related(root.span, "Only this is backpropagated") for root in instead]
        yield Finding(
            loss.span,
            f"`{loss.name}` is never backpropagated, so {optimizer_name(step.optimizer)} steps without it",
            Severity.HINT if is_meant else Severity.WARNING,
            related=(*others, Related(step.span, "The step")),
            fixes=[] if instead else [_call_backward(loss, step, code)],
            calls=loss.moment.calls,
        )


def _is_repeated(first: Span, second: Span, code: Code) -> bool:
    """Returns whether the same statement is written twice, and nothing between them changes what it reads."""
    one, other = code.statement(first), code.statement(second)
    block = block_of(code, first.path, one) if one else []
    if not (one and other) or other not in block[block.index(one) + 1 :] or ast.dump(one) != ast.dump(other):
        return False
    between_them = block[block.index(one) + 1 : block.index(other)]
    changed = (part for each in between_them for part in (each.targets if isinstance(each, ast.Assign) else [each]))
    return all(names_in(one).isdisjoint(names_in(each)) for each in changed)


def _may_be_backpropagated(name: str, loss: Span, step: Span, instead: list[Node], code: Code) -> bool:
    """Returns whether the text does so, in a branch for other settings or by a call that was misread."""
    places = siblings(code, loss, step)
    holder = code.ancestry(places[0])[1] if places else None
    nodes = [each for each in ast.walk(holder) if loss.line < getattr(each, "lineno", 0) < step.line] if holder else []
    backwards = [each for each in nodes if isinstance(each, ast.Call) and "backward" in called_name(each)]
    if not instead and any(ast.unparse(each.func) == f"{name}.backward" for each in backwards):
        return True
    roots = {root.name for root in instead}.union(*map(names_in, backwards))
    if roots.isdisjoint(_names_computed_from(name, nodes)):
        return False  # It only goes into a log or the like.
    branches = (each for node in nodes if isinstance(node, ast.If) for each in (*node.body, *node.orelse))
    calls = [each for each in nodes if isinstance(each, ast.Assign) and isinstance(each.value, ast.Call)]
    return any(_passes_on(name, statement) for statement in (*branches, *(calls if instead else ())))


def _names_computed_from(name: str, nodes: list[ast.AST]) -> set[str]:
    names = {name}
    statements = (each for each in nodes if isinstance(each, (ast.Assign, ast.AugAssign, ast.Expr)))
    for statement in sorted(statements, key=lambda each: each.lineno):
        if names.isdisjoint(names_in(statement.value)):
            continue
        match statement:
            case ast.Assign(targets=targets):
                names.update(*map(names_in, targets))
            case ast.AugAssign(target=target) | ast.Expr(value=ast.Call(func=ast.Attribute(value=target))):
                names |= names_in(target)
    return names - {name}


def _passes_on(name: str, statement: ast.stmt) -> bool:
    """Returns whether the statement stores the tensor itself or a sum with it, and not just its number."""
    match statement:
        case ast.Assign(value=value) | ast.AugAssign(value=value):
            pass
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr="append"), args=[value])):
            pass
        case _:
            return False
    owners = {node.value for node in ast.walk(value) if isinstance(node, ast.Attribute)}
    return any(isinstance(node, ast.Name) and node.id == name and node not in owners for node in ast.walk(value))


def _is_default(replaced: Replaced, code: Code) -> bool:
    """Returns whether only a later branch replaces it, so that it is the loss under other settings."""
    first, above = code.ancestry(replaced.loss.span), code.ancestry(replaced.place)
    holder = next((outer for inner, outer in pairwise(first) if isinstance(inner, ast.stmt)), None)
    return holder in above and any(isinstance(each, ast.If) for each in above[: above.index(holder)])


def _is_by_product(loss: NamedLoss, code: Code) -> bool:
    """A call that gives several results may be made for only one of them."""
    statement = code.statement(loss.span)
    is_unpacked = any(isinstance(target, ast.Tuple) for target in targets_of(statement))
    return is_unpacked and isinstance(getattr(statement, "value", None), (ast.Call, ast.Subscript))


def _overlaps(loss: Node, others: list[Node]) -> bool:
    """Returns whether they share more than weights, as a total and a part of it do."""
    return any(node.edges and not node.leaf for node in ancestors([loss], is_open) & ancestors(others, is_open))


def _call_backward(loss: NamedLoss, step: Step, code: Code) -> Fix | None:
    call = f"{loss.name}.backward()"
    is_in_closure = loss.moment.calls[-1:] == (step.span,)
    if is_in_closure:
        insert = insert_after(code, loss.span, call)
    elif places := siblings(code, loss.span, step.span):
        insert = InsertStatement(places[1], call, after=False)
    else:
        return None
    return Fix(f"Call `{call}`", Safety.UNSAFE, (insert,))


RULE = Rule(
    code="GP407",
    name="never-backpropagated",
    summary="A loss is computed, and backward is never called on it.",
    explanation="""
    The variable is overwritten before anything reads it, or the optimizer steps with no backward call, or with one on a
    mere penalty. The rule goes by the variable's name. It is silent if the loss is handed to code out of sight.
    One of several results of a call, which is replaced unused or left out beside a loss that overlaps it, gets a hint.
    So does a loss that a notebook replaces outside any loop, a statement that is written twice, and a term whose use
    is commented out.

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
