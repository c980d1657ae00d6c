"""Reading from and writing to lists, tuples and dicts."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from gradpath.analysis.state.branches import MOST_OPTIONS, MOST_SAMPLES
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.syntax import Syntax
from gradpath.analysis.state.values import (
    TENSORS,
    Call,
    Class,
    Const,
    External,
    Function,
    Items,
    Key,
    Kind,
    Mapping,
    Native,
    OneOf,
    Seq,
    Slice,
    Store,
    Symbol,
    Value,
    alternatives,
    integer_of,
    text_of,
)
from gradpath.analysis.state.world import World
from gradpath_rules import guesses
from gradpath_rules.flow.local_events import ParametersWalked
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.walks import ancestors, is_recorded, leaf_of
from gradpath_rules.span import Span

_CODE = (Class, Function, Native, External)
LONGEST_EXACT = 256
PARAMETERS = "parameters"
"""The type of the iterator that `parameters()` gives."""
EMPTY = Items((), True)


def elements(m: Machine, value: Value, site: Syntax) -> Items:
    if type(value) is Seq:
        if value.type == PARAMETERS:
            _consume(m, value, site)
        return value.items
    if type(value) is Mapping:
        return Items(tuple(key for key, _ in pairs(value)), is_closed(value))
    if type(value) is OneOf:
        iterables = [option for _, option in value.options if type(option) is not Const]
        # Only one of several iterators is used up, and which is not known.
        is_certain = len(iterables) == 1
        options = [
            each.items if type(each) is Seq and not is_certain else elements(m, each, site) for each in iterables
        ]
        if len(options) == 1:
            return options[0]
        if options and all(items.exact and len(items.values) == len(options[0].values) for items in options):
            columns = zip(*(items.values for items in options), strict=True)
            return Items(tuple(m.branches.any_of(column) for column in columns), True)
        return m.branches.samples(dict.fromkeys(each for items in options for each in items.values))
    if (text := text_of(value)) is not None and len(text) <= MOST_OPTIONS:
        return Items(tuple(map(Const, text)), True)
    if type(value) is not Const:
        iterator = m.call_method(value, "__iter__", Call(site, [], {}))
        if type(iterator) is Seq:
            return iterator.items
    return m.values.several("iterator", lambda: m.values.unknown(m.span(site), "item", [value])).items


def _consume(m: Machine, iterator: Seq, site: Syntax) -> None:
    used = iterator.fields.get(Key.CONSUMED)
    earlier = used.value if type(used) is Const and iterator.site else None
    if iterator.site:
        m.builder.emit(ParametersWalked, m.span(site), iterator.site, earlier)
    if earlier is None:
        m.heap.write(iterator, Key.CONSUMED, Const(m.span(site)))


def any_element(m: Machine, items: Items, site: Syntax) -> Value:
    if not items.values:
        return m.values.unknown(m.span(site), "item")
    if m.world and len(items.values) > MOST_SAMPLES:
        # A loop over all of a model's parameters may index as long a list in each round.
        merged: Value = m.files.lazy.get(items) or m.files.lazy.setdefault(items, m.branches.any_of(items.values))
        return merged
    return items.values[0] if items.alike or len(items.values) == 1 else m.branches.any_of(items.values)


def joined(m: Machine, parts: Iterable[Items]) -> Items:
    parts = list(parts)
    values = tuple(value for part in parts for value in part.values)
    if len(values) <= LONGEST_EXACT:
        last = next((index for index, part in enumerate(parts) if not part.exact), len(parts))
        return Items(values, last == len(parts), lead=sum(part.lead for part in parts[: last + 1]))
    return m.branches.samples(values)


def sequence_of(m: Machine, type: str, items: Items, site: Span | None = None) -> Seq:
    return Seq(m.builder.tick(), m.conditions.guard, type, items, site)


def items_in(store: Store) -> Items:
    items = store.fields.get(Key.ITEMS)
    return items if type(items) is Items else EMPTY


def extend(m: Machine, store: Store, more: Items, site: Syntax) -> None:
    m.heap.write(store, Key.ITEMS, joined(m, (items_in(store), more)), m.span(site))


def pairs(mapping: Mapping) -> list[tuple[Value, Value]]:
    known: list[tuple[Value, Value]] = [(Const(k), v) for k, v in mapping.fields.items() if type(k) is not Key]
    others = (pair.items.values for pair in items_in(mapping).values if type(pair) is Seq)
    return known + [(pair[0], pair[1]) for pair in others]


def is_closed(mapping: Mapping) -> bool:
    return all(
        type(key) is not Key and not (type(value) is OneOf and len(value.options) == 1)
        for key, value in mapping.fields.items()
    )


def get_item(m: Machine, owner: Value, index: Value, site: Syntax) -> Value:
    if type(owner) is Seq:
        index = Const(owner.names.index(text)) if (text := text_of(index)) and text in owner.names else index
        return m.values.present(pick(m, owner.items, owner.type, index, site))
    if type(owner) is Mapping:
        return m.values.present(look_up(m, owner, index, site) or _missing(m, owner, index, site))
    if type(owner) is Const:
        return _substring(m, owner, index)
    if type(owner) is OneOf:
        if symbol := m.values.as_symbol(owner):
            return get_item(m, symbol, index, site)
        return m.branches.for_each(owner, lambda option: get_item(m, option, index, site))
    return m.call_method(owner, "__getitem__", Call(site, [index], {}))


def pick(m: Machine, items: Items, type_name: str, index: Value, site: Syntax) -> Value:
    if type(index) is Slice:
        if items.exact and index.bounds:
            return sequence_of(m, type_name, Items(items.values[index.bounds], True))
        if index.bounds != slice(None):
            m.values.picks.note(items)
        return sequence_of(m, type_name, Items(items.values, False, items.alike))
    position = integer_of(index)
    if position is not None and (0 <= position < items.lead or (items.exact and -items.lead <= position < 0)):
        return items.values[position]
    m.values.picks.note(items)
    if position is not None and position > 0:
        return any_element(m, items.rest, site)
    item = any_element(m, items, site)
    return m.values.unknown(m.span(site), "item", (), Kind.TENSOR) if _is_another(m, items, item, site) else item


def _is_another(m: Machine, items: Items, item: Value, site: Syntax) -> bool:
    """After a backward call, a loop's counter most likely means the next result, if each has a graph of its own."""
    if not (m.stack.rounds and isinstance(site, ast.Subscript) and isinstance(site.slice, ast.Name)):
        return False
    results = [each.node for each in alternatives(item) if type(each) is Symbol and each.is_tensor and each.node.edges]
    if len(results) < len(alternatives(item)):
        return False
    calls_at_first = m.files.lazy.setdefault((site, items, m.stack.rounds[-1].run), m.builder.backward_calls)
    outer_loops = len(m.stack.rounds) - 1
    return calls_at_first < m.builder.backward_calls and all(_has_own_graph(each, outer_loops) for each in results)


