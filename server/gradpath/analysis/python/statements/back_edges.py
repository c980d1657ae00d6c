"""What one round of a loop hands to the next."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile
from typing import Literal

from gradpath.analysis.state.conditions import IS_TENSOR
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.value_builder import contents
from gradpath.analysis.state.values import (
    Const,
    Instance,
    Items,
    Key,
    Kind,
    Mapping,
    Module,
    OneOf,
    Seq,
    Symbol,
    Value,
    alternatives,
    is_tensor,
    shared_lead,
)
from gradpath_rules.flow.events import Carry, Step, Write
from gradpath_rules.flow.nodes import Cut, Node, Origin

_SHORT_ROUND = 16


def may_differ(m: Machine, mark: int, began: int, first_node: int, first_event: int) -> bool:
    """Returns whether another round could show anything new. Most loops only build layers, or apply them."""
    if any(_is_always_tensor(value) and _predates(value, began) for value, _ in m.heap.changes(mark).values()):
        return True  # Tensors from before the loop change places.
    if any(isinstance(event, (Write, Step)) for event in m.builder.graph.events[first_event:]):
        return True
    made = m.builder.graph.nodes[first_node:]
    if any(node.cut and node.cut is not Cut.FROZEN for node in made):
        return True
    is_cheap = m.stack.unbounded_loops == 1 or len(made) <= _SHORT_ROUND
    return is_cheap and any(node.is_tensor and node.requires_grad and node.edges for node in made)


def widen(m: Machine, mark: int, began: int, is_repeat: bool = False) -> None:
    """Forget the numbers, lengths and facts that depend on how often the loop has run."""
    earlier = m.heap.earlier_values(mark)
    for (store, key), (value, site) in m.heap.changes(mark).items():
        if store.born > began:
            continue
        old = earlier[store, key]
        if type(value) is Items:
            if value.exact and (type(old) is not Items or len(old.values) != len(value.values)):
                m.heap.write(store, key, Items(value.values, False, lead=shared_lead([old, value])), site)
        elif is_repeat and old and key is not Key.VERSION and _is_always_tensor(old) and _is_always_tensor(value):
            if m.values.node_of(old).requires_grad is not m.values.node_of(value).requires_grad or _predates(
                value, began
            ):
                m.heap.write(store, key, m.branches.any_of([old, value]), site)
        elif old is not None and all(map(_is_number, alternatives(value))):
            if not (type(old) is Const and type(value) is Const and old.value == value.value):
                m.heap.write(store, key, m.values.plain(), site)
        elif old is None and type(store) is Mapping and Key.ITEMS not in store.fields:
            m.heap.write(store, Key.ITEMS, Items((), False))


def _is_always_tensor(value: Value) -> bool:
    return all(map(is_tensor, alternatives(value)))


def _predates(value: Value, time: int) -> bool:
    return all(type(option) is Symbol and option.born <= time for option in alternatives(value))


def _is_number(value: Value) -> bool:
    return type(value) is Const and type(value.value) in (int, float)


def note_carried(m: Machine, mark: int, began: int) -> None:
    earlier = m.heap.earlier_values(mark)
    for (store, key), (value, site) in m.heap.changes(mark).items():
        if store.born > began or site is None or (type(store) is Seq and store.is_bounded):
            continue
        if type(value) is Items:
            old = earlier[store, key]
            if type(old) is Items and old.values and old.values[0] not in value.values:
                continue  # It was emptied first.
            held = [each for each in value.values if type(old) is not Items or each not in old.values]
        else:
            held = [each for each in alternatives(value) if type(each) in (Symbol, OneOf) or _is_tuple(each)]
        nodes = tuple(node for each in held for node in m.values.nodes_in(each) if node.requires_grad)
        if nodes and (others := _known_to_be_no_tensors(m, held)):
            nodes = tuple(node for node in nodes if node not in others)
        if nodes:
            if type(value) is Symbol and type(store) is Module:
                _confirm_tensor(m, value)
            name, packing = key if type(key) is str else None, next(filter(None, map(_packing, held)), None)
            if type(value) is Items:
                nodes += tuple(node for each in held for node in _nodes_of_parts(m, each) if node.requires_grad)
            m.builder.emit(Carry, site, nodes, type(value) is Items, any(map(_is_tuple, held)), name, packing)


def _known_to_be_no_tensors(m: Machine, held: list[Value]) -> set[Node]:
    """What `v.detach() if torch.is_tensor(v) else v` lets through as it is."""
    choices = (inner for each in held for inner in contents(each) if type(inner) is OneOf)
    options = ((guard, option) for choice in choices for guard, option in choice.options if type(option) is Symbol)
    return {m.values.node_of(option) for guard, option in options if -option.memo.get(IS_TENSOR, 0) in guard}


def _confirm_tensor(m: Machine, kept: Symbol) -> None:
    """What an unknown call gave and an operator then took is a tensor, so that a cache of it is not None next time."""
    if kept.kind is Kind.LIKELY_TENSOR and kept.node.origin is Origin.UNKNOWN:
        later = takewhile(lambda node: node.time > kept.born, reversed(m.builder.graph.nodes))
        users = (node for node in later if node.operator and node.moment.guard <= kept.guard)
        if any(edge.source is kept.node for user in users for edge in user.edges[:1]):
            m.heap.edit(kept).kind = Kind.TENSOR


def _parts(whole: Value) -> dict[object, Symbol]:
    """The items and attributes that were read from an unknown object, and have not been replaced since."""
    if type(whole) is not Symbol or whole.kind is Kind.TENSOR or Key.VERSION in whole.fields:
        return {}
    read = {key[1]: part for key, part in whole.memo.items() if type(key) is tuple and key[0] is whole.node}
    return {key: part for key, part in read.items() if key not in whole.fields and ("item", key) not in whole.fields}


def _nodes_of_parts(m: Machine, whole: Value) -> Iterator[Node]:
    for part in _parts(whole).values():
        yield m.values.node_of(part)
        yield from _nodes_of_parts(m, part)


def _packing(value: Value) -> Literal["dict", "object"] | None:
    if type(value) is Mapping:
        return "dict"
    # Nothing says whether an unknown object with parts is a dict, a tuple or a class of outputs.
    has_parts = any(part.is_tensor or type(key) is str for key, part in _parts(value).items())
    return (
        "object" if has_parts or isinstance(value, Instance) or (type(value) is Seq and not _is_tuple(value)) else None
    )


def _is_tuple(value: Value) -> bool:
    return type(value) is Seq and value.type == "tuple"
