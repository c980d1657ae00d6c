import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Safety
from gradpath_rules.explaining import finding
from gradpath_rules.fixes.unwrapping import removal_safety
from gradpath_rules.flow.events import Backward
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut
from gradpath_rules.queries.causes import Cause, causes_by
from gradpath_rules.queries.protocol.rebinding import rebound_leaf
from gradpath_rules.queries.witnesses.evidence import Harm
from gradpath_rules.rewrites import (
    DeleteDecorator,
    DeleteStatement,
    MoveStatements,
    Replace,
    Rewrite,
    UnwrapBlock,
)
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, names_in


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for cause in causes_by(graph, Cut.NO_GRAD):
        if graph.is_program and not graph.shows_every_flow:
            continue  # What was computed under `no_grad` may weigh a factor that the skipped code supplies.
        if graph.is_program and not graph.has(Backward):
            continue  # A whole program that never calls backward only evaluates.
        if rebound_leaf(cause.cut) is None and not _is_shared_with_evaluation(graph, cause, code):
            scope = cause.cut.cause or cause.cut.span
            reason = f"`{code.quote(scope)}` covers `{code.quote(cause.cut.span)}`, so no graph is recorded"
            yield finding(cause, reason, [_fix(cause, scope, code)], scope)


def _is_shared_with_evaluation(graph: FlowGraph, cause: Cause, code: Code) -> bool:
    """One function often trains and evaluates, and an undecided test of its argument keeps the latter from backward."""
    sink = cause.witness.sink
    if graph.observed or cause.witness.harm is not Harm.RAISES:
        return False
    if {abs(literal) for literal in sink.moment.guard - cause.cut.moment.guard} <= graph.periodic:
        return False
    ancestry = code.ancestry(sink.span)
    parameters = {arg.arg for each in ancestry if isinstance(each, ast.FunctionDef) for arg in each.args.args}
    tests = (each.test for each in ancestry if isinstance(each, ast.If) and not _always_backpropagates(each))
    is_steered = any(parameters & names_in(test) for test in tests)
    return is_steered and any(each.span == sink.span and each.root.requires_grad for each in graph.all(Backward))


def _always_backpropagates(branch: ast.If) -> bool:
    """Such a test only picks how backward is called, as for mixed precision."""
    return all(any("backward(" in ast.unparse(each) for each in arm) for arm in (branch.body, branch.orelse))


def _fix(cause: Cause, scope: Span, code: Code) -> Fix | None:
    statement, safety = code.statement(scope), removal_safety(cause)
    if statement is None:
        return None
    whole, name = Span.of(scope.path, statement), code.quote(scope)
    if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef)):
        return Fix(f"Remove `@{name}`", safety, (DeleteDecorator(scope),))
    if isinstance(statement, ast.Expr):
        return Fix(f"Remove `{name}`", safety, (DeleteStatement(whole),))
    if not isinstance(statement, ast.With) or len(statement.items) > 1:
        return None
    return _leave_block(cause, statement, scope, code)


def _leave_block(cause: Cause, block: ast.With, scope: Span, code: Code) -> Fix:
    """Take the statements that need a graph out of the block, at its end or at its start."""
    whole, name, safety = Span.of(scope.path, block), code.quote(scope), removal_safety(cause)
    body = [Span.of(scope.path, inner) for inner in block.body]
    places = {place for node in cause.path for place in (node.span, *node.moment.calls)}
    needed = [index for index, inner in enumerate(body) if any(map(inner.contains, places))]
    is_tail = 0 < len(needed) < len(body) and needed[0] == len(body) - len(needed)
    if is_tail:
        return Fix(f"Move this out of `{name}`", safety, _dedented(body[needed[0]].through(body[-1]), whole, code))
    leaving = needed[-1] + 1 if needed else len(body)
    if leaving != len(needed):
        safety = Safety.MANUAL  # Statements that need no graph would leave too.
    if leaving == len(body) or isinstance(block.body[leaving], ast.Return):
        return Fix(f"Remove `with {name}`", safety, (UnwrapBlock(whole),))
    move = MoveStatements(body[0].through(body[leaving - 1]), whole, after=False)
    return Fix(f"Move this out of `{name}`", safety, (move,))


def _dedented(tail: Span, block: Span, code: Code) -> tuple[Rewrite, ...]:
    outer = code.text(block._replace(column=0, end_line=block.line, end_column=block.column))
    margins = (Span(tail.path, line, 0, line, tail.column) for line in range(tail.line, tail.end_line + 1))
    return tuple(
        Replace(margin, outer) for margin in margins if code.text(margin) and not code.text(margin).strip(" \t")
    )


RULE = Rule(
    code="GP208",
    name="no-grad-scope",
    summary="`no_grad`, `inference_mode` or `set_grad_enabled(False)` covers code that training depends on.",
    explanation="""
    The scope may be a block, a decorator on a helper, or a global switch that was left off. As with `detach()`, it
    takes strong evidence: backward raises, a term of the loss is dead, or everything in an optimizer, a parameter group
    or an explicit unfreeze is starved. A frozen backbone or a target network is left alone. So is a function that
    both trains and evaluates, if an argument decides whether it calls backward.

    The fix moves the statements that need a graph out of the block, or removes the scope.
    """,
    example=Example(
        """
  import torch

  model = torch.nn.Linear(2, 1)
- with torch.no_grad():
-     prediction = model(torch.ones(2))
+ prediction = model(torch.ones(2))
  prediction.pow(2).backward()
""",
        "RuntimeError: element 0 of tensors does not require grad",
    ),
    check=check,
)
