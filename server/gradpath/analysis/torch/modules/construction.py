"""Calling the user's classes, and `super()`."""

from __future__ import annotations

from gradpath.analysis.python.calls.escapes import escape, unknown_call
from gradpath.analysis.python.calls.following import inherited_call, is_out_of_reach, prepares_data
from gradpath.analysis.python.classes import members
from gradpath.analysis.python.classes.ancestry import Ancestry, ancestry_of
from gradpath.analysis.python.classes.records import is_dataclass, record_values
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.parameters import summary_weights
from gradpath.analysis.state.syntax import Syntax
from gradpath.analysis.state.values import (
    NONE,
    Call,
    Class,
    External,
    Function,
    Instance,
    Key,
    Kind,
    Module,
    Native,
    Super,
    Symbol,
    Value,
)
from gradpath.analysis.torch.autograd.custom_functions import apply_function
from gradpath.analysis.torch.modules import attributes
from gradpath.analysis.torch.modules.layers import recall_loads
from gradpath_rules import guesses
from gradpath_rules.flow.local_events import FunctionCalled
from gradpath_rules.flow.nodes import Layer


def construct(m: Machine, cls: Class, call: Call) -> Value:
    ancestry = ancestry_of(m, cls)
    if ancestry.is_function:
        return Native(lambda later: _call_function_object(m, cls, later))
    if m.world and any(guesses.DATASET_CLASS.search(name) or "lr_scheduler" in name for name in ancestry.externals):
        return m.values.untracked()
    if not ancestry.is_module and prepares_data(m, cls.node.name, call):
        return m.values.untracked()
    if ancestry.is_module and (not m.budget.is_deep or m.is_exhausted() or is_out_of_reach(m, cls.scope.source)):
        return opaque_module(m, cls, call)
    if any(name.endswith("NamedTuple") for name in ancestry.externals):
        values = record_values(m, cls, call)
        record = m.values.sequence("tuple", values.values())
        record.names = tuple(values)
        return record
    if m.world and _is_plain_optimizer(m, cls, ancestry):
        return m.call(External("torch.optim.SGD"), call)
    if ancestry.defines("__new__") or (not m.budget.is_deep and cls.scope.source is not m.files.source):
        return unknown_call(m, None, call, Kind.UNKNOWN)
    instance = allocate(m, cls, ancestry, call.site)
    if not ancestry.defines("__init__") and is_dataclass(m, cls):
        instance.fields.update(record_values(m, cls, call))
        if ancestry.defines("__post_init__"):
            m.call_method(instance, "__post_init__", Call(call.site, [], {}))
    elif not ancestry.defines("__init__") and any(
        name.startswith("torch.distributions") for name in ancestry.externals
    ):
        instance.fields[Key.GIVEN] = m.values.sequence("tuple", call.values)
    else:
        m.call_method(instance, "__init__", call._replace(is_discarded=True))
    if type(instance) is Module:
        instance.built_at = m.builder.tick()
    return instance


def _is_plain_optimizer(m: Machine, cls: Class, ancestry: Ancestry) -> bool:
    """The project's own update rule, which takes its parameters as torch's do, and neither clears nor wraps."""
    if not any(name.startswith("torch.optim.") and "lr_scheduler" not in name for name in ancestry.externals):
        return False
    constructor, step = members.member(m, cls, "__init__"), members.member(m, cls, "step")
    names = [each.arg for each in constructor.node.args.args[1:2]] if type(constructor) is Function else ["params"]
    return names == ["params"] and not (type(step) is Function and guesses.CLEARS_GRADIENTS.search(step.text))


def allocate(m: Machine, cls: Class, ancestry: Ancestry, site: Syntax) -> Instance:
    if not ancestry.is_module:
        return Instance(m.builder.tick(), m.conditions.guard, cls)
    module = Module(m.builder.tick(), m.conditions.guard, cls, Layer(cls.node.name, m.span(site)), ancestry.kind)
    recall_loads(m, module.layer)
    if ancestry.defines("__setattr__"):
        module.fields[Key.OPEN] = NONE
    if not m.builder.is_dry_run:
        m.worklist.modules.append(module)
    return module


def opaque_module(m: Machine, cls: Class | None, call: Call) -> Symbol:
    """Returns one trainable that stands for a submodule, whose own entry examines its code."""
    escape(m, call.values, call.site, tensors_too=False)
    module = m.values.unknown(m.span(call.site), cls.node.name if cls else "module", call.values, Kind.MODULE)
    module.built_by = summary_weights(m, module).built_by = (cls, call)
    return module


def _call_function_object(m: Machine, cls: Class, call: Call) -> Value:
    forward = members.member(m, cls, "forward")
    is_static, expects_error = getattr(forward, "binding", "") == "staticmethod", m.stack.frame.expects_errors > 0
    m.builder.emit(FunctionCalled, m.span(call.site), cls.node.name, True, is_static, expects_error)
    return apply_function(m, cls, call._replace(is_open=True))


def class_attribute(m: Machine, cls: Class, name: str, site: Syntax) -> Value:
    if name == "apply" and ancestry_of(m, cls).is_function and not ancestry_of(m, cls).defines(name):
        return Native(lambda call: apply_function(m, cls, call))
    return members.class_attribute(m, cls, name, site)


def class_method(m: Machine, cls: Class, name: str, call: Call) -> Value:
    ancestry, function = ancestry_of(m, cls), m.stack.frame.function
    if name == "forward" and ancestry.is_function and m.grad_mode.current().enabled:
        is_within_function = function and function.owner and ancestry_of(m, function.owner).is_function
        nodes = (node for value in call.values for node in m.values.nodes_in(value))
        records_graph = not is_within_function and any(node.requires_grad for node in nodes)
        m.builder.emit(FunctionCalled, m.span(call.site), cls.node.name, False, records_graph=records_graph)
        return apply_function(m, cls, call._replace(is_open=True))
    if m.world and ancestry.is_module and not ancestry.defines(name) and guesses.LOADING_METHOD.search(name):
        return _pretrained(m, cls, call)
    if not ancestry.defines(name) and call.args and isinstance(call.args[0], Instance):
        return _inherited(m, call.args[0], name, call.with_args(*call.args[1:]))
    return m.call(m.get(cls, name, call.site), call)


def _pretrained(m: Machine, cls: Class, call: Call) -> Value:
    """A library's `from_pretrained` or `load_from_checkpoint`, which builds the class and fills its weights."""
    module = construct(m, cls, Call(call.site, [], call.keywords, is_open=True))
    if type(module) is Module:
        module.layer.is_prepared = True
    return module


def super_attribute(m: Machine, proxy: Super, name: str, site: Syntax) -> Value:
    receiver = proxy.receiver
    cls = receiver.cls if isinstance(receiver, Instance) else receiver if type(receiver) is Class else proxy.owner
    if found := members.member(m, cls, name, after=proxy.owner):
        return members.bound(m, found, receiver, site)
    if isinstance(receiver, Instance):
        return Native(lambda call: _inherited(m, receiver, name, call))
    return m.values.unknown(m.span(site), name)


def _inherited(m: Machine, instance: Instance, name: str, call: Call) -> Value:
    if type(instance) is Module and (m.models.module_methods.get(name) or instance.kind):
        return attributes.inherited_method(m, instance, name, call)
    if name == "__init__" and not call.values:
        return NONE
    result = inherited_call(m, instance, name, call)
    return m.values.unknown(m.span(call.site), name, [result, instance], result.kind)
