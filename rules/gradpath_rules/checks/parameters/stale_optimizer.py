import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.fixes.placement import block_of, siblings
from gradpath_rules.flow.events import Optimizer, Rebind
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.naming import optimizer_name, trainables
from gradpath_rules.queries.protocol.staleness import stale_optimizers
from gradpath_rules.rewrites import MoveStatements
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for change, optimizer in graph.ask(stale_optimizers):
        if isinstance(change, Rebind):
            name = f"The new `{change.name}`"
        else:
            name = trainables(change.leaves, optimizer.parameters)
        places = [siblings(code, optimizer.span, place) for place in (*change.moment.calls, change.span)]
        yield Finding(
            change.span,
            f"{name} is never trained: {optimizer_name(optimizer)} was built earlier, and does not hold its parameters",
            related=(Related(optimizer.span, "The optimizer takes its parameters here"),),
            fixes=_fixes(optimizer, next(filter(None, places), None), code),
            calls=change.moment.calls,
        )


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
    stepping the old ones, and the new ones never change.

    The fix builds the optimizer after the change, if nothing in between uses it.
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
