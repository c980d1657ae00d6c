"""The methods of lists, sets, dicts and strings."""

from __future__ import annotations

import ast

from gradpath.analysis.python import containers
from gradpath.analysis.python.containers import elements, extend, is_closed, look_up, pairs, sequence_of
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.syntax import Syntax
from gradpath.analysis.state.values import NONE, Call, Const, Items, Key, Mapping, Native, OneOf, Seq, Value, integer_of
from gradpath.semantics.names import words

_STRING_METHODS = words(
    "startswith endswith lower upper strip lstrip rstrip replace removeprefix removesuffix find format title"
)
_DICT_METHODS = words("keys values items get pop setdefault update copy clear")


def sequence_method(m: Machine, sequence: Seq, name: str, call: Call) -> Value:
    items, site = sequence.items, call.site
    if name in sequence.names:
        return m.call(m.get(sequence, name, site), call)
    if name == "backward":
        m.builder.give_up_completeness()  # The author takes it for a loss, so the graph lacks the call that was meant.
    m.heap.edit(sequence).is_bounded |= name in ("pop", "popleft", "remove")
    if items.exact and (changed := _rearranged(items, name, call)):
        m.heap.write(sequence, Key.ITEMS, changed, m.span(site))
    elif name in ("append", "add", "appendleft", "insert") and call.args:
        extend(m, sequence, Items((call.args[-1],), name == "append"), site)
        if name != "append":  # Those that were first may no longer be.
            m.heap.write(sequence, Key.ITEMS, Items(sequence.items.values, False), m.span(site))
    elif name in ("extend", "update") and call.args:
        extend(m, sequence, elements(m, call.args[0], site), site)
    elif name in ("pop", "popleft"):
        return _pop(m, sequence, integer_of(call.args[0]) if call.args else 0 if name == "popleft" else -1, site)
    elif name == "clear":
        m.heap.write(sequence, Key.ITEMS, containers.EMPTY)
    elif name in ("sort", "reverse", "remove", "discard"):
        m.heap.write(sequence, Key.ITEMS, Items(items.values, False))
    elif name in ("copy", "__iter__"):
        return sequence_of(m, sequence.type, items)
    elif name in ("index", "count"):
        return m.values.plain()
    else:
        return m.values.unknown(m.span(site), name, [sequence, *call.values])
    return NONE


def _rearranged(items: Items, method: str, call: Call) -> Items | None:
    """The list after an `insert` or a `remove` whose place is known."""
    values = list(items.values)
    if method == "insert" and len(call.args) == 2 and (position := integer_of(call.args[0])) is not None:
        values.insert(position, call.args[1])
    elif method == "remove" and call.args and call.args[0] in values:
        values.remove(call.args[0])
    else:
        return None
    return Items(tuple(values), True)


def _pop(m: Machine, sequence: Seq, position: int | None, site: Syntax) -> Value:
    values = list(sequence.items.values)
    if sequence.items.exact and position is not None and -len(values) <= position < len(values):
        popped = values.pop(position)
        m.heap.write(sequence, Key.ITEMS, Items(tuple(values), True))
        return popped
    m.values.picks.note(sequence.items)
    m.heap.write(sequence, Key.ITEMS, Items(tuple(values), False))
    return containers.any_element(m, sequence.items, site)


def sequence_attribute(m: Machine, sequence: Seq, name: str, site: Syntax) -> Value:
    if name in sequence.names:
        return containers.get_item(m, sequence, Const(sequence.names.index(name)), site)
    if hasattr(list, name) or hasattr(set, name):
        return Native(lambda call: sequence_method(m, sequence, name, call))
    return m.values.unknown(m.span(site), name, [sequence])


