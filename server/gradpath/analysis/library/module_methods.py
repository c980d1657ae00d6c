"""The methods that every module inherits."""

from __future__ import annotations

from gradpath.analysis.core.machine import Machine
from gradpath.analysis.core.notes import PATTERN
from gradpath.analysis.core.values import (
    FALSE,
    NONE,
    TRUE,
    Bound,
    Call,
    Const,
    Function,
    Items,
    Key,
    Kind,
    Module,
    Seq,
    Symbol,
    Value,
    is_constant,
    text_of,
)
from gradpath.analysis.language import containers
from gradpath.analysis.language.ancestry import ancestry_of
from gradpath.analysis.language.escapes import escape, thaw, unknown_call
from gradpath.analysis.language.members import Member, descendants, is_open, leaves_in, members, parameters
from gradpath.analysis.language.truth import truth_of
from gradpath.analysis.library import layers
from gradpath.analysis.library.flags import set_flag
from gradpath.analysis.library.module_containers import add_members
from gradpath.analysis.library.modules import INHERITED
from gradpath.semantics import vocabulary
from gradpath_rules.flow.events import ZeroGrad
from gradpath_rules.flow.nodes import Cut, Edge


@INHERITED.on("forward")
def _forward(m: Machine, module: Module, name: str, call: Call) -> Value:
    if module.kind:
        return layers.call_layer(m, module, module.kind, call)
    return m.unknown(m.span(call.site), module.layer.kind, [module, *call.values], Kind.LIKELY_TENSOR)


@INHERITED.on("__init__")
def _initialise(m: Machine, module: Module, name: str, call: Call) -> Value:
    if module.kind:
        layers.initialise(m, module, module.kind, call)
    if module.cls and ancestry_of(m, module.cls).is_open and call.values:
        module.fields[Key.OPEN] = NONE
        escape(m, call.values, call.site)
    return NONE


@INHERITED.on(*vocabulary.CONVERSIONS, "share_memory", "compile", "flatten_parameters")
def _itself(m: Machine, module: Module, name: str, call: Call) -> Value:
    return module


@INHERITED.on("train", "eval")
def _switch_mode(m: Machine, module: Module, name: str, call: Call) -> Value:
    mode = FALSE if name == "eval" else call.argument(0, "mode") or TRUE
    module.layer.is_prepared |= name == "eval" and not m.backward_calls
    for member in descendants(m, module):
        if type(member.value) is Module and (member.value.cls or "inplace" in member.value.fields):
            m.heap.write(member.value, "training", mode)
    return module


@INHERITED.on("load_state_dict", "reset_parameters")
def _load(m: Machine, module: Module, name: str, call: Call) -> Value:
    module.layer.is_prepared |= name == "load_state_dict"
    return m.datum()


@INHERITED.on("parameters", "named_parameters")
def _parameters(m: Machine, module: Module, name: str, call: Call) -> Value:
    iterator = _listing(m, module, containers.PARAMETERS, parameters(m, module), name.startswith("named_"))
    iterator.site = m.span(call.site)
    return iterator


@INHERITED.on("modules", "named_modules", "children", "named_children")
def _submodules(m: Machine, module: Module, name: str, call: Call) -> Value:
    found = descendants(m, module) if name.endswith("modules") else members(m, module)
    kept = [member for member in found if isinstance(member.value, Module) or not member.value.is_parameter]
    return _listing(m, module, "iterator", kept, name.startswith("named_"))


def _listing(m: Machine, module: Module, type_name: str, found: list[Member], with_names: bool) -> Seq:
    values: list[Value] = [
        m.sequence("tuple", (_name_of(m, each), each.value)) if with_names else each.value for each in found
    ]
    is_partial = is_open(m, module)
    listing = m.sequence(type_name, values, not is_partial and all(each.is_exact for each in found))
    if is_partial:
        listing.fields[Key.OPEN] = NONE
    return listing


def _name_of(m: Machine, member: Member) -> Value:
    if member.is_exact:
        return Const(member.name)
    name = m.plain()
    if isinstance(member.value, Module) or member.value.is_parameter:
        name.memo[PATTERN] = member.name
    return name


@INHERITED.on("buffers", "named_buffers", "extra_repr")
def _inert(m: Machine, module: Module, name: str, call: Call) -> Value:
    return m.datum()


@INHERITED.on("state_dict")
def _state_dict(m: Machine, module: Module, name: str, call: Call) -> Value:
    span, leaves = m.span(call.site), leaves_in(m, module)
    if is_constant(call.keywords.get("keep_vars", FALSE), False):
        return Symbol(m.cut(span, name, Cut.STATE_DICT, leaves), Kind.UNKNOWN)
    return Symbol(m.computed(span, name, map(Edge, leaves)), Kind.UNKNOWN)


@INHERITED.on("requires_grad_")
def _requires_grad(m: Machine, module: Module, name: str, call: Call) -> Value:
    wanted = truth_of(m, call.argument(0, "requires_grad") or TRUE)
    for member in parameters(m, module):
        assert type(member.value) is Symbol
        set_flag(m, member.value, wanted, m.span(call.site))
    return module


@INHERITED.on("zero_grad")
def _zero_grad(m: Machine, module: Module, name: str, call: Call) -> Value:
    m.emit(ZeroGrad, m.span(call.site), None if is_open(m, module) else frozenset(leaves_in(m, module)))
    return NONE


@INHERITED.on("add_module", "register_module", "register_parameter", "register_buffer")
def register(m: Machine, module: Module, name: str, call: Call) -> Value:
    value = call.args[1] if len(call.args) > 1 else next(iter(call.keywords.values()), NONE)
    if key := text_of(call.argument(0, "name")):
        m.set(module, key, value, call.site)
        if name == "register_buffer":
            module.sites.pop(key, None)
    elif name != "register_buffer":
        add_members(m, module, Items((value,), False), call)
    return NONE


@INHERITED.on("apply")
def _apply(m: Machine, module: Module, name: str, call: Call) -> Value:
    """Initialisers are not worth following into every layer. A function that sets flags is."""
    action = call.argument(0, "fn")
    function = action.function if type(action) is Bound else action
    if action is None or type(function) is not Function:
        thaw(m)
    elif "requires_grad" in function.text:
        for member in descendants(m, module):
            if type(member.value) is Module:
                m.call(action, Call(call.site, [member.value], {}, is_discarded=True))
    module.is_touched = True
    return module


@INHERITED.on("get_submodule", "get_parameter")
def _fetch(m: Machine, module: Module, name: str, call: Call) -> Value:
    wanted = text_of(call.argument(0))
    found = next((member.value for member in descendants(m, module) if member.name == wanted), None)
    return found or unknown_call(m, module, call)
