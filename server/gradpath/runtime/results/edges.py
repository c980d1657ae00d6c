"""What one recorded operation did to the gradient of each of its inputs.

Whether the result has a graph is observed. The operator table only says which inputs were mere shapes or indices.
"""

from __future__ import annotations

from typing import NamedTuple

from gradpath.runtime.probe import records
from gradpath.runtime.probe.records import Role
from gradpath.semantics.operators import Operator, Result, operator
from gradpath_rules.flow.nodes import Arithmetic, Cut, Edge, Flow, Node

_CUT_BY_ROLE = {
    Role.ESCAPE: Cut.ESCAPE,
    Role.REWRAP: Cut.REWRAP,
    Role.FLAG: Cut.FORCED_FLAG,
    Role.FROZEN: Cut.FROZEN,
    Role.FIRST_ORDER: Cut.FIRST_ORDER,
}
_CUT_BY_CALLER = {"state_dict": Cut.STATE_DICT, "sample": Cut.SAMPLE}
_CUT_BY_NAME = {"data": Cut.DATA, "detach": Cut.DETACH, "detach_": Cut.DETACH}
_CONSTRUCTORS = frozenset({"tensor", "as_tensor", "asarray", "new_tensor", "new", "full", "scalar_tensor"})
_DISCRETE_DRAWS = frozenset({"multinomial", "bernoulli", "binomial", "poisson"})
_ZERO_RESULTS = (Result.ZERO, Result.NO_DERIVATIVE)
_LOSSES = ("_loss", "cross_entropy", "cross_entropy_with_logits", "kl_div")
_ARITHMETIC = {
    name: arithmetic
    for arithmetic, names in {
        Arithmetic.SUM: "add radd iadd",
        Arithmetic.DIFFERENCE: "sub rsub isub subtract",
        Arithmetic.PRODUCT: "mul rmul imul multiply",
        Arithmetic.QUOTIENT: "div truediv itruediv idiv true_divide divide",
        Arithmetic.REDUCTION: "sum mean",
        Arithmetic.COLLECTION: "stack cat concat concatenate",
        Arithmetic.SAME: "neg clone to cpu cuda float double half bfloat16 type type_as contiguous view reshape"
        " squeeze unsqueeze flatten detach data item",
    }.items()
    for name in names.split()
}


class Operand(NamedTuple):
    node: Node
    slot: int | str
    """Its position among the arguments, or its keyword."""
    is_continuous: bool


def short_name(record: records.Node) -> str:
    """`div` for `Tensor.div`."""
    return record.operation.rpartition(".")[2]


def arithmetic_of(record: records.Node) -> Arithmetic | None:
    return _ARITHMETIC.get(short_name(record).strip("_"))


def connect(record: records.Node, operands: list[Operand]) -> tuple[tuple[Edge, ...], Cut | None]:
    """The edges into the recorded node, and why it cuts those that it does."""
    row = operator(record.operation) if record.role is Role.CALL else None
    carriers = [operand for operand in operands if not _only_lends(operand, row)]
    cut = _cut(record, row, carriers)
    loss = Flow.ZERO if record.facts.graph else Flow.CUT
    is_loss_function = short_name(record).endswith(_LOSSES)
    edges = []
    for operand in operands:
        if _only_lends(operand, row):
            flow = Flow.SHAPE
        else:
            flow = loss if cut and _has_history(operand.node) else Flow.GRADIENT
        edges.append(Edge(operand.node, flow, is_target=is_loss_function and _parameter(operand, row) == "target"))
    return tuple(edges), cut if any(edge.flow is loss for edge in edges) else None


def _cut(record: records.Node, row: Operator | None, carriers: list[Operand]) -> Cut | None:
    name, role, facts = short_name(record), record.role, record.facts
    had_graph = any(operand.node.requires_grad for operand in carriers)
    if role in _CUT_BY_ROLE:
        return _CUT_BY_ROLE[role]
    if facts.graph:
        zeroes = (row is not None and row.result in _ZERO_RESULTS) or facts.rounds
        return Cut.NON_DIFFERENTIABLE if zeroes else None
    if had_graph and facts.within and facts.within in _CUT_BY_CALLER:
        return Cut.NON_DIFFERENTIABLE if name in _DISCRETE_DRAWS else _CUT_BY_CALLER[facts.within]
    if name in _CUT_BY_NAME:
        return _CUT_BY_NAME[name]
    if facts.leaf or (name in _CONSTRUCTORS and had_graph):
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
    return _parameter(operand, row) in row.inert or (row.result is Result.FRESH and operand.slot == 0)


def _parameter(operand: Operand, row: Operator | None) -> str:
    if isinstance(operand.slot, str):
        return operand.slot
    return row.parameters[operand.slot] if row and operand.slot < len(row.parameters) else ""


def _has_history(node: Node) -> bool:
    return bool(node.requires_grad or node.edges)
