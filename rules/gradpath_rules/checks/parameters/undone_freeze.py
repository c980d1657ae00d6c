from __future__ import annotations

import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.fixes.placement import block_of, meeting, statement_span
from gradpath_rules.flow.events import Backward, Step, Write
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import FlagSwitched
from gradpath_rules.flow.nodes import Fact
from gradpath_rules.rewrites import DeleteStatement
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, called_name, receiver_of

_LISTINGS = ("parameters", "named_parameters")
_IGNORING_FLAGS = frozenset({"to", "cuda", "cpu", "float", "half", "train", "eval", "load_state_dict"})


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    sites: dict[tuple[Span, tuple[Span, ...], bool], list[FlagSwitched]] = {}
    for event in graph.all(FlagSwitched):
        sites.setdefault((event.span, event.moment.calls, event.is_on), []).append(event)
    freezes = [events for events in sites.values() if not events[0].is_on]
    for thaws in (events for events in sites.values() if events[0].is_on and _precedes_training(graph, events[0])):
        if undone := next((each for each in freezes if _undoes(graph, thaws, each, code)), None):
            thaw, freeze = thaws[0], undone[0]
            yield Finding(
                thaw.span,
                f"This undoes the freeze of {code.cite(freeze.span)} before the first step, so nothing stays frozen",
                related=(Related(freeze.span, "They are frozen here"),),
                fixes=[_leave_flags(thaw, code)],
                calls=thaw.moment.calls,
            )


def _precedes_training(graph: FlowGraph, thaw: FlagSwitched) -> bool:
    times = [each.time for each in (*graph.all(Backward), *graph.all(Step))]
    if any(graph.began < time < thaw.time for time in times):
        return False
    return bool(times or graph.optimizers) or not graph.is_program


def _undoes(graph: FlowGraph, thaws: list[FlagSwitched], freezes: list[FlagSwitched], code: Code) -> bool:
    """Returns whether all that one place freezes is thawed with a whole model, which nothing has used meanwhile."""
    thaw, freeze = thaws[0], freezes[-1]
    frozen = {each.leaf for each in freezes}
    if freeze.time > thaw.time or not frozen <= {each.leaf for each in thaws} or not _is_beside(freeze, thaw, code):
        return False
    places = meeting(code, freeze, thaw)
    statement = places and code.statement(places[1])
    model = statement and _wholly_thawed(statement, code.statement(thaw.span))
    if not (places and statement and model):
        return False
    if any(model.startswith(f"{whole}.") for whole in _listed_around(freeze, code)):
        return False  # The rest of that model stays frozen, even if none of it is in sight.
    # One leaf stands for every part of a model that is not followed, so only the text tells the parts apart.
    is_whole = all(leaf.requires_grad is Fact.MUST or leaf.name == model for leaf in frozen)
    is_whole &= "[" not in model  # One sample likewise stands for every item of a list.
    if not (is_whole or _is_within(freeze, model, code)):
        return False
    between = (node for node in graph.nodes if freeze.time < node.time < thaw.time and node.leaf is None)
    used = [edge.source for node in between for edge in node.edges]
    used += [node for each in graph.all(Write) if freeze.time < each.time < thaw.time for node in each.overwritten]
    if any((node.leaf or node) in frozen for node in used):
        return False
    setting = (*freeze.moment.calls, freeze.span)[len(thaw.moment.calls)]
    return not any(_may_see_flags(each, model) for each in _statements_between(setting, statement, code))


def _is_beside(freeze: FlagSwitched, thaw: FlagSwitched, code: Code) -> bool:
    """A freeze that a constructor or a loader does by the way is a default, which its caller may overrule."""
    if freeze.moment.calls == thaw.moment.calls:
        return True
    helper = next((each for each in code.ancestry(freeze.span) if isinstance(each, ast.FunctionDef)), None)
    is_called_here = freeze.moment.calls[:-1] == thaw.moment.calls
    return is_called_here and helper is not None and len(helper.body) - bool(ast.get_docstring(helper)) == 1


