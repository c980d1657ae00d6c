"""Calling the user's classes, and `super()`."""

from __future__ import annotations

from gradpath.analysis.core.machine import CALLS, GETTERS, METHODS, Machine
from gradpath.analysis.core.notes import CLASS
from gradpath.analysis.core.syntax import Syntax
from gradpath.analysis.core.values import NONE, Call, Class, Instance, Key, Kind, Module, Native, Super, Symbol, Value
from gradpath.analysis.language import classes
from gradpath.analysis.language.ancestry import Ancestry, ancestry_of
from gradpath.analysis.language.escapes import escape, unknown_call
from gradpath.analysis.language.following import inherited_call, is_out_of_reach
from gradpath.analysis.language.members import stand_in
from gradpath.analysis.language.records import is_dataclass, record_values
from gradpath.analysis.library import modules
from gradpath.analysis.library.custom_functions import apply_function
from gradpath_rules.flow.nodes import Layer
from gradpath_rules.flow.slips import ForwardCalled


@CALLS.on(Class)
def _construct(m: Machine, cls: Class, call: Call) -> Value:
    ancestry = ancestry_of(m, cls)
    if ancestry.is_function:
        return Native(lambda later: _call_function_object(m, cls, later))
    if ancestry.is_module and (not m.is_deep or m.is_exhausted() or is_out_of_reach(m, cls.scope.source)):
        return opaque_module(m, cls, call)
    if any(name.endswith("NamedTuple") for name in ancestry.externals):
        values = record_values(m, cls, call)
        record = m.sequence("tuple", values.values())
        record.names = tuple(values)
        return record
    if ancestry.defines("__new__") or (not m.is_deep and cls.scope.source is not m.source):
        return unknown_call(m, None, call, Kind.UNKNOWN)
    instance = blank(m, cls, ancestry, call.site)
    if not ancestry.defines("__init__") and is_dataclass(m, cls):
        instance.fields.update(record_values(m, cls, call))
        if ancestry.defines("__post_init__"):
            m.call_method(instance, "__post_init__", Call(call.site, [], {}))
    else:
        m.call_method(instance, "__init__", call._replace(is_discarded=True))
    if type(instance) is Module:
        instance.built_at = m.tick()
    return instance


def blank(m: Machine, cls: Class, ancestry: Ancestry, site: Syntax) -> Instance:
    if not ancestry.is_module:
        return Instance(m.tick(), m.guard, cls)
    module = Module(m.tick(), m.guard, cls, Layer(cls.node.name, m.span(site)), ancestry.kind)
    if ancestry.defines("__setattr__"):
        module.fields[Key.OPEN] = NONE
    if not m.in_shadow:
        m.modules.append(module)
    return module


def opaque_module(m: Machine, cls: Class | None, call: Call) -> Symbol:
    """Its own entry examines its code. Here it is one trainable."""
    escape(m, call.values, call.site, tensors_too=False)
    module = m.unknown(m.span(call.site), cls.node.name if cls else "module", call.values, Kind.MODULE)
    module.memo[CLASS] = stand_in(m, module).memo[CLASS] = (cls, call)
    return module


def _call_function_object(m: Machine, cls: Class, call: Call) -> Value:
    forward = classes.member(m, cls, "forward")
    if getattr(forward, "binding", "") == "staticmethod" and not m.frames[-1].expects_errors:
        m.emit(ForwardCalled, m.span(call.site), cls.node.name, True)
    return apply_function(m, cls, call._replace(is_open=True))


@GETTERS.on(Class)
def _class_attribute(m: Machine, cls: Class, name: str, site: Syntax) -> Value:
    if name == "apply" and ancestry_of(m, cls).is_function and not ancestry_of(m, cls).defines(name):
        return Native(lambda call: apply_function(m, cls, call))
    return classes.class_attribute(m, cls, name, site)


@METHODS.on(Class)
def _class_method(m: Machine, cls: Class, name: str, call: Call) -> Value:
    ancestry, function = ancestry_of(m, cls), m.frames[-1].function
    if name == "forward" and ancestry.is_function and m.grad_mode().enabled:
        is_within_function = function and function.owner and ancestry_of(m, function.owner).is_function
        if not is_within_function and any(node.requires_grad for value in call.values for node in m.nodes_in(value)):
            m.emit(ForwardCalled, m.span(call.site), cls.node.name, False)
        return apply_function(m, cls, call._replace(is_open=True))
    if not ancestry.defines(name) and call.args and isinstance(call.args[0], Instance):
        return _inherited(m, call.args[0], name, call.with_args(*call.args[1:]))
    return m.call(m.get(cls, name, call.site), call)


@GETTERS.on(Super)
def _super_attribute(m: Machine, proxy: Super, name: str, site: Syntax) -> Value:
    receiver = proxy.receiver
    cls = receiver.cls if isinstance(receiver, Instance) else receiver if type(receiver) is Class else proxy.owner
    if found := classes.member(m, cls, name, after=proxy.owner):
        return classes.bound(m, found, receiver, site)
    if isinstance(receiver, Instance):
        return Native(lambda call: _inherited(m, receiver, name, call))
    return m.unknown(m.span(site), name)


def _inherited(m: Machine, instance: Instance, name: str, call: Call) -> Value:
    if type(instance) is Module and (name in modules.INHERITED or instance.kind):
        return modules.inherited_method(m, instance, name, call)
    if name == "__init__" and not call.values:
        return NONE
    result = inherited_call(m, instance, name, call)
    return m.unknown(m.span(call.site), name, [result, instance], result.kind)
