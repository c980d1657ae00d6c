import ast
from collections.abc import Iterator
from dataclasses import replace

from gradpath_rules.diagnostic import Fix, Safety, Severity
from gradpath_rules.fixes.placement import receiver_text
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import BackwardResult
from gradpath_rules.guesses import LOSS_TERM
from gradpath_rules.liveness import assigned_name, possible_reads
from gradpath_rules.rewrites import InsertStatement, Replace
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, targets_of

_PASSES_IT_ON = (ast.Return, ast.Lambda, ast.ListComp, ast.IfExp, ast.BoolOp, ast.Await, ast.Expr)


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for event in graph.all(BackwardResult):
        if event.is_discarded or not event.is_autograds:
            continue
        parent = code.ancestry(event.span)[1]
        targets = targets_of(parent)
        if isinstance(parent, _PASSES_IT_ON) or any(getattr(target, "id", "") == "_" for target in targets):
            continue
        message = "`backward()` returns None: it leaves the gradients in the `.grad` of each leaf"
        fixes = _fixes(parent, event.span, code) if isinstance(parent, ast.Assign) else ()
        if not event.is_of_tensor:
            fixes = tuple(replace(fix, safety=Safety.MANUAL) for fix in fixes)
        severity = Severity.HINT if _is_unread(parent, event.span.path, code) else Severity.WARNING
        yield Finding(event.span, message, severity, fixes=fixes)


def _is_unread(statement: ast.AST, path: str, code: Code) -> bool:
    name = assigned_name(statement)
    if not isinstance(statement, ast.Assign) or name is None or possible_reads(code, path, statement, name):
        return False
    if name == "grad":
        return True  # An attribute of this name is a tensor's own.
    # Code that reads an attribute of that name is after this value.
    return not any(isinstance(node, ast.Attribute) and node.attr == name for node in ast.walk(code.tree(path)))


def _fixes(statement: ast.Assign, call: Span, code: Code) -> tuple[Fix, ...]:
    whole, name, loss = Span.of(call.path, statement), ast.unparse(statement.targets[0]), receiver_text(code, call)
    if not code.text(call).rpartition("(")[0].endswith("backward"):
        return ()
    if loss is None or loss == name or not LOSS_TERM.search(name):
        safety = Safety.UNSAFE if loss == name else Safety.MANUAL
        return (Fix("Call `backward` without assigning", safety, (Replace(whole, code.text(call)),)),)
    dot_backward = code.text(call).rpartition(loss)[2].lstrip(")")
    later = InsertStatement(whole, name + dot_backward, after=True)
    return (Fix(f"Assign the loss to `{name}`, then call `backward`", Safety.UNSAFE, (Replace(call, loss), later)),)


RULE = Rule(
    code="GP102",
    name="backward-result-used",
    summary="The result of `backward()` is used, and it is always None.",
    explanation="""
    `backward()` adds gradients to the `.grad` of the leaves. Read them there, or call `torch.autograd.grad`, which
    returns them. The fix is manual, unless the variable was evidently meant to hold the loss.

    `return loss.backward()`, and a lambda that only calls it, are left alone.
    A variable that nothing reads gets a hint.
    """,
    example=Example(
        """
  import torch

  x = torch.ones(3, requires_grad=True)
  loss = x.pow(2).sum()
- slope = loss.backward()
+ loss.backward()
+ slope = x.grad
  print(slope.norm())
""",
        "AttributeError: 'NoneType' object",
    ),
    check=check,
)