def _has_own_graph(result: Node, outer_loops: int) -> bool:
    """Returns whether all of it was computed for this item alone: in one round of each loop that led to the list."""
    computed = [node for node in ancestors([result], is_recorded) if node.edges and not leaf_of(node)]
    rounds = {each for node in computed for each in node.moment.rounds[outer_loops : outer_loops + 1]}
    is_in_loops = all(len(node.moment.rounds) > outer_loops for node in computed)
    return is_in_loops and len(rounds) == len({each.run for each in rounds})


def _substring(m: Machine, text: Const, index: Value) -> Value:
    if isinstance(text.value, str) and type(index) is Slice and index.bounds:
        return Const(text.value[index.bounds])
    return m.values.untracked()


def look_up(m: Machine, mapping: Mapping, key: Value, site: Syntax) -> Value | None:
    """Returns None if the key is certainly absent."""
    if m.world and (member := _registered(m.world, mapping, key, site)):
        return member
    if type(key) is Const and key.value in mapping.fields:
        return mapping.fields[key.value]
    entries = [(own, value) for own, value in pairs(mapping) if type(key) is not Const or type(own) is not Const]
    candidates = [value for own, value in entries if own is key][-1:] or [value for _, value in entries]
    if Key.OPEN in mapping.fields:
        candidates.append(m.get(mapping.fields[Key.OPEN], str(getattr(key, "value", "item")), site))
    if type(key) is not Const and not mapping.is_settings:
        m.values.picks.note(Items(tuple(candidates), False))
    if len(candidates) > MOST_OPTIONS:
        return m.values.unknown(m.span(site), "item", candidates[-MOST_SAMPLES:])
    return m.branches.any_of(candidates) if candidates else None


def _registered(world: World, mapping: Mapping, key: Value, site: Syntax) -> Value | None:
    """A table of classes, or of many functions, gives each world one of them."""
    is_known = type(key) is Const and key.value in mapping.fields
    if mapping.is_settings or (type(key) is Const and not is_known):
        return None
    table = {name: value for name, value in mapping.fields.items() if type(name) is str and type(value) in _CODE}
    if table and all(type(each) is Class and guesses.PREPARES_DATA.search(each.node.name) for each in table.values()):
        return None if is_known else next(iter(table.values()))  # No dataset is followed, so any stands for all.
    if is_known:
        world.note_rivals(key, table)
    elif len(table) > MOST_OPTIONS or any(type(value) is Class for value in table.values()):
        return table[world.pick(f"entry at line {site.lineno} of {', '.join(list(table)[:3])}", list(table))]
    return None


