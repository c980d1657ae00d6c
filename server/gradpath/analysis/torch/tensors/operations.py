"""Applying a row of the operator table."""

from __future__ import annotations

from dataclasses import replace

from gradpath.analysis.python.calls.escapes import unknown_call
from gradpath.analysis.python.containers import sequence_of
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.values import (
    Call,
    Const,
    External,
    Items,
    Kind,
    OneOf,
    Seq,
    Symbol,
    Value,
    is_constant,
    text_of,
)
from gradpath.analysis.torch.tensors.discards import note_discard
from gradpath.analysis.torch.tensors.operands import constants_of, edges_of, layout_of
from gradpath.analysis.torch.tensors.views import share_memory
from gradpath.analysis.torch.tensors.writes import Applied, write
from gradpath.semantics.arguments import ARITHMETIC, INTEGER_TYPE, short_name
from gradpath.semantics.canonical import canonical_operator
from gradpath.semantics.cuts import cut_made_by
from gradpath.semantics.operators import Alias, Operator, Result
from gradpath_rules.flow.nodes import Cut, Edge, Flow, Node
from gradpath_rules.span import Span

_CUTTING, _FLAT = (Result.CUT, Result.PYTHON), (Result.ZERO, Result.NO_DERIVATIVE)
# Looking up a member of an enum is slow, and these are read for every operation.
_DIFFERENTIABLE, _FRESH, _PYTHON = Result.DIFFERENTIABLE, Result.FRESH, Result.PYTHON
_METADATA, _OTHER, _NEVER, _TENSOR = Result.METADATA, Result.OTHER, Alias.NEVER, Kind.TENSOR


def apply(m: Machine, operator: Operator, call: Call, kind: Kind = Kind.TENSOR) -> Value:
    """A method's receiver is the first argument."""
    result = _result_for(operator, call)
    if result is _METADATA:
        return m.values.plain()
    if result is _OTHER:
        return unknown_call(m, None, call)
    name, span = short_name(operator.name), m.span(call.site)
    if name in ("max", "min") and len(call.args) == 2 and not _gives_tuple(name, call):
        operator = replace(operator, parameters=("input", "other"), outputs=())  # It compares two tensors.
    if name in ("stack", "cat") and call.args and type(choice := m.values.present(call.args[0])) is OneOf:
        # Each list keeps its own condition, as one does that is emptied only after some rounds.
        return m.branches.for_each(choice, lambda each: apply(m, operator, call.with_args(each, *call.args[1:]), kind))
    if call.args and type(listed := call.args[0]) is Seq and not listed.items.values and name in ("stack", "cat"):
        return m.values.unknown(span, name, (), kind)  # That would raise, so code out of sight has filled it.
    edges = [] if result is _FRESH else edges_of(m, operator, call)
    first = call.args[0] if call.args else None
    canonical = canonical_operator(operator.name)
    constants = constants_of(operator.parameters, call) + layout_of(name, call)
    if target := _written(operator, call):
        return write(m, target, name, edges, result, span, Applied(canonical, constants, operator.saves_result))
    node = _node_for(m, span, name, result, edges)
    node.operator, node.constants = canonical, constants
    if result is _DIFFERENTIABLE:
        node.arithmetic = ARITHMETIC.get(canonical)
    node.saves_result = operator.saves_result and not operator.outputs
    if call.is_discarded and operator.pure and result not in (Result.FRESH, Result.PYTHON):
        note_discard(m, operator.name, call, kind)
    if result is _PYTHON:
        return Symbol(node, Kind.ARRAY if name == "numpy" else Kind.PLAIN)
    if operator.returns_sequence or call.keywords.get("as_tuple") or (name == "where" and len(call.values) == 1):
        return _pieces(m, node, operator, call)
    if operator.outputs and (operator.always_tuple or _gives_tuple(name, call)):
        return _members(m, node, operator, edges)
    symbol = Symbol(node, kind)
    node.is_tensor = kind is _TENSOR
    if operator.alias is _NEVER:
        m.values.note_if_inference(node)
    if name == "detach" and type(first) is Symbol and first.read_as_grad:
        symbol.data_of = first  # A write to it changes the gradient.
    if name == "detach" and type(first) is Symbol and first.kind is Kind.TENSOR:
        node.base = m.values.node_of(first)  # It shares the version counter.
    elif operator.alias is not _NEVER and result is _DIFFERENTIABLE and type(first) is Symbol:
        share_memory(m, symbol, first, operator, call)
    return symbol