def _wholly_thawed(statement: ast.stmt, setting: ast.stmt | None) -> str | None:
    """`model` of `model.requires_grad_()`, or of a loop that sets the flag of each of its parameters."""
    if isinstance(statement, ast.For) and setting in statement.body:
        earlier = statement.body[: statement.body.index(setting)]
        skips = any(isinstance(node, (ast.Continue, ast.Break)) for each in earlier for node in ast.walk(each))
        stops = any(isinstance(node, ast.Break) for node in ast.walk(statement))
        return None if skips or stops else _listed_model(statement.iter)
    model = receiver_of(statement.value) if isinstance(statement, ast.Expr) and statement is setting else None
    return ast.unparse(model) if model else None


def _listed_model(call: ast.expr) -> str | None:
    model = receiver_of(call)
    return ast.unparse(model) if model and isinstance(call, ast.Call) and called_name(call) in _LISTINGS else None


def _listed_around(freeze: FlagSwitched, code: Code) -> list[str]:
    loops = (each for each in code.ancestry(freeze.span) if isinstance(each, ast.For))
    return list(filter(None, (_listed_model(loop.iter) for loop in loops)))


def _is_within(freeze: FlagSwitched, model: str, code: Code) -> bool:
    return any(part == model or part.startswith((f"{model}.", f"{model}[")) for part in _listed_around(freeze, code))


def _statements_between(freeze: Span, thaw: ast.stmt, code: Code) -> Iterator[ast.stmt]:
    for holder in code.ancestry(freeze):
        if isinstance(holder, ast.stmt):
            block = block_of(code, freeze.path, holder)
            yield from block[block.index(holder) + 1 : block.index(thaw) if thaw in block else None]
            if thaw in block:
                return


def _may_see_flags(statement: ast.stmt, model: str) -> bool:
    """A count of the trainables, a copy or an optimizer may be what the freeze was for."""
    nodes = list(ast.walk(statement))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    harmless = {receiver_of(call) for call in calls if called_name(call) in _IGNORING_FLAGS}
    read = (node for node in nodes if isinstance(node, (ast.Name, ast.Attribute)) and isinstance(node.ctx, ast.Load))
    if any(ast.unparse(node) == model or getattr(node, "attr", "") == "requires_grad" for node in set(read) - harmless):
        return True
    holders = (ast.unparse(each) for call in calls for each in (receiver_of(call), *call.args) if each)
    return any(model.startswith(f"{holder}.") for holder in holders)


def _leave_flags(thaw: FlagSwitched, code: Code) -> Fix:
    """It is manual, since some parameters may have been loaded frozen, and need the flag."""
    span = statement_span(code, thaw.span)
    parent = code.ancestry(span)[1:2]
    if parent and isinstance(parent[0], ast.For) and len(parent[0].body) == 1:
        span = Span.of(span.path, parent[0])
    return Fix("Leave the flags as they are", Safety.MANUAL, (DeleteStatement(span),))


RULE = Rule(
    code="GP309",
    name="undone-freeze",
    summary="Parameters are frozen, and unfrozen again before anything is trained.",
    explanation="""
    Code that sets `requires_grad = True` on every parameter of a model, such as a loop that sorts them into groups,
    undoes an earlier freeze. Freezing a model and then unfreezing a part of it is fine. So is a freeze for the sake of
    something in between, such as a write or a copy, and one that the model's constructor did.

    The fix removes the unfreezing.
    """,
    example=Example(
        """
  import torch

  model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 1))
  model[0].requires_grad_(False)
  parameters = []
  for parameter in model.parameters():
-     parameter.requires_grad = True
      parameters.append(parameter)
  model(torch.ones(2)).backward()
  assert model[0].bias.grad is None, "not frozen"
""",
        "AssertionError: not frozen",
    ),
    check=check,
)
