"""Fixes for a value that keeps its graph from one training step to the next."""

from __future__ import annotations

import ast

from gradpath_rules.diagnostic import Fix, Safety
from gradpath_rules.fixes.placement import block_of, siblings
from gradpath_rules.fixes.spelling import spell
from gradpath_rules.flow.events import Backward, Carry
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.walks import ancestors
from gradpath_rules.rewrites import InsertStatement, MoveStatements, Reshape
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

_GROWING = ("append", "add", "appendleft")


def reset_each_round(statement: ast.stmt | None, loop_span: Span, backward: Backward, code: Code) -> Fix | None:
    """Move the start of a total, or of a list of terms, into the loop."""
    name, loop = _accumulator(statement), code.statement(loop_span)
    if name is None or not isinstance(loop, (ast.For, ast.While)):
        return None
    starts = [
        each
        for outer in code.ancestry(loop_span)
        if isinstance(outer, (ast.For, ast.While))
        for each in reversed(block_of(code, loop_span.path, outer))
        if isinstance(each, ast.Assign) and each.lineno < outer.lineno and ast.unparse(each.targets[0]) == name
    ]
    if not starts or not _is_empty(starts[0].value):
        return None
    start, title = Span.of(loop_span.path, starts[0]), f"Start `{name}` afresh in each step"
    inside = next((each for each in loop.body if Span.of(loop_span.path, each).contains(backward.span)), None)
    if isinstance(inside, ast.If):
        last = Span.of(loop_span.path, inside.body[-1])
        return Fix(title, Safety.UNSAFE, (InsertStatement(last, code.text(start), after=True),))
    return Fix(title, Safety.UNSAFE, (MoveStatements(start, Span.of(loop_span.path, loop.body[0]), after=False),))


def _accumulator(statement: ast.stmt | None) -> str | None:
    if isinstance(statement, ast.AugAssign) and isinstance(statement.op, (ast.Add, ast.Sub)):
        return ast.unparse(statement.target)
    value = getattr(statement, "value", None)
    if isinstance(statement, ast.Assign) and isinstance(value, ast.BinOp) and isinstance(value.op, (ast.Add, ast.Sub)):
        name = ast.unparse(statement.targets[0])
        return name if name in (ast.unparse(value.left), ast.unparse(value.right)) else None
    if isinstance(value, ast.Call) and isinstance(value.func, ast.Attribute) and value.func.attr in _GROWING:
        return ast.unparse(value.func.value)
    return None


def _is_empty(value: ast.expr) -> bool:
    constants = [node.value for node in ast.walk(value) if isinstance(node, ast.Constant)]
    return isinstance(value, ast.List) or "zeros" in ast.unparse(value) or 0 in constants[:1]


def detach_after(
    statement: ast.Assign, carried: list[tuple[Carry, Node]], backward: Backward, code: Code
) -> Fix | None:
    """Detach the variables once backward is done with them."""
    carry = carried[0][0]
    places = siblings(code, carry.span, backward.span)
    assigned = {node.id for target in statement.targets for node in ast.walk(target) if isinstance(node, ast.Name)}
    names = {each.name: each for each, _ in carried if each.name in assigned}
    if not places or not names or places[0] > places[1] or any(each.packing for each in names.values()):
        return None
    lines = [
        f"{name} = tuple(part.detach() for part in {name})" if each.is_tuple else f"{name} = {name}.detach()"
        for name, each in names.items()
    ]
    inner = code.statement(backward.span)
    place = Span.of(backward.span.path, inner) if inner else places[1]
    title = f"Detach {' and '.join(f'`{name}`' for name in names)} after backward"
    return Fix(title, Safety.UNSAFE, (InsertStatement(place, "\n".join(lines), after=True),))


def detach_previous(statement: ast.stmt | None, carry: Carry, new: Node, safety: Safety) -> Fix | None:
    """Detach the old state where `state = cell(x, state)` reads it, if it is a tensor from the first step on."""
    if not isinstance(statement, ast.Assign) or carry.is_tuple or carry.packing:
        return None
    name, path = ast.unparse(statement.targets[0]), carry.span.path
    reads = [each for each in ast.walk(statement.value) if isinstance(each, ast.expr) and ast.unparse(each) == name]
    # In the first step it may be None or a number, which has no `detach`.
    earlier = (each for each in ancestors((new,)) if each.name == new.name and each is not new)
    if not reads or not any(each.is_tensor and not each.requires_grad for each in earlier):
        return None
    rewrites = tuple(Reshape.around(Span.of(path, read), "{0}.detach()") for read in reads)
    return Fix(f"Detach the `{name}` of the step before", safety, rewrites)


def detach_stored(carry: Carry, safety: Safety, code: Code) -> Fix | None:
    """Detach the value on its way into the variable or container."""
    statement = code.statement(carry.span)
    value = _stored_value(statement)
    if value is None or isinstance(value, ast.List):
        return None
    if carry.packing or isinstance(value, (ast.Dict, ast.DictComp)):
        return _detach_values(value, carry, safety, code)
    if carry.is_tuple and not isinstance(value, ast.Tuple):
        return None
    parts = value.elts if isinstance(value, ast.Tuple) else [value]
    if isinstance(value, ast.Tuple) and isinstance(statement, ast.Expr):
        parts = [part for part in parts if ast.unparse(part) in {node.name for node in carry.nodes}]
    spans = [Span.of(carry.span.path, part) for part in parts]
    rewrites = tuple(Reshape.around(span, "{0}.detach()") for span in spans)
    return Fix("Store it detached", safety, rewrites) if rewrites else None


def _detach_values(value: ast.expr, carry: Carry, safety: Safety, code: Code) -> Fix | None:
    """A container has no `detach`, so each tensor in it is detached. Only a dict can be rebuilt for certain."""
    path = carry.span.path
    if isinstance(value, ast.Dict):
        names = {node.name for node in carry.nodes}
        parts = [each for each in value.values if ast.unparse(each) in names]
        rewrites = tuple(Reshape.around(Span.of(path, part), "{0}.detach()") for part in parts)
        return Fix("Store its tensors detached", safety, rewrites) if len(parts) == len(carry.nodes) else None
    items = (code.expression(node.span) for node in carry.nodes[1:])
    is_keyed = any(
        isinstance(item, ast.Subscript)
        and isinstance(getattr(item.slice, "value", None), str)
        and ast.unparse(item.value) == ast.unparse(value)
        for item in items
    )
    if carry.packing != "dict" and not is_keyed:
        return None
    if carry.packing != "dict":
        safety = Safety.MANUAL  # It may be of a class that has more than a dict's methods.
    is_tensor, imports = spell(code, path, "torch.is_tensor")
    template = f"{{k: v.detach() if {is_tensor}(v) else v for k, v in {{0}}.items()}}"
    return Fix("Store its tensors detached", safety, (Reshape.around(Span.of(path, value), template), *imports))


def _stored_value(statement: ast.stmt | None) -> ast.expr | None:
    """The value that is assigned or appended, unless it is unpacked from something that is not written out."""
    value: ast.expr | None = getattr(statement, "value", None)
    if isinstance(statement, ast.Expr):
        if isinstance(value, ast.Call) and getattr(value.func, "attr", "") in _GROWING and value.args:
            return value.args[0]
        return None
    is_unpacked = isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Tuple)
    return None if is_unpacked and not isinstance(value, ast.Tuple) else value
