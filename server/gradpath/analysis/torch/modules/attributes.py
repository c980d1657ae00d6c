"""Calling a module, and reading and setting its attributes."""

from __future__ import annotations

import re

from gradpath.analysis.python.calls.escapes import escape
from gradpath.analysis.python.classes import members
from gradpath.analysis.python.classes.ancestry import ancestry_of
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.syntax import Syntax
from gradpath.analysis.state.value_builder import contents
from gradpath.analysis.state.values import (
    NONE,
    TRUE,
    Call,
    Instance,
    Items,
    Key,
    Module,
    Native,
    Optim,
    Symbol,
    Value,
    alternatives,
)
from gradpath.analysis.torch.modules.containers import container_method, is_container, register_child
from gradpath.analysis.torch.tensors.flags import assign_other_flag, is_flag_like
from gradpath.semantics.frameworks import stub_of
from gradpath.semantics.operators import LayerKind

_SHOWING = re.compile(r"\b(print|len)\(")
_PLAIN_BASES = ("builtins.", "typing.", "abc.", "threading.", "multiprocessing.", "unittest.")


def method(m: Machine, module: Module, name: str, call: Call) -> Value:
    found = members.known_attribute(m, module, name, call.site)
    return m.call(found, call) if found else inherited_method(m, module, name, call)


def inherited_method(m: Machine, module: Module, name: str, call: Call) -> Value:
    if model := m.models.module_methods.get(name):
        return model(m, module, name, call)
    if is_container(module.kind) and (answer := container_method(m, module, name, call)):
        return answer
    if name == "optimizers" and (configured := configured_optimizers(m, module, call.site)):
        return configured[0] if len(configured) == 1 else m.values.sequence("list", configured)
    return members.unknown_method(m, module, name, call)


def configured_optimizers(m: Machine, module: Module, site: Syntax) -> list[Value]:
    """Returns the optimizers that a framework would get from `configure_optimizers`."""
    if "optimizers" not in module.memo and members.member(m, module.cls, "configure_optimizers"):
        result = m.call_method(module, "configure_optimizers", Call(site, [], {}))
        m.heap.edit(module.memo)["optimizers"] = Items(
            tuple(each for each in contents(result) if type(each) is Optim), True
        )
    found = module.memo.get("optimizers")
    return list(found.values) if type(found) is Items else []


def attribute(m: Machine, module: Module, name: str, site: Syntax) -> Value:
    if found := members.known_attribute(m, module, name, site):
        m.heap.edit(module).is_touched |= type(found) is Symbol and found.is_parameter
        return found
    if name == "training":
        return TRUE
    if m.models.module_methods.get(name):
        return Native(lambda call: inherited_method(m, module, name, call), module if name == "zero_grad" else None)
    if name == "module" and module.built_at:
        return module  # A parallel wrapper is taken to be the module that it wraps.
    if name in ("_modules", "_parameters", "__dict__"):
        escape(m, [module], site)
        m.heap.write(module, Key.OPEN, NONE)
        if name == "_parameters" and module.cls is None:  # A layer's weight may be registered under another name.
            m.heap.edit(module.layer).is_prepared = True
        return m.values.unknown(m.span(site), name, [module])
    if module.is_sampled:
        if module.kind and _may_tune(m, name, module.kind, site):
            # Its inner layers are not followed, and they may be about to be thawed, replaced or optimised.
            escape(m, [module], site)
            m.heap.edit(module.layer).is_prepared = True
        return m.values.unknown(m.span(site), name, [module])
    return members.unset_attribute(m, module, name, site) if module.cls else m.values.untracked()


def _may_tune(m: Machine, part: str, kind: LayerKind, site: Syntax) -> bool:
    """Returns whether a transformer's inner layers are taken for something besides running or showing them."""
    has_weights = kind.name.startswith("Transformer") and any(each.startswith(f"{part}.") for each in kind.parameters)
    return (
        has_weights and not m.stack.is_within("forward") and not _SHOWING.search(m.stack.scope.source.line(site.lineno))
    )


def note_kept_by(m: Machine, owner: Instance, module: Module) -> None:
    """An object with a base class that is not known may be a module itself, which registers what it builds."""
    externals = ancestry_of(m, owner.cls).externals if owner.cls and module.born > owner.born else []
    if any(not stub_of(name) and not name.startswith(_PLAIN_BASES) for name in externals):
        m.heap.edit(module).is_registered = m.heap.edit(module.layer).is_prepared = True


def set_attribute(m: Machine, module: Module, name: str, value: Value, site: Syntax) -> None:
    if is_flag_like(name):
        assign_other_flag(m, module, name, value, site, module.cls)
    register_child(m, module, name, value, site)
    if module.built_at and (type(value) is Module or (type(value) is Symbol and value.is_parameter)):
        m.values.trainable_changes += not m.stack.is_within("__init__")  # No earlier call stands for a later one.
    m.heap.edit(module).is_touched = True
    if module.cls is None and name == "weight":  # The user has chosen a library layer's weights.
        m.heap.edit(module.layer).is_prepared = True
    if type(value) is not Symbol or m.stack.is_within("__init__"):
        m.heap.edit(module.sites)[name] = m.span(site)
    if type(value) is Symbol and value.node.edges:
        for wrapped in (each for each in alternatives(module.fields.get(name, NONE)) if type(each) is Module):
            m.heap.edit(wrapped.layer).is_prepared = True  # An unknown wrapper takes its place, and lists its weights.
    m.heap.write(module, name, value, m.span(site))
