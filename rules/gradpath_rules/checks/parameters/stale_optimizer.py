import ast
import re
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety, Severity
from gradpath_rules.fixes.placement import block_of, siblings
from gradpath_rules.fixes.writing import copy_in_place
from gradpath_rules.flow.events import Attach, Backward, Displace, Event, Optimizer, Output, Rebind, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Origin
from gradpath_rules.queries.intent import is_fresh, may_be_fixed
from gradpath_rules.queries.naming import optimizer_name, trainables
from gradpath_rules.queries.protocol.displacement import displaced_leaves
from gradpath_rules.queries.protocol.staleness import stale_optimizers
from gradpath_rules.queries.walks import ancestors, is_open
from gradpath_rules.rewrites import MoveStatements
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, targets_of


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for change, optimizer in graph.ask(stale_optimizers):
        if isinstance(change, Rebind):
            name = f"The new `{change.name}`"
        else:
            name = trainables(change.leaves, optimizer.parameters)
        places = [siblings(code, optimizer.span, place) for place in (*change.moment.calls, change.span)]
        is_harmless = _refreshes_resting_part(change, optimizer) or _is_fallback(graph, change, code)
        is_harmless = is_harmless or _is_snapshot(graph, change)
        yield Finding(
            change.span,
            f"{name} is never trained: {optimizer_name(optimizer)} was built earlier, and does not hold its parameters",
            Severity.HINT if is_harmless else Severity.WARNING,
            related=(Related(optimizer.span, "The optimizer takes its parameters here"),),
            fixes=_fixes(optimizer, next(filter(None, places), None), code),
            calls=change.moment.calls,
        )
    for displacement, step in graph.ask(displaced_leaves):
        owner = optimizer_name(step.optimizer)
        yield Finding(
            displacement.span,
            f"`{displacement.name}` stops learning: this makes it a copy, and {owner} goes on stepping the old tensor",
            Severity.WARNING if _gets_gradient(graph, displacement) else Severity.HINT,
            related=(
                Related(displacement.leaf.span, "The optimised tensor is made here"),
                Related(step.span, "The step"),
            ),
            fixes=[] if _draws_on_others(displacement) else [copy_in_place(displacement.span, code)],
            calls=displacement.moment.calls,
        )


def _gets_gradient(graph: FlowGraph, change: Displace) -> bool:
    """One that no loss reaches is kept up by hand, as a codebook's moving average is."""
    roots = [each.root for each in graph.all(Backward)] + [each.root for each in graph.all(Output)]
    return not ancestors(roots, is_open).isdisjoint((change.leaf, change.copy))


def _refreshes_resting_part(change: Event, optimizer: Optimizer) -> bool:
    """Returns whether chosen weights go into a module of which the optimizer never held any part."""
    if not isinstance(change, Attach) or not all(map(may_be_fixed, change.leaves)):
        return False
    return not any(leaf.layer and change.owner in leaf.layer.lineage for leaf in optimizer.parameters)


def _is_snapshot(graph: FlowGraph, change: Event) -> bool:
    """Returns whether a copy of chosen weights is attached for each step, to pass gradient on without learning."""
    if not isinstance(change, Attach) or any(map(is_fresh, change.leaves)):
        return False
    loops = {each.run for each in change.moment.rounds}
    return any(each.run in loops for step in graph.all(Step) for each in step.moment.rounds[-1:])


def _is_fallback(graph: FlowGraph, change: Event, code: Code) -> bool:
    """Returns whether a `forward` builds the layer only for an input that may never come, such as another width."""
    ancestry = code.ancestry(change.span)
    tests = [ast.unparse(each.test) for each in ancestry if isinstance(each, ast.If)]
    names = (each.attr for each in targets_of(code.statement(change.span)) if isinstance(each, ast.Attribute))
    if tests and any(re.search(rf"\b{name}\b", tests[-1]) for name in names):
        return False  # A test for the layer itself holds on the first call.
    is_in_forward = any(getattr(each, "name", None) == "forward" for each in ancestry)
    return is_in_forward and not any(map(change.happens_whenever, graph.all(Step)))


def _draws_on_others(change: Displace) -> bool:
    """Returns whether other trainables get their gradient through the copy, which a write under `no_grad` would end."""
    sources = ancestors((change.copy,), lambda edge: edge.source is not change.leaf and edge.source.cut is None)
    return any(node.origin is Origin.LEAF for node in sources - {change.copy})


def _fixes(optimizer: Optimizer, places: tuple[Span, Span] | None, code: Code) -> tuple[Fix, ...]:
    statement = code.statement(optimizer.span)
    if places is None or not isinstance(statement, ast.Assign) or Span.of(places[0].path, statement) != places[0]:
        return ()
    (built, changed), name = places, ast.unparse(statement.targets[0])
    passed = [each for each in block_of(code, built.path, statement) if built.line < each.lineno <= changed.line]
    if any(ast.unparse(node) == name for each in passed for node in ast.walk(each) if isinstance(node, ast.expr)):
        return ()
    # One that is given a list made earlier would still get the old parameters.
    lists_them_itself = "parameters()" in code.text(built) or "[" in code.text(built)
    safety = Safety.UNSAFE if lists_them_itself else Safety.MANUAL
    return (Fix("Build the optimizer after this", safety, (MoveStatements(built, changed, after=True),)),)


RULE = Rule(
    code="GP305",
    name="stale-optimizer",
    summary="A model, head or tensor is replaced after its optimizer was built.",
    explanation="""
    An optimizer holds tensors, not names. After `model = torch.load(...)` or `model.fc = nn.Linear(...)` it goes on
    stepping the old ones, and the new ones never change. So it is after `w = w.clamp(0, 1)`, or any other operation
    whose result takes the place of an optimised tensor. Copied or loaded weights that go into a module which the
    optimizer never held, such as a target network, get a hint. So does a layer that `forward` builds under a condition
    which may never hold, a copy that is attached anew for each step, and a tensor that no loss reaches.

    The fix builds the optimizer after the change, if nothing in between uses it. A computed value is instead copied
    into the old tensor.
    """,
    example=Example(
        """
  import torch

  model = torch.nn.Sequential(torch.nn.Linear(2, 2))
- optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
  model.head = torch.nn.Linear(2, 1)
+ optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
  before = model.head.bias.item()
  model(torch.ones(2)).backward()
  optimizer.step()
  assert model.head.bias.item() != before, "never changes"
""",
        "AssertionError: never changes",
    ),
    check=check,
)
