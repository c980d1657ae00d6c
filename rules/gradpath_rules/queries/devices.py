"""Moves that find a tensor where they would put it."""

from __future__ import annotations

import ast

from gradpath_rules.flow.nodes import Edge, Flow, Node
from gradpath_rules.queries.walks import ancestors
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, called_name, names_in, receiver_of

_MOVES = frozenset({"to", "cuda", "cpu", "numpy", "type", "type_as"})


def is_already_there(tensor: Node, move: Span, code: Code) -> bool:
    """Returns whether the tensor, or its source, was made on or last moved to the device, spelt the same way."""
    call = code.expression(move)
    if not isinstance(call, ast.Call) or called_name(call) not in _MOVES or (wanted := _device(call)) is None:
        return False
    if len(call.args) + sum(each.arg != "non_blocking" for each in call.keywords) > 1:
        return False  # It converts the type too.
    history = ancestors((tensor,), lambda edge: edge.flow is not Flow.SHAPE)
    placed = {node: device for node in history if (device := _placement(node, code)) is not None}
    if not placed:  # The move of an unknown value leaves no node.
        return _assigned_device(call, move, code) == wanted
    superseded = {id(edge) for node in placed for edge in node.edges}

    def keeps_device(edge: Edge) -> bool:
        return edge.flow is not Flow.SHAPE and id(edge) not in superseded

    return {placed[node] for node in ancestors((tensor,), keeps_device) if node in placed} == {wanted}


def _assigned_device(call: ast.Call, move: Span, code: Code) -> str | None:
    """The device to which every assignment of the chain's first variable moves it."""
    first: ast.expr = call
    while receiver := receiver_of(first):
        first = receiver
    scope = next((each for each in code.ancestry(move) if isinstance(each, (ast.FunctionDef, ast.Module))), None)
    earlier = (each for each in (ast.walk(scope) if scope else ()) if isinstance(each, ast.Assign))
    name = getattr(first, "id", None)
    own = (each.value for each in earlier if each.lineno < move.line and name in names_in(each.targets[0]))
    devices = {_device(each) if isinstance(each, ast.Call) and called_name(each) in _MOVES else None for each in own}
    return devices.pop() if len(devices) == 1 else None


def _placement(node: Node, code: Code) -> str | None:
    """The device that the node's own call names. It is empty for a move to who knows where."""
    call = code.expression(node.span) if node.span.line else None
    if isinstance(call, ast.Call) and node.operation == "Parameter" and call.args:
        call = call.args[0]
    if not isinstance(call, ast.Call):
        return None
    return _device(call) or ("" if called_name(call) in _MOVES else None)


def _device(call: ast.Call) -> str | None:
    name = called_name(call)
    given = [each.value for each in call.keywords if each.arg == "device"] + (call.args if name == "to" else [])
    if given:
        return ast.unparse(given[0])
    return repr(name) if name in ("cuda", "cpu") and not call.args else None
