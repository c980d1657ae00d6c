import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Safety, Severity
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import DataRead
from gradpath_rules.rewrites import RenameAttribute
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code

_COPYING = ("item", "tolist", "clone", "sum", "mean")


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for span in {event.span for event in graph.all(DataRead) if event.is_of_tensor}:
        chain = code.ancestry(span)
        if isinstance(chain[0], ast.Attribute) and not _is_written(chain):
            # A write through `detach()` is seen by autograd, and one through `.data` is not.
            safety = Safety.SAFE if _is_only_read(chain[1]) else Safety.UNSAFE
            fix = Fix("Write `.detach()`", safety, (RenameAttribute(span, "detach", call=True),))
            message = "`.detach()` says the same as `.data`, and lets autograd catch a later write"
            yield Finding(span, message, Severity.HINT, fixes=(fix,))


def _is_written(chain: list[ast.AST]) -> bool:
    inner = chain[0]
    for node in chain:
        if isinstance(getattr(node, "ctx", None), (ast.Store, ast.Del)):
            return True
        if isinstance(node, ast.Attribute) and node.attr.endswith("_"):
            return True
        if isinstance(node, ast.Call) and node.func is not inner:
            return getattr(node.func, "attr", "").endswith("_") and node.args[:1] == [inner]
        if not isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
            break
        inner = node
    return False


def _is_only_read(user: ast.AST) -> bool:
    """Returns whether this makes a new value, so that nothing can write to the tensor through its result."""
    return isinstance(user, (ast.BinOp, ast.Compare)) or (isinstance(user, ast.Attribute) and user.attr in _COPYING)


RULE = Rule(
    code="GP202",
    name="legacy-data",
    summary="`.data` is read where `.detach()` is the modern spelling.",
    explanation="""
    Both give the values without the graph. If the result is later changed in place, autograd notices with
    `.detach()`; with `.data` it silently computes a wrong gradient.

    This is a hint: it shows in the editor, and `gradpath check` reports and fixes it only when it is selected. Writes
    through `.data`, such as `p.data.clamp_()`, are left alone.
    """,
    example=Example(
        """
  import torch

  loss = torch.nn.Linear(2, 1)(torch.ones(2)).sum()
  loss.backward()
- print(loss.data)
+ print(loss.detach())
""",
        None,
    ),
    check=check,
)
