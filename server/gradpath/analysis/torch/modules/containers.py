"""`Sequential`, `ModuleList` and the other containers of `torch.nn`."""

from __future__ import annotations

from gradpath.analysis.python import containers
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.parameters import leaves_in, members
from gradpath.analysis.state.syntax import Syntax, last_name
from gradpath.analysis.state.value_builder import CONSTANT
from gradpath.analysis.state.values import (
    NONE,
    Call,
    Const,
    Items,
    Key,
    Kind,
    Mapping,
    Module,
    OneOf,
    Seq,
    Slice,
    Symbol,
    Value,
    alternatives,
    integer_of,
    text_of,
)
from gradpath.semantics.operators import LayerKind
from gradpath_rules.flow.events import Attach

_LISTS = frozenset({"Sequential", "ModuleList", "ParameterList"})
_DICTS = frozenset({"ModuleDict", "ParameterDict"})


def is_container(kind: LayerKind | None) -> bool:
    return kind is not None and (kind.name in _LISTS or kind.name in _DICTS)


def fill(m: Machine, module: Module, kind: LayerKind, call: Call) -> None:
    first = call.args[0] if call.args else next(iter(call.keywords.values()), NONE)
    if kind.name in _DICTS or type(first) is Mapping:
        container_method(m, module, "update", call.with_args(first))
        if kind.name == "Sequential" and type(first) is Mapping and containers.items_in(first).values:
            # A name that is spelt out may replace or delete one that was computed.
            m.heap.edit(module).is_sampled |= any(type(key) is str for key in first.fields)
    elif kind.name == "Sequential":
        add_members(m, module, Items(tuple(call.args), not call.is_open), call)
    else:
        given = containers.EMPTY if type(first) is Const else containers.elements(m, first, call.site)
        add_members(m, module, given, call)


def add_members(m: Machine, module: Module, items: Items, call: Call) -> None:
    count = len(containers.items_in(module).values)
    if module.kind and module.kind.name == "Sequential" and last_name(call.site) != "insert" and _named(module):
        _add_after_named(m, module, items, call)
        return
    for index, value in enumerate(items.values):
        for option in alternatives(value):
            if type(option) is Symbol and not option.is_parameter and option.kind is not Kind.TENSOR:
                m.heap.edit(option).kind = Kind.MODULE
        register_child(m, module, str(count + index), value, call.site)
    containers.extend(m, module, items, call.site)


def _add_after_named(m: Machine, module: Module, items: Items, call: Call) -> None:
    """Named members are listed last, so whatever follows one is named too, by its position."""
    for value in items.values:
        m.set(module, str(len(listed(m, module).values)), value, call.site)
    containers.extend(m, module, Items((), items.exact), call.site)
    m.heap.edit(module).is_sampled |= not items.exact


def listed(m: Machine, module: Module) -> Items:
    """A container's members, in order."""
    own = containers.items_in(module)
    named = _named(module)
    may_be_absent = any(type(each) is OneOf and len(each.options) == 1 for each in named)
    return Items((*own.values, *named), own.exact and Key.OPEN not in module.fields and not may_be_absent)


def _named(module: Module) -> list[Value]:
    return [value for key, value in module.fields.items() if type(key) is str and _is_member(value)]


def _is_member(value: Value) -> bool:
    return any(
        type(each) is Module or (type(each) is Symbol and each.node is not CONSTANT) for each in alternatives(value)
    )


def container_method(m: Machine, module: Module, name: str, call: Call) -> Value | None:
    """Returns None if containers have no such method."""
    first, site, is_dict = call.argument(0) or NONE, call.site, module.kind is not None and module.kind.name in _DICTS
    if name == "__getitem__":
        return _pick(m, module, first, call)
    if name == "__iter__" and not is_dict:
        m.values.picks.note_whole(module)
        return containers.sequence_of(m, "iterator", listed(m, module))
    if name in ("__iter__", "keys", "values", "items"):
        found = members(m, module)
        keys = [Const(member.name) if member.is_exact else m.values.plain() for member in found]
        rows = [(key, member.value) for key, member in zip(keys, found, strict=True)]
        views = (m.values.sequence("tuple", row) if name == "items" else row[name == "values"] for row in rows)
        return m.values.sequence("view", views, listed(m, module).exact)
    if name in ("append", "insert"):
        add_members(m, module, Items(tuple(call.args[-1:]), name == "append"), call)
    elif name in ("extend", "__iadd__"):
        add_members(m, module, containers.elements(m, first, site), call)
    elif name == "__setitem__":
        _replace(m, module, first, call.args[1], call)
    elif name == "update":
        entries = m.values.mapping()
        if first is not NONE:
            containers.update(m, entries, first, site)
        for key, value in containers.pairs(entries):
            _replace(m, module, key, value, call, is_new=True)
        if Key.OPEN in entries.fields:
            add_members(m, module, Items((entries.fields[Key.OPEN],), False), call)
    else:
        return None
    return module


def _pick(m: Machine, module: Module, key: Value, call: Call) -> Value:
    if (name := text_of(key)) and name in module.fields:
        return m.values.present(module.fields[name])
    picked = containers.pick(m, listed(m, module), "list", key, call.site)
    if type(key) is Slice and type(picked) is Seq:
        part = Module(m.builder.tick(), m.conditions.guard, None, module.layer, module.kind)
        part.fields[Key.ITEMS], part.is_registered, part.is_slice = picked.items, True, True
        return part
    return picked


def _replace(m: Machine, module: Module, key: Value, value: Value, call: Call, is_new: bool = False) -> None:
    if name := text_of(key) or _name_at(module, key):
        m.set(module, name, value, call.site)
        return
    if type(key) is not Const and (is_new or (module.kind and module.kind.name in _DICTS)):
        add_members(m, module, Items((value,), False), call)  # A name that is not known is most likely a new one.
        return
    holder = containers.sequence_of(m, "list", containers.items_in(module))
    containers.set_item(m, holder, key, value, call.site)
    register_child(m, module, str(getattr(key, "value", len(holder.items.values) - 1)), value, call.site)
    m.heap.write(module, Key.ITEMS, holder.items)


def _name_at(module: Module, key: Value) -> str | None:
    """The name of the member at this position, if all have names."""
    names = [name for name, value in module.fields.items() if type(name) is str and _is_member(value)]
    position = None if containers.items_in(module).values else integer_of(key)
    return names[position] if position is not None and -len(names) <= position < len(names) else None


def register_child(m: Machine, owner: Module, name: str, value: Value, site: Syntax) -> None:
    for child in alternatives(value):
        if type(child) is Module:
            if not child.is_registered and child.layer is not owner.layer.root:
                m.heap.edit(child.layer).parent, child.layer.name = owner.layer, name
        elif type(child) is Symbol and child.is_parameter:
            if not child.is_registered:
                m.heap.edit(child.node).layer, child.node.name = owner.layer, name
        elif type(child) is Symbol and child.kind is Kind.MODULE:
            if child.weights and (own := child.weights.node.layer) and own.is_outside:
                if not child.is_registered:
                    m.heap.edit(own).parent, own.name = owner.layer, name
            elif child.weights and not child.is_registered:
                m.heap.edit(child.weights.node).layer, child.weights.node.name = owner.layer, name
        else:
            continue
        m.heap.edit(child).is_registered = True
        optimizers = m.builder.graph.optimizers
        is_late = owner.built_at and optimizers and child.born > min(owner.born, optimizers[0].time)
        if is_late and (leaves := leaves_in(m, child)):
            m.builder.emit(Attach, m.span(site), tuple(leaves), owner.layer)
