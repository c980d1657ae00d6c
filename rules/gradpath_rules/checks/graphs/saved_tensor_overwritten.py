import ast
import re
from collections.abc import Iterator

from gradpath_rules.diagnostic import Related, Severity
from gradpath_rules.fixes.writing import out_of_place
from gradpath_rules.flow.events import Backward
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Fact, Node
from gradpath_rules.queries.intent import are_loose
from gradpath_rules.queries.naming import called
from gradpath_rules.queries.protocol.overwrites import overwrites
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, names_in


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for write, tensor, user, sink in overwrites(graph):
        if not isinstance(sink, Backward) and _may_be_for_inference(write.span, user, code):
            continue
        fix = out_of_place(write.span, code) if write.with_grad else None
        name = called(tensor, "a tensor")
        is_certain = isinstance(sink, Backward)
        is_likely = write.happens_whenever(sink) or _is_under_an_option(write.span, code)
        harm = "Backward raises" if is_certain else "Training through this will raise"
        yield Finding(
            write.span,
            f"{harm}: this overwrites {name}, which `{user.operation}` needs for its gradient",
            Severity.ERROR if is_certain else Severity.WARNING if is_likely else Severity.HINT,
            (Related(user.span, "This saves it for backward"),),
            [fix],
            write.moment.calls,
            is_about_loose_tensors=are_loose(graph, [user]),
        )


def _is_under_an_option(write: Span, code: Code) -> bool:
    """Returns whether its conditions only test the module's settings or for an optional argument, as training may."""
    tests = [each.test for each in code.ancestry(write) if isinstance(each, ast.If)]
    return bool(tests) and all(names_in(each) == {"self"} or ast.unparse(each).endswith(" None") for each in tests)


def _may_be_for_inference(write: Span, user: Node, code: Code) -> bool:
    """Returns whether it is under `if not self.training`. With a presumed graph, any earlier test of that will do."""
    ancestry = code.ancestry(write)
    for branch in (each for each in ancestry if isinstance(each, ast.If)):
        if re.fullmatch(r"not [\w.]+\.training", ast.unparse(branch.test)) and any(map(ancestry.count, branch.body)):
            return True
    function = next((each for each in ancestry if isinstance(each, ast.FunctionDef)), None)
    if function is None or user.requires_grad is Fact.MUST:
        return False
    tests = (each.test for each in ast.walk(function) if isinstance(each, ast.If) and each.lineno < write.line)
    return any(getattr(node, "attr", None) == "training" for test in tests for node in ast.walk(test))


RULE = Rule(
    code="GP503",
    name="saved-tensor-overwritten",
    summary="An in-place operation overwrites a tensor that backward needs.",
    explanation="""
    Some operators keep their input for backward, such as `norm` and `Linear`, and some their result, such as `relu`,
    `exp` and `softmax`. Which do is measured on real torch. Writing to such a tensor, with `+=`, `mul_`, indexing or
    `inplace=True`, makes backward raise "modified by an inplace operation", far from the cause.
    Where no caller is in sight, the first argument of a `forward` or of a loss is taken to have a graph, and a write
    under a condition gets a hint, unless that only tests a setting of the module or an optional argument.

    The fix makes a new tensor instead.
    """,
    example=Example(
        """
  import torch

  x = torch.ones(2, requires_grad=True)
  y = x.relu()
- y += x
+ y = y + x
  y.sum().backward()
""",
        "RuntimeError: one of the variables needed for gradient computation has been modified",
    ),
    check=check,
)
