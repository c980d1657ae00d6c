"""Attributes and methods of the user's classes and their instances."""

from __future__ import annotations

import ast
import re

from gradpath.analysis.python.calls.definitions import decorated, definition, evaluate_in, function_of
from gradpath.analysis.python.calls.escapes import unknown_call
from gradpath.analysis.python.calls.following import inherited_call
from gradpath.analysis.python.classes.ancestry import ancestry_of
from gradpath.analysis.python.classes.resolution import declared_attribute, is_unresolved
from gradpath.analysis.python.names.bindings import bindings_of
from gradpath.analysis.python.names.unknowns import unknown_input
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.syntax import Syntax, last_name
from gradpath.analysis.state.values import (
    Bound,
    Call,
    Class,
    Const,
    Function,
    Instance,
    Key,
    Scope,
    Value,
    integer_of,
    is_constant,
    text_of,
)
from gradpath.semantics.frameworks import role_of_method
from gradpath_rules import guesses

_DECORATED_TWINS = frozenset({"setter", "deleter", "overload"})


def member(m: Machine, cls: Class | None, name: str, after: Class | None = None) -> Value | None:
    """Returns what the class, or a base whose source is known, binds to this name."""
    classes = ancestry_of(m, cls).classes if cls else []
    if after:
        nodes = [each.node for each in classes]
        classes = classes[nodes.index(after.node) + 1 :] if after.node in nodes else ancestry_of(m, after).classes[1:]
    for each in classes:
        if name in each.fields:
            return each.fields[name]
        if name in bindings_of(each.node):
            if (each.node, name) not in m.files.lazy:
                m.files.lazy[each.node, name] = None
                m.files.lazy[each.node, name] = _own_member(m, each, name)
            value: Value | None = m.files.lazy[each.node, name]
            if value:
                return value
    return None


def _own_member(m: Machine, cls: Class, name: str) -> Value | None:
    for statement in reversed(bindings_of(cls.node)[name]):
        if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef)):
            if not any(last_name(decorator) in _DECORATED_TWINS for decorator in statement.decorator_list):
                return decorated(m, function_of(m, statement, cls.scope, cls))
        elif isinstance(statement, ast.ClassDef):
            return definition(m, statement, cls.scope)
        elif isinstance(statement, (ast.Assign, ast.AnnAssign)) and statement.value:
            if isinstance(statement.value, ast.Name) and statement.value.id != name:
                return member(m, cls, statement.value.id) or evaluate_in(m, cls.scope, statement.value)
            if ancestry_of(m, cls).externals == ["enum.Enum"] and not name.startswith("_"):
                return _enum_member(cls, name, statement.value)
            if m.world:
                with m.as_at_start(Scope(cls.scope.source, cls.scope)):
                    return m.evaluate(statement.value)
            if isinstance(statement.value, ast.Attribute):
                return evaluate_in(m, cls.scope, statement.value)
            # A class variable is a default that subclasses and users change.
            return m.values.untracked()
    return None


def setter_of(m: Machine, instance: Instance, name: str) -> Function | None:
    """The setter of the instance's property."""
    for cls in ancestry_of(m, instance.cls).classes if instance.cls else ():
        if statements := bindings_of(cls.node).get(name):
            methods = (each for each in statements if isinstance(each, ast.FunctionDef))
            setter = next((each for each in methods if "setter" in map(last_name, each.decorator_list)), None)
            return function_of(m, setter, cls.scope, cls) if setter else None
    return None


def _enum_member(cls: Class, name: str, value: ast.expr) -> Const:
    """Returns a constant that equals only those of the same member. Two names with one value are one member."""
    if isinstance(value, ast.Constant) and value.value:  # A member is true, even if its value is 0.
        return Const(value.value)
    return Const(f"{cls.node.name}.{name if isinstance(value, ast.Call) else ast.unparse(value)}")


def bound(m: Machine, found: Value, receiver: Value, site: Syntax) -> Value:
    """A class's member as an instance, or the class, sees it."""
    if type(found) is not Function or found.binding == "staticmethod":
        return found
    if found.binding == "classmethod":
        return Bound(found, receiver.cls if isinstance(receiver, Instance) and receiver.cls else receiver)
    if type(receiver) is Class:
        return found
    method = Bound(found, receiver)
    if found.binding not in ("property", "cached_property"):
        return method
    value = m.call(method, Call(site, [], {}))
    if found.binding == "cached_property" and isinstance(receiver, Instance):
        m.heap.write(receiver, found.name, value)
    return value


