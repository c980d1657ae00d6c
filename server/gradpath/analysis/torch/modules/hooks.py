"""A module's hooks, and the `__call__` that runs them round `forward`."""

from __future__ import annotations

from gradpath.analysis.python.calls.escapes import unknown_call
from gradpath.analysis.state.machine import Machine, ModuleMethodModel
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.state.values import (
    NONE,
    Call,
    Instance,
    Key,
    Kind,
    Module,
    Native,
    Seq,
    Symbol,
    Value,
    alternatives,
    is_constant,
)

MODULE_METHODS = Registry[ModuleMethodModel]()


@MODULE_METHODS.on("__call__")
def _dispatch(m: Machine, module: Module, name: str, call: Call) -> Value:
    for hook in _hooks(module, Key.PRE_HOOKS):
        changed = m.call(hook, Call(call.site, [module, m.values.sequence("tuple", call.args, not call.unplaced)], {}))
        if not is_constant(changed, None):
            call = call.with_args(*(changed.items.values if type(changed) is Seq else (changed,)))
    hooks = _hooks(module, Key.HOOKS)
    result = m.call_method(module, "forward", call._replace(is_discarded=False) if hooks else call)
    for hook in hooks:
        changed = m.call(
            hook, Call(call.site, [module, m.values.sequence("tuple", call.args, not call.unplaced), result], {})
        )
        if type(changed) is Seq or (type(changed) is Symbol and changed.kind is Kind.TENSOR):
            result = changed
        elif not is_constant(changed, None):
            result = m.branches.any_of([result, changed])
    return result


def _hooks(module: Module, key: Key) -> list[Value]:
    if key not in module.fields:
        return []
    lists = alternatives(module.fields[key])
    return list(dict.fromkeys(hook for each in lists if type(each) is Seq for hook in each.items.values))


@MODULE_METHODS.on("register_forward_hook", "register_forward_pre_hook")
def _add_hook(m: Machine, module: Module, name: str, call: Call) -> Value:
    key, hook = Key.PRE_HOOKS if "pre" in name else Key.HOOKS, call.argument(0, "hook") or m.values.untracked()
    m.heap.write(module, key, m.values.sequence("tuple", (*_hooks(module, key), hook)))

    def remove(_: Call) -> Value:
        m.heap.write(
            module, key, m.values.sequence("tuple", (each for each in _hooks(module, key) if each is not hook))
        )
        return NONE

    handle = Instance(m.builder.tick(), m.conditions.guard, None)
    handle.fields["remove"] = Native(remove)
    return handle


@MODULE_METHODS.on("register_backward_hook", "register_full_backward_hook")
def _add_backward_hook(m: Machine, module: Module, name: str, call: Call) -> Value:
    unknown_call(m, None, call)
    return m.values.untracked()
