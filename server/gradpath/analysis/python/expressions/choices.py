"""Calling, reading and setting on a value that is one of several."""

from __future__ import annotations

from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.syntax import Syntax
from gradpath.analysis.state.values import (
    Call,
    OneOf,
    Value,
    alternatives,
    is_constant,
)


def _without_none(choice: OneOf) -> OneOf:
    """Using None would raise, so that path goes no further."""
    kept = tuple(each for each in choice.options if not is_constant(each[1], None))
    return OneOf(kept) if 0 < len(kept) < len(choice.options) else choice


def call_each(m: Machine, callee: OneOf, call: Call) -> Value:
    return m.branches.for_each(_without_none(callee), lambda option: m.call(option, call))


def method(m: Machine, receiver: OneOf, name: str, call: Call) -> Value:
    changes_it = name.endswith("_") or name == "retain_grad" or (call.is_discarded and name != "backward")
    symbol = m.values.as_symbol(receiver)
    if symbol and symbol.is_tensor and not changes_it:
        return m.call_method(symbol, name, call)
    return m.branches.for_each(_without_none(receiver), lambda option: m.call_method(option, name, call))


def attribute(m: Machine, owner: OneOf, name: str, site: Syntax) -> Value:
    symbol = m.values.as_symbol(owner)
    if symbol and symbol.is_tensor and not any(name in getattr(each, "fields", ()) for each in alternatives(owner)):
        return m.get(symbol, name, site)
    return m.branches.for_each(_without_none(owner), lambda option: m.get(option, name, site))


def set_attribute(m: Machine, owner: OneOf, name: str, value: Value, site: Syntax) -> None:
    m.branches.for_each(_without_none(owner), lambda option: m.set(option, name, value, site))
