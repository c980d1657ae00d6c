"""The built-in functions that make or consume iterables."""

from __future__ import annotations

from functools import partial, reduce
from itertools import cycle, islice

from gradpath.analysis.python.containers import EMPTY, any_element, elements, iterator_over, joined, sequence_of
from gradpath.analysis.python.expressions.operators import binary, conjunction
from gradpath.analysis.python.expressions.truth import truth_of
from gradpath.analysis.state.branches import MOST_OPTIONS
from gradpath.analysis.state.conditions import negate
from gradpath.analysis.state.machine import FunctionModel, Machine
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.state.syntax import last_name
from gradpath.analysis.state.values import (
    Call,
    Const,
    Items,
    Seq,
    Symbol,
    Value,
    integer_of,
)

FUNCTIONS = Registry[FunctionModel]()

_LONGEST_UNROLLED_RANGE = 2


def _items(m: Machine, call: Call, position: int = 0) -> Items:
    return elements(m, call.args[position], call.site) if position < len(call.args) else EMPTY


@FUNCTIONS.on("builtins.range", "tqdm.trange", "tqdm.auto.trange")
def _range(m: Machine, call: Call) -> Value:
    if len(call.args) == 1 and (length := m.files.lazy.get(("length", call.site))):
        return m.values.sequence("range", map(Const, range(length)))
    bounds = [bound for argument in call.args if (bound := integer_of(argument)) is not None]
    if 0 < len(bounds) == len(call.args) <= 3 and bounds[2:] != [0]:
        is_over_a_list = any(last_name(each) == "len" for each in getattr(call.site, "args", ()))
        longest = MOST_OPTIONS if is_over_a_list else _LONGEST_UNROLLED_RANGE  # Its items are known one by one.
        numbers = list(islice(range(*bounds), longest + 1))
        if len(numbers) <= longest:
            return m.values.sequence("range", map(Const, numbers))
    return m.values.several("range", m.values.plain)


@FUNCTIONS.on("itertools.count")
def _count(m: Machine, call: Call) -> Value:
    return m.values.several("iterator", m.values.plain)


@FUNCTIONS.on("builtins.len")
def _len(m: Machine, call: Call) -> Value:
    value = call.argument(0)
    if type(value) is Symbol:
        length: Value = m.heap.edit(value.memo).setdefault("len", m.values.plain())
        return length
    return Const(len(value.items.values)) if type(value) is Seq and value.items.exact else m.values.plain()


def _collect(type_name: str, keeps_order: bool, m: Machine, call: Call) -> Seq:
    items = _items(m, call)
    if not keeps_order and items.values:
        items = Items(items.values, False, items.alike)
    return sequence_of(m, type_name, items, m.span(call.site))


FUNCTIONS.add(partial(_collect, "list", True), "builtins.list")
FUNCTIONS.add(partial(_collect, "tuple", True), "builtins.tuple")
FUNCTIONS.add(partial(_collect, "set", False), "builtins.set", "builtins.frozenset")
FUNCTIONS.add(partial(_collect, "list", False), "builtins.sorted")
FUNCTIONS.add(partial(_collect, "iterator", False), "builtins.iter")


@FUNCTIONS.on("itertools.islice")
def _islice(m: Machine, call: Call) -> Value:
    part = _collect("iterator", False, m, call)
    m.values.picks.note(Items(part.items.values, False))
    return part


@FUNCTIONS.on("collections.deque")
def _deque(m: Machine, call: Call) -> Value:
    deque = m.values.sequence("deque", _items(m, call).values, False, m.span(call.site))
    deque.is_bounded = call.argument(1, "maxlen") is not None
    return deque


@FUNCTIONS.on("builtins.reversed")
def _reversed(m: Machine, call: Call) -> Value:
    items = _items(m, call)
    return sequence_of(m, "iterator", Items(items.values[::-1], items.exact, items.alike))


@FUNCTIONS.on("builtins.next")
def _next(m: Machine, call: Call) -> Value:
    source = call.argument(0)
    items = source.items if type(source) is Seq else _items(m, call)
    value = any_element(m, items, call.site)
    return m.values.copy_of(value) if items.alike and type(value) is Symbol else value