def known_attribute(m: Machine, instance: Instance, name: str, site: Syntax) -> Value | None:
    value = instance.fields.get(name)
    if m.world and (value is None or is_unresolved(value)) and (declared := _declared(m, instance, name, site)):
        return declared
    if value is not None:
        return m.values.present(value)
    if name == "__dict__":
        return unknown_call(m, None, Call(site, [instance], {}, is_discarded=True))
    if name == "__class__":
        return instance.cls
    found = member(m, instance.cls, name)
    return found and bound(m, found, instance, site)


def _declared(m: Machine, instance: Instance, name: str, site: Syntax) -> Value | None:
    key = instance, name
    if key not in m.files.lazy and (name in instance.fields or not m.stack.is_within("__init__")):
        m.files.lazy[key] = None
        assigned = None if name in instance.fields else _assigned_elsewhere(m, instance, name, site)
        m.files.lazy[key] = assigned or declared_attribute(m, instance, name, site)
    found: Value | None = m.files.lazy.get(key)
    return found


def _assigned_elsewhere(m: Machine, instance: Instance, name: str, site: Syntax) -> Value | None:
    """Runs the method that builds the attribute, such as `setup`, as the caller out of sight must have done."""
    if m.builder.graph.is_program or m.builder.is_dry_run or instance.cls is None:
        return None
    building = re.compile(rf"self\.{name}\b *(:[^=]*)?= *[\w.]+\(")
    running = {frame.function.node for frame in m.stack.frames if frame.function}
    names = (each for cls in ancestry_of(m, instance.cls).classes for each in bindings_of(cls.node))
    for found in (member(m, instance.cls, each) for each in dict.fromkeys(names) if guesses.BUILDS_PARTS.search(each)):
        if type(found) is Function and found.node not in running and building.search(found.text):
            with m.as_at_start(found.scope):
                m.call(Bound(found, instance), Call(found.node, [], {}, is_open=True, is_discarded=True))
            value = instance.fields.get(name)
            return None if value is None or is_unresolved(value) else m.values.present(value)
    return None


def attribute(m: Machine, instance: Instance, name: str, site: Syntax) -> Value:
    return known_attribute(m, instance, name, site) or unset_attribute(m, instance, name, site)


def unset_attribute(m: Machine, instance: Instance, name: str, site: Syntax) -> Value:
    if Key.GIVEN in instance.fields:
        return m.values.unknown(m.span(site), name, [instance.fields[Key.GIVEN]])
    if name not in instance.memo:
        value = m.heap.edit(instance.memo)[name] = unknown_input(m, name, m.span(site))
        value.is_inherited = True
        if value.node.name:
            value.node.name = f"self.{name}"
    return instance.memo[name]


def method(m: Machine, instance: Instance, name: str, call: Call) -> Value:
    found = known_attribute(m, instance, name, call.site)
    return m.call(found, call) if found else unknown_method(m, instance, name, call)


def unknown_method(m: Machine, instance: Instance, name: str, call: Call) -> Value:
    """An inherited method, or a layer that unseen code has set."""
    if name == "__getitem__" and (field := _field_of_record(instance, call.argument(0))):
        return m.values.present(field)
    if name.startswith("__"):
        return unknown_call(m, instance, call)
    if role_of_method(name) or name in ("optimizers", "lr_schedulers"):
        return m.call_method(unset_attribute(m, instance, "self", call.site), name, call)
    if call.is_discarded:
        return inherited_call(m, instance, name, call)
    return m.call(unset_attribute(m, instance, name, call.site), call)


def _field_of_record(record: Instance, key: Value | None) -> Value | None:
    """A library's record takes a field's name, or its position among the fields that are not None."""
    if (position := integer_of(key)) is None:
        return record.fields.get(text_of(key))
    present = [value for name, value in record.fields.items() if type(name) is str and not is_constant(value, None)]
    return present[position] if -len(present) <= position < len(present) and Key.OPEN not in record.fields else None


def class_attribute(m: Machine, cls: Class, name: str, site: Syntax) -> Value:
    found = member(m, cls, name)
    if found:
        return bound(m, found, cls, site)
    return Const(cls.node.name) if name == "__name__" else m.values.unknown(m.span(site), name)