def _result_for(operator: Operator, call: Call) -> Result:
    """The table describes the usual call. These arguments make another."""
    if operator.result is not _DIFFERENTIABLE:
        return operator.result
    if operator.name in ("Tensor.to", "Tensor.type") and any(map(is_integer_type, call.values)):
        return Result.CUT
    if operator.name == "Tensor.type" and len(call.values) == 1:
        return Result.METADATA
    if call.keywords and text_of(call.keywords.get("rounding_mode")):
        return Result.ZERO
    return operator.result


def is_integer_type(value: Value | None) -> bool:
    name = value.name if type(value) is External else text_of(value)
    return bool(name and INTEGER_TYPE.search(name))


def _written(operator: Operator, call: Call) -> Value | None:
    if operator.mutates:
        return call.argument(0, "input")
    if "inplace" in operator.parameters:
        flag = call.argument(operator.parameters.index("inplace"), "inplace")
        return call.argument(0, "input") if is_constant(flag, True) else None
    target = call.keywords.get("out")
    return target if type(target) is Symbol else None


def _node_for(m: Machine, span: Span, name: str, result: Result, edges: list[Edge]) -> Node:
    if result in _CUTTING:
        cut = Cut.TO_PYTHON if result is Result.PYTHON else cut_made_by(name)
        return cut_off(m, span, name, cut, [edge.source for edge in edges])
    if result in _FLAT:
        node = m.builder.computed(span, name, [edge._replace(flow=Flow.ZERO, saved=False) for edge in edges])
        if node.cut is None and node.requires_grad:
            node.cut = Cut.NON_DIFFERENTIABLE
        return node
    node = m.builder.computed(span, name, edges)
    node.saves_inputs = any(edge.saved for edge in edges)
    return node


def cut_off(m: Machine, span: Span, name: str, cut: Cut, sources: list[Node]) -> Node:
    """Logic on masks cuts nothing that was not cut already, so it is not a cause."""
    if cut is Cut.NON_DIFFERENTIABLE and not any(source.requires_grad for source in sources):
        return m.builder.computed(span, name, [Edge(source) for source in sources])
    return m.builder.cut(span, name, cut, sources)


def _gives_tuple(name: str, call: Call) -> bool:
    if name not in ("max", "min", "median", "nanmedian"):
        return any(not is_constant(value, False) for key, value in call.keywords.items() if key.startswith("return_"))
    second = call.argument(1, "dim") or call.keywords.get("axis")
    is_plain = type(second) is Const or (type(second) is Symbol and second.kind is Kind.PLAIN)
    return is_plain or "dim" in call.keywords


def _members(m: Machine, whole: Node, operator: Operator, edges: list[Edge]) -> Seq:
    members = m.values.sequence(
        "tuple",
        (
            m.values.tensor(whole if index == 0 else _node_for(m, whole.span, whole.operation, result, edges))
            for index, (_, result) in enumerate(operator.outputs)
        ),
    )
    members.names = tuple(name for name, _ in operator.outputs)
    return members


def _pieces(m: Machine, whole: Node, operator: Operator, call: Call) -> Seq:
    first, second = m.values.tensor(whole), m.values.copy_of(Symbol(whole, Kind.TENSOR))
    if operator.alias is not Alias.NEVER and call.args and type(source := call.args[0]) is Symbol:
        first.base = second.base = source.base or source
    return sequence_of(m, "tuple", Items((first, second), False, True))


def differentiable(m: Machine, name: str, call: Call, kind: Kind = Kind.TENSOR) -> Symbol:
    edges = [Edge(node) for value in call.values for node in m.values.nodes_in(value)]
    node = m.builder.computed(m.span(call.site), name, edges)
    node.is_tensor = kind is Kind.TENSOR
    return Symbol(node, kind)
