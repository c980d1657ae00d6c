from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.fixes.placement import block_of, insert_before
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import GivenToOptimizer
from gradpath_rules.liveness import assigned_name, possible_reads
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, called_name

_KEY = "params"
_FILLING = ("append", "extend", "update")


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for span in dict.fromkeys(event.span for event in graph.all(GivenToOptimizer)):
        scope = next(each for each in code.ancestry(span) if isinstance(each, (ast.FunctionDef, ast.Module)))
        built = code.expression(span)
        text = code.file_text(span.path) if isinstance(scope, ast.Module) else code.text(Span.of(span.path, scope))
        if not isinstance(built, ast.Call) or _KEY not in text:
            continue
        groups = list(_groups(scope, span, code))
        unused = [group for group, is_used in groups if not is_used]
        # An optimizer that is given no group at all has the parameters some other way.
        if len(unused) < len(groups) or any(map(_is_group, ast.walk(built))):
            for group in unused:
                yield Finding(
                    Span.of(span.path, group),
                    f"The parameter group `{assigned_name(group)}` is filled and never used: no optimizer gets it",
                    related=(Related(span, "The optimizer takes the other groups here"),),
                    fixes=[_add(group, built, span, code)],
                )


def _groups(scope: ast.FunctionDef | ast.Module, optimizer: Span, code: Code) -> Iterator[tuple[ast.Assign, bool]]:
    """Yields each variable that is made a parameter group before the optimizer, and whether anything takes it."""
    for statement in _own_statements(scope):
        if not isinstance(statement, ast.Assign) or statement.lineno >= optimizer.line:
            continue
        if (name := assigned_name(statement)) is None or not _is_dict(statement.value):
            continue
        is_filled = re.search(rf"\b{name}\[.{_KEY}.\]", code.file_text(optimizer.path))
        if not (is_filled or _is_group(statement.value)):
            continue  # Looking up each read of every dict takes long.
        reads = possible_reads(code, optimizer.path, statement, name)
        filling = [key for read in reads if (key := _filled_key(read, optimizer.path, code))]
        if _is_group(statement.value) or _KEY in filling:
            yield statement, len(filling) < len(reads)


def _own_statements(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt) and not isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            yield child
            yield from _own_statements(child)


def _is_dict(node: ast.AST) -> bool:
    return isinstance(node, ast.Dict) or (isinstance(node, ast.Call) and called_name(node) == "dict")


def _is_group(node: ast.AST) -> bool:
    if isinstance(node, ast.Dict):
        return any(getattr(key, "value", None) == _KEY for key in node.keys)
    return _is_dict(node) and any(keyword.arg == _KEY for keyword in getattr(node, "keywords", ()))


def _filled_key(read: ast.AST, path: str, code: Code) -> object:
    """`key` of a statement `group[key] = ...` or `group[key].append(...)`, which takes nothing out of the group."""
    if not isinstance(read, ast.Name):
        return None
    _, item, user, *_ = *code.ancestry(Span.of(path, read)), None
    if not isinstance(item, ast.Subscript) or item.value is not read or not isinstance(item.slice, ast.Constant):
        return None
    is_filled = isinstance(item.ctx, ast.Store) or (isinstance(user, ast.Attribute) and user.attr in _FILLING)
    return item.slice.value if is_filled else None


def _add(group: ast.Assign, built: ast.Call, span: Span, code: Code) -> Fix | None:
    """Append it to the list that the optimizer takes, if its variable still holds it by then."""
    name, statement, block = assigned_name(group), code.statement(span), block_of(code, span.path, group)
    if statement not in block or not built.args or not isinstance(built.args[0], ast.Name):
        return None
    given, position = built.args[0].id, block.index(statement)
    lists = [each for each in block[:position] if isinstance(each, ast.Assign) and assigned_name(each) == given]
    is_replaced = any(assigned_name(each) == name for each in block[block.index(group) + 1 : position])
    if is_replaced or not lists or not isinstance(lists[-1].value, ast.List):
        return None
    # It is manual, since another group may hold the same parameters.
    return Fix(f"Add it to `{given}`", Safety.MANUAL, (insert_before(code, span, f"{given}.append({name})"),))


RULE = Rule(
    code="GP310",
    name="unused-group",
    summary="A parameter group is filled, and is left out of the optimizer that gets the others.",
    explanation="""
    A dict with a `"params"` entry is made for an optimizer. If nothing reads it, its parameters are not trained, or not
    with its settings.

    The fix adds it to the list of groups.
    """,
    example=Example(
        """
  import torch

  def make_optimizer(body, head):
      slow = {"params": [body], "lr": 0.01}
      fast = {"params": [head], "lr": 1.0}
      groups = [slow]
+     groups.append(fast)
      return torch.optim.SGD(groups)

  body, head = torch.zeros(1, requires_grad=True), torch.zeros(1, requires_grad=True)
  optimizer = make_optimizer(body, head)
  (body + head).backward()
  optimizer.step()
  assert head == -1, "never changes"
""",
        "AssertionError: never changes",
    ),
    check=check,
)
