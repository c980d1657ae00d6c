"""Moves to a device, which copy a tensor unless it is there already."""

from __future__ import annotations

import ast

from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.syntax import Syntax
from gradpath.analysis.state.values import Call, External, Symbol, Value
from gradpath_rules.flow.nodes import Node, Origin
from gradpath_rules.queries.walks import ancestors, leaf_of

MOVES = frozenset({"to", "cuda"})

_DATA = "data of the Parameter"
_IS_MOVED = "moved"


def note_data(m: Machine, parameter: Symbol, data: Value | None) -> None:
    if data is not None:
        parameter.memo[_DATA] = m.values.node_of(data)


def may_be_in_place(tensor: Symbol, move: Call) -> bool:
    """Returns whether it is a new Parameter whose data may be on the device already, so that the move returns it."""
    data = tensor.memo.get(_DATA)
    is_cast = "dtype" in move.keywords or any(type(each) is External for each in move.args)
    if data is None or tensor.is_registered or is_cast or not isinstance(move.site, ast.Call):
        return False
    if any(isinstance(each, ast.keyword) and each.arg == "device" for each in ast.walk(move.site.func)):
        return True
    history = ancestors((data,))
    return any(node.operation in MOVES for node in history) or not any(map(_is_made_on_host, history))


def _is_made_on_host(node: Node) -> bool:
    if node.operation.lower().endswith(("tensor", "from_numpy")):
        return not node.operation.startswith("new")
    is_fresh = node.is_tensor and node.origin is Origin.COMPUTED and not node.edges
    return is_fresh and not (node.operation.endswith("_like") or node.operation.startswith("new"))


def note_moved(m: Machine, unknown: Symbol) -> None:
    """It may be a model, so the move has given the same symbol. If it is a tensor, that stands for two."""
    m.heap.edit(unknown.memo)[_IS_MOVED] = True


def apart_from_original(m: Machine, tensor: Symbol, written: Syntax | None) -> Symbol:
    """Returns the tensor that is written so, about to require grad, apart from any that it was moved from or to."""
    if _IS_MOVED not in tensor.memo or tensor.is_optimised or leaf_of(m.values.node_of(tensor)):
        return tensor
    if isinstance(written, ast.Call):
        return m.values.copy_of(tensor)
    if not (isinstance(written, ast.Name) and m.stack.scope.fields.get(written.id) is tensor):
        return tensor
    own = m.values.copy_of(tensor)
    if own.node is not tensor.node:
        own.node.name = written.id
    m.heap.write(m.stack.scope, written.id, own)
    return own