def _missing(m: Machine, mapping: Mapping, key: Value, site: Syntax) -> Value:
    if mapping.factory is None:
        return m.values.unknown(m.span(site), "item")
    value = m.call(mapping.factory, Call(site, [], {}))
    put(m, mapping, key, value, site)
    return value


def put(m: Machine, mapping: Mapping, key: Value, value: Value, site: Syntax) -> None:
    if type(key) is Const:
        m.heap.write(mapping, key.value, value, m.span(site))
        return
    # The entry with this very key is replaced, as in a loop over the keys.
    others = (pair for pair in items_in(mapping).values if type(pair) is not Seq or pair.items.values[0] is not key)
    entries = joined(m, (Items((*others, m.values.sequence("tuple", (key, value))), False),))
    m.heap.write(mapping, Key.ITEMS, entries, m.span(site))


def update(m: Machine, mapping: Mapping, source: Value, site: Syntax) -> None:
    if type(source) is Mapping:
        for key, value in pairs(source):
            put(m, mapping, key, value, site)
        if Key.OPEN in source.fields:
            m.heap.write(mapping, Key.OPEN, source.fields[Key.OPEN])
    elif type(source) is Seq:
        for pair in elements(m, source, site).values:
            key, value = unpack(m, pair, 2, site)
            put(m, mapping, key, value, site)
        if not source.items.exact:
            m.heap.write(mapping, Key.ITEMS, Items(items_in(mapping).values, False))
    else:
        m.heap.write(
            mapping, Key.OPEN, source if type(source) is Symbol else m.values.unknown(m.span(site), "dict", [source])
        )


def set_item(m: Machine, owner: Value, index: Value, value: Value, site: Syntax) -> None:
    if type(owner) is Mapping:
        put(m, owner, index, value, site)
    elif type(owner) is Seq:
        values, position = list(owner.items.values), integer_of(index)
        if type(index) is Slice and index.bounds == slice(None):
            m.heap.write(owner, Key.ITEMS, elements(m, value, site), m.span(site))
            return
        if position is not None and not owner.items.exact:
            value = _in_own_slot(m, value, site)
        if position is not None and (owner.items.exact or position == 0) and -len(values) <= position < len(values):
            values[position] = value
            m.heap.write(owner, Key.ITEMS, Items(tuple(values), owner.items.exact), m.span(site))
        elif type(index) is not Slice and 0 < len(values) <= MOST_OPTIONS:
            either = tuple(m.branches.any_of([old, value]) for old in values)
            m.heap.write(owner, Key.ITEMS, Items(either, owner.items.exact), m.span(site))
        else:
            extend(m, owner, Items(elements(m, value, site).values if type(index) is Slice else (value,), False), site)
    elif type(owner) is OneOf:
        m.branches.for_each(owner, lambda option: set_item(m, option, index, value, site))
    elif type(owner) is not Const:
        m.call_method(owner, "__setitem__", Call(site, [index, value], {}, is_discarded=True))


def _in_own_slot(m: Machine, value: Value, site: Syntax) -> Value:
    """Every read of a list of unknown length sees all its samples, and most would not get this one, or its cut."""
    if type(value) is Symbol and (node := m.values.node_of(value)).edges and not node.requires_grad:
        return m.values.unknown(m.span(site), "item", [value], value.kind)
    return value


def unpack(m: Machine, value: Value, count: int, site: Syntax) -> list[Value]:
    if type(value) is OneOf:
        options = [(guard, option) for guard, option in value.options if type(option) is not Const]
        if any(type(option) is Seq and len(option.items.values) == count for _, option in options):
            # A function that returns one tensor or several has returned several to a caller that unpacks them.
            options = [(guard, each) for guard, each in options if not (type(each) is Symbol and each.kind in TENSORS)]
        rows = [(guard, unpack(m, option, count, site)) for guard, option in options]
        if rows:
            return [m.branches.choice([(guard, row[column]) for guard, row in rows]) for column in range(count)]
    if type(value) is Symbol:
        return [get_item(m, value, Const(position), site) for position in range(count)]
    items = elements(m, value, site)
    if items.exact and len(items.values) == count:
        return list(items.values)
    if items.alike and type(sample := items.values[0]) is Symbol:
        return [m.values.copy_of(sample) for _ in range(count)]
    known = [] if items.exact else list(items.values[: min(items.lead, count)])
    return known + [any_element(m, items.rest, site) for _ in range(count - len(known))]


def iterator_over(m: Machine, items: Items, sources: Iterable[Value], site: Syntax) -> Seq:
    """Returns an iterator. If it draws on `parameters()`, it runs out as that does."""
    is_spendable = any(type(source) is Seq and source.type == PARAMETERS for source in sources)
    return sequence_of(m, PARAMETERS if is_spendable else "iterator", items, m.span(site))
