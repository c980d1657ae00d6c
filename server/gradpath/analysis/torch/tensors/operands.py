"""The edges from an operator's arguments to its result, and which of them backward saves."""

from __future__ import annotations

from collections.abc import Iterable

from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.values import (
    Call,
    Const,
    Kind,
    Seq,
    Slice,
    Symbol,
    Value,
)
from gradpath.semantics.arguments import INDICES, NEVER_TENSORS, SAVING_LABELS, name_of, position_of, short_name
from gradpath.semantics.operators import Operator
from gradpath_rules.flow.moment import ALWAYS
from gradpath_rules.flow.nodes import Edge, Fact, Flow

_CHOOSING = frozenset({"where", "masked_fill"})
_RESHAPING = ("view", "reshape")
_FACTORIES = ("randn", "rand", "zeros", "ones", "empty", "randint")
_SIZED = frozenset({*_RESHAPING, *_FACTORIES})
_GRADIENT = Flow.GRADIENT  # Looking up a member of an enum is slow.


def edges_of(m: Machine, operator: Operator, call: Call) -> list[Edge]:
    parameters, edges = operator.parameters, []
    for slot, value in _slots(call):
        if type(value) is Const:
            continue
        if type(slot) is str:
            parameter, position = slot, position_of(slot, parameters)
        else:
            parameter, position = parameters[min(int(slot), len(parameters) - 1)] if parameters else "", slot
        flow = _GRADIENT
        if parameter in operator.inert:
            if parameter not in INDICES:
                continue
            flow = Flow.SHAPE
        elif parameter in NEVER_TENSORS:
            continue
        elif type(value) is Symbol and parameter in ("input", "target") and value.kind is Kind.UNKNOWN:
            m.heap.edit(value).is_used_as_tensor = True
        for node in m.values.nodes_in(value):
            edges.append(Edge(node, flow, ALWAYS, parameter == "target", False, position))
    if edges and short_name(operator.name) in _CHOOSING and not any(edge.source.requires_grad for edge in edges):
        # A choice between constants is its condition in other numbers, as `condition.float()` is.
        edges = [edge._replace(flow=Flow.GRADIENT) for edge in edges]
    may_save = operator.saves_inputs or operator.saves_others or "target" in parameters
    return _with_saved(operator, edges) if may_save else edges


def _slots(call: Call) -> Iterable[tuple[int | str, Value]]:
    return [*enumerate(call.args), *call.keywords.items()] if call.keywords else enumerate(call.args)


def constants_of(parameters: tuple[str, ...], call: Call) -> tuple[tuple[int | str, object], ...]:
    constants: list[tuple[int | str, object]] = []
    for slot, value in _slots(call):
        literal = value.literal if type(value) is Symbol else value
        if type(literal) is Const:
            constants.append((name_of(slot, parameters), literal.value))
    return tuple(constants)


def layout_of(name: str, call: Call) -> tuple[tuple[int | str, object], ...]:
    """The constants that say what shape the result has: its `size`, or an `index`, with None for what is unknown."""
    if (name, len(call.args)) in (("getitem", 2), ("setitem", 3)):
        key = call.args[1]
        keys = key.items.values if type(key) is Seq and key.type == "tuple" and key.items.exact else [key]
        return (("index", tuple(map(_index_of, keys))),)
    if name not in _SIZED or call.is_open or not (given := call.args[name in _RESHAPING :]):
        return ()
    if type(listed := given[-1] if name == "randint" else given[0]) is Seq and listed.items.exact:
        given = list(listed.items.values)
    elif name == "randint" or (len(given) == 1 and type(given[0]) is not Const):
        return ()
    return (("size", tuple(each.value if type(each) is Const and each.value != -1 else None for each in given)),)


def _index_of(key: Value) -> object:
    if type(key) is Slice:
        return key.bounds or slice(None, None, 1)
    if type(key) is Const:
        return "new" if key.value is None else key.value
    return None


def _with_saved(operator: Operator, edges: list[Edge]) -> list[Edge]:
    """Where no operand is sure to have a graph, these are the edges that are saved if all that may have one do."""
    surest = Fact.MUST if Fact.MUST in [edge.source.requires_grad for edge in edges] else Fact.MAY
    needs = [edge.source.requires_grad is surest and edge.flow is _GRADIENT for edge in edges[:2]]
    for index, edge in enumerate(edges[:2]):
        for_itself = index == 0 and operator.saves_inputs and needs[0]
        for_the_other = (
            (operator.saves_others or (edge.is_target and operator.name.endswith(SAVING_LABELS)))
            and len(needs) == 2
            and needs[1 - index]
        )
        if edge.flow is _GRADIENT and (for_itself or for_the_other):
            edges[index] = edge.saving(True)
    return edges
