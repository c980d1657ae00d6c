"""Calling a module, and reading and setting its attributes."""

from __future__ import annotations

from gradpath.analysis.core.machine import CALLS, GETTERS, METHODS, SETTERS, Machine, Table
from gradpath.analysis.core.recorder import contents
from gradpath.analysis.core.syntax import Syntax
from gradpath.analysis.core.values import (
    NONE,
    TRUE,
    Call,
    Items,
    Key,
    Module,
    Native,
    Stepper,
    Symbol,
    Value,
)
from gradpath.analysis.language import classes
from gradpath.analysis.language.escapes import escape
from gradpath.analysis.library.flags import is_flag_like, note_idle_flag
from gradpath.analysis.library.module_containers import container_method, is_container
from gradpath.analysis.library.registration import adopt

INHERITED = Table()
"""By name: `(machine, module, name, call) -> Value`."""


@CALLS.on(Module)
def _call(m: Machine, module: Module, call: Call) -> Value:
    return _method(m, module, "__call__", call)


@METHODS.on(Module)
def _method(m: Machine, module: Module, name: str, call: Call) -> Value:
    found = classes.known_attribute(m, module, name, call.site)
    return m.call(found, call) if found else inherited_method(m, module, name, call)


def inherited_method(m: Machine, module: Module, name: str, call: Call) -> Value:
    if name in INHERITED:
        result: Value = INHERITED[name](m, module, name, call)
        return result
    if is_container(module.kind) and (answer := container_method(m, module, name, call)):
        return answer
    if name == "optimizers" and (configured := configured_optimizers(m, module, call.site)):
        return configured[0] if len(configured) == 1 else m.sequence("list", configured)
    return classes.unknown_method(m, module, name, call)


def configured_optimizers(m: Machine, module: Module, site: Syntax) -> list[Value]:
    """Those that a framework would get from `configure_optimizers`."""
    if "optimizers" not in module.memo and classes.member(m, module.cls, "configure_optimizers"):
        result = m.call_method(module, "configure_optimizers", Call(site, [], {}))
        module.memo["optimizers"] = Items(tuple(each for each in contents(result) if type(each) is Stepper), True)
    found = module.memo.get("optimizers")
    return list(found.values) if type(found) is Items else []


@GETTERS.on(Module)
def _attribute(m: Machine, module: Module, name: str, site: Syntax) -> Value:
    if found := classes.known_attribute(m, module, name, site):
        module.is_touched |= type(found) is Symbol and found.is_parameter
        return found
    if name == "training":
        return TRUE
    if name in INHERITED:
        return Native(lambda call: inherited_method(m, module, name, call), module if name == "zero_grad" else None)
    if name == "module" and module.built_at:
        return module  # A parallel wrapper is taken to be the module that it wraps.
    if name in ("_modules", "_parameters", "__dict__"):
        escape(m, [module], site)
        m.heap.write(module, Key.OPEN, NONE)
        return m.unknown(m.span(site), name, [module])
    if module.is_sampled:
        return m.unknown(m.span(site), name, [module])
    return classes.unset_attribute(m, module, name, site) if module.cls else m.datum()


@SETTERS.on(Module)
def _set(m: Machine, module: Module, name: str, value: Value, site: Syntax) -> None:
    if is_flag_like(name):
        note_idle_flag(m, name, value, site, True, module.cls)
    adopt(m, module, name, value, site)
    module.is_touched = True
    if type(value) is not Symbol or m.is_within("__init__"):
        module.sites[name] = m.span(site)
    m.heap.write(module, name, value, m.span(site))