@FUNCTIONS.on("builtins.enumerate")
def _enumerate(m: Machine, call: Call) -> Value:
    items, start = _items(m, call), integer_of(call.argument(1, "start") or Const(0))
    values = items.values if items.exact or len(items.values) != 1 else items.values * 2
    numbered = (
        m.values.sequence(
            "tuple", (Const(start + index) if items.exact and start is not None else m.values.plain(), value)
        )
        for index, value in enumerate(values)
    )
    return sequence_of(m, "iterator", Items(tuple(numbered), items.exact, items.alike or values is not items.values))


@FUNCTIONS.on("builtins.zip", "itertools.zip_longest")
def _zip(m: Machine, call: Call) -> Value:
    columns = [elements(m, argument, call.site) for argument in call.args]
    if call.unplaced or not columns:
        return m.values.several("iterator", lambda: m.values.unknown(m.span(call.site), "zip", call.args))
    lengths = [len(column.values) for column in columns if column.exact]
    count = min(lengths) if lengths else max(len(column.values) for column in columns)
    cycles = [cycle(column.values or (m.values.unknown(m.span(call.site), "item"),)) for column in columns]
    rows = tuple(m.values.sequence("tuple", row) for row in islice(zip(*cycles, strict=True), count))
    return sequence_of(m, "iterator", Items(rows, len(lengths) == len(columns), all(each.alike for each in columns)))


@FUNCTIONS.on("itertools.chain")
def _chain(m: Machine, call: Call) -> Value:
    items = joined(m, (elements(m, argument, call.site) for argument in call.args))
    return iterator_over(m, Items(items.values, items.exact and not call.is_open), call.args, call.site)


@FUNCTIONS.on("itertools.chain.from_iterable")
def _chain_from(m: Machine, call: Call) -> Value:
    items = _items(m, call)
    return _chain(m, Call(call.site, list(items.values), {}, not items.exact))


@FUNCTIONS.on("builtins.map")
def _map(m: Machine, call: Call) -> Value:
    if not call.args:
        return m.values.untracked()
    rows = elements(m, _zip(m, call.with_args(*call.args[1:])), call.site)
    calls = (Call(call.site, list(elements(m, row, call.site).values), {}) for row in rows.values)
    return sequence_of(
        m, "iterator", Items(tuple(m.call(call.args[0], each) for each in calls), rows.exact, rows.alike)
    )


@FUNCTIONS.on("builtins.filter")
def _filter(m: Machine, call: Call) -> Value:
    items = _items(m, call, 1)
    if not call.args or type(call.args[0]) is Const:
        return m.values.sequence("iterator", items.values, False)
    truths = [truth_of(m, m.call(call.args[0], Call(call.site, [value], {}))) for value in items.values]
    kept = (value for value, truth in zip(items.values, truths, strict=True) if truth is not False)
    is_exact = items.exact and all(isinstance(truth, bool) for truth in truths)
    return iterator_over(m, Items(tuple(kept), is_exact), call.args, call.site)


@FUNCTIONS.on("builtins.sum")
def _sum(m: Machine, call: Call) -> Value:
    items = _items(m, call)
    start = call.argument(1, "start") or (Const(0) if items.exact else m.values.plain())
    values = items.values[:1] if items.alike else items.values
    return reduce(lambda total, value: binary(m, "add", total, value, call.site), values, start)


@FUNCTIONS.on("functools.reduce")
def _reduce(m: Machine, call: Call) -> Value:
    values = [*call.args[2:3], *_items(m, call, 1).values] or [m.values.untracked()]
    return reduce(lambda total, value: m.call(call.args[0], Call(call.site, [total, value], {})), values)


@FUNCTIONS.on("builtins.max", "builtins.min", "random.choice")
def _extreme(m: Machine, call: Call) -> Value:
    values = _items(m, call).values if len(call.args) == 1 else call.args
    return (
        m.branches.any_of([m.values.plain() if type(value) is Const else value for value in values])
        if values
        else m.values.plain()
    )


def _quantifier(is_any: bool, m: Machine, call: Call) -> Value:
    items = _items(m, call)
    truths = [negate(truth_of(m, value)) if is_any else truth_of(m, value) for value in items.values]
    truth = conjunction(m, truths if items.exact else [*truths, m.conditions.fresh()])
    return m.branches.boolean(negate(truth) if is_any else truth)


FUNCTIONS.add(partial(_quantifier, False), "builtins.all")
FUNCTIONS.add(partial(_quantifier, True), "builtins.any")
