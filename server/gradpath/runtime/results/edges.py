"""What one recorded operation did to the gradient of each of its inputs.

Whether the result has a graph is observed. The operator table only says which inputs were mere shapes or indices.
"""

from __future__ import annotations

from typing import NamedTuple

from gradpath.runtime.probe import records
from gradpath.runtime.probe.records import Role
from gradpath.semantics.arguments import ARITHMETIC, name_of, position_of
from gradpath.semantics.canonical import canonical_operator, is_reflected
from gradpath.semantics.cuts import cut_made_by
from gradpath.semantics.operators import Operator, Result, operator
from gradpath_rules.flow.nodes import Cut, Edge, Flow, Node

_CUT_BY_ROLE = {
    Role.TO_PYTHON: Cut.TO_PYTHON,
    Role.REWRAP: Cut.REWRAP,
    Role.FLAG: Cut.FORCED_FLAG,
    Role.FROZEN: Cut.FROZEN,
    Role.FIRST_ORDER: Cut.FIRST_ORDER,
}
_ZERO_RESULTS = (Result.ZERO, Result.NO_DERIVATIVE)


class Operand(NamedTuple):
    node: Node
    slot: int | str
    """Its position among the arguments, or its keyword."""
    is_continuous: bool


def short_name(record: records.Node) -> str:
    """`div` for `Tensor.div`."""
    return record.operation.rpartition(".")[2]


def describe_operator(node: Node, record: records.Node) -> None:
    if record.role is Role.CALL:
        row = operator(record.operation)
        node.operator = canonical_operator(record.operation)
        node.arithmetic = ARITHMETIC.get(node.operator) if node.cut in (None, Cut.NO_GRAD) else None
        node.constants = tuple((_parameter(_slot(slot, record), row), value) for slot, value in record.constants)


def connect(record: records.Node, operands: list[Operand]) -> tuple[tuple[Edge, ...], Cut | None]:
    """The edges into the recorded node, and why it cuts those that it does."""
    row = operator(record.operation) if record.role is Role.CALL else None
    carriers = [operand for operand in operands if not _only_lends(operand, row)]
    cut = _cut(record, row, carriers)
    loss = Flow.ZERO if record.facts.graph else Flow.CUT
    edges = []
    for operand in operands:
        if _only_lends(operand, row):
            flow = Flow.SHAPE
        else:
            flow = loss if cut and _has_history(operand.node) else Flow.GRADIENT
        position = position_of(_slot(operand.slot, record), row.parameters if row else ())
        edges.append(Edge(operand.node, flow, is_target=_parameter(operand.slot, row) == "target", position=position))
    return tuple(edges), cut if any(edge.flow is loss for edge in edges) else None


def _cut(record: records.Node, row: Operator | None, carriers: list[Operand]) -> Cut | None:
    name, role, facts = canonical_operator(record.operation), record.role, record.facts
    had_graph = any(operand.node.requires_grad for operand in carriers)
    if role in _CUT_BY_ROLE:
        return _CUT_BY_ROLE[role]
    if facts.graph:
        zeroes = (row is not None and row.result in _ZERO_RESULTS) or facts.rounds
        return Cut.NON_DIFFERENTIABLE if zeroes else None
    if had_graph and facts.within and cut_made_by(facts.within) in (Cut.STATE_DICT, Cut.SAMPLE):
        return cut_made_by(facts.within, name)
    if (cut := cut_made_by(name)) in (Cut.DATA, Cut.DETACH):
        return cut
    if facts.leaf or (cut is Cut.REWRAP and had_graph):
        return Cut.REWRAP
    if had_graph and facts.no_grad is not None:
        return Cut.NO_GRAD
    if had_graph and role is Role.FUNCTION and name == "CheckpointFunction":
        return Cut.CHECKPOINT
    made_discrete = facts.discrete and any(each.is_continuous and each.node.is_tensor for each in carriers)
    return Cut.NON_DIFFERENTIABLE if had_graph or made_discrete else None


def _only_lends(operand: Operand, row: Operator | None) -> bool:
    if row is None:
        return False
    return _parameter(operand.slot, row) in row.inert or (row.result is Result.FRESH and operand.slot == 0)


def _parameter(slot: int | str, row: Operator | None) -> int | str:
    return name_of(slot, row.parameters if row else ())


def _slot(slot: int | str, record: records.Node) -> int | str:
    """Returns the operand's place as the user wrote it."""
    return 1 - slot if slot in (0, 1) and isinstance(slot, int) and is_reflected(record.operation) else slot


def _has_history(node: Node) -> bool:
    return bool(node.requires_grad or node.edges)