def mapping_method(m: Machine, mapping: Mapping, name: str, call: Call) -> Value:
    site = call.site
    if name in ("keys", "values", "items", "__iter__"):
        entries = [(key, m.values.present(value)) for key, value in pairs(mapping)]
        if Key.OPEN in mapping.fields:
            entries.append((m.values.plain(), m.get(mapping.fields[Key.OPEN], "item", site)))
        views = (m.values.sequence("tuple", pair) if name == "items" else pair[name == "values"] for pair in entries)
        return m.values.sequence("view", views, is_closed(mapping))
    if name in ("get", "pop", "setdefault") and call.args:
        return _fetch(m, mapping, name, call)
    if name == "update":
        fill(m, mapping, call)
        return NONE
    if name == "copy":
        return fill(m, m.values.mapping(), Call(site, [mapping], {}))
    if name == "clear":
        for key in [key for key in mapping.fields if type(key) is not Key]:
            m.heap.write(mapping, key, OneOf(((frozenset(), m.values.untracked()),)))
        m.heap.write(mapping, Key.ITEMS, Items((), False))
        return NONE
    if name in mapping.fields:
        return m.call(mapping.fields[name], call)
    return (
        m.values.untracked() if mapping.is_settings else m.values.unknown(m.span(site), name, [mapping, *call.values])
    )


def _fetch(m: Machine, mapping: Mapping, name: str, call: Call) -> Value:
    key, default = call.args[0], call.argument(1, "default") or NONE
    found = look_up(m, mapping, key, call.site)
    is_certain = type(key) is Const and key.value in mapping.fields and type(found) is not OneOf
    if name == "setdefault" and not is_certain:
        containers.put(m, mapping, key, default, call.site)
    if found is None:
        return default
    if name == "pop" and type(key) is Const:
        m.heap.write(mapping, key.value, OneOf(((frozenset(), m.values.untracked()),)))
    return found if is_certain else m.branches.any_of([found, default])


def fill(m: Machine, mapping: Mapping, call: Call) -> Mapping:
    """Adds the call's entries to the mapping, as `dict(...)` and `update(...)` do."""
    for source in call.args[:1]:
        containers.update(m, mapping, source, call.site)
    for key, value in call.keywords.items():
        m.heap.write(mapping, key, value, m.span(call.site))
    if call.is_open:
        m.heap.write(mapping, Key.OPEN, m.values.untracked())
    return mapping


def mapping_attribute(m: Machine, mapping: Mapping, name: str, site: Syntax) -> Value:
    if name == "__dict__":
        return mapping
    if name in _DICT_METHODS and name not in mapping.fields:
        return Native(lambda call: mapping_method(m, mapping, name, call))
    return containers.get_item(m, mapping, Const(name), site)


def constant_method(m: Machine, constant: Const, name: str, call: Call) -> Value:
    if constant.value is None:
        return m.call_method(_in_place_of_none(m, name, call.site), name, call)
    arguments = [_as_python(argument) for argument in call.args]
    if isinstance(constant.value, str) and not call.keywords and None not in arguments:
        try:
            if name in _STRING_METHODS and ":" not in constant.value:
                return Const(getattr(constant.value, name)(*arguments))
            if name in ("split", "rsplit", "partition", "rpartition"):
                return m.values.sequence("list", map(Const, getattr(constant.value, name)(*arguments)))
        except (TypeError, ValueError, LookupError, AttributeError):
            pass
    return m.values.plain()


def _in_place_of_none(m: Machine, method: str, site: Syntax) -> Value:
    """Code that was not followed has most likely put an object there, which is the same for each of its methods."""
    if not (isinstance(site, ast.Call) and isinstance(site.func, ast.Attribute)):
        return m.values.unknown(m.span(site), method)
    key = "in place of None", m.stack.frame.receiver or m.stack.path, ast.unparse(site.func.value)
    found: Value = m.files.lazy.get(key) or m.files.lazy.setdefault(key, m.values.unknown(m.span(site), method))
    return found


def _as_python(value: Value) -> object:
    if type(value) is Seq and value.items.exact and all(type(member) is Const for member in value.items.values):
        return tuple(_as_python(member) for member in value.items.values)
    return value.value if type(value) is Const else None
