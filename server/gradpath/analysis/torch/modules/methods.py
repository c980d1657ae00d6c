"""The methods that every module inherits."""

from __future__ import annotations

import re
from dataclasses import replace

from gradpath.analysis.python import containers
from gradpath.analysis.python.calls.escapes import escape, forget_frozen_flags, unknown_call
from gradpath.analysis.python.classes.ancestry import ancestry_of
from gradpath.analysis.python.expressions.truth import truth_of
from gradpath.analysis.python.wiring.settings import settings
from gradpath.analysis.state.machine import Machine, ModuleMethodModel
from gradpath.analysis.state.parameters import Member, descendants, is_open, leaves_in, members, parameters
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.state.values import (
    FALSE,
    NONE,
    TRUE,
    Bound,
    Call,
    Const,
    External,
    Function,
    Items,
    Key,
    Kind,
    Mapping,
    Module,
    Seq,
    Symbol,
    Value,
    is_constant,
    text_of,
)
from gradpath.analysis.torch.modules import layers
from gradpath.analysis.torch.modules.containers import add_members, container_method
from gradpath.analysis.torch.tensors.flags import set_flag
from gradpath.analysis.torch.tensors.writes import IS_CONSTANT
from gradpath.semantics.arguments import CONVERSIONS
from gradpath.source.lexical import bare_code
from gradpath_rules import guesses
from gradpath_rules.flow.events import Fill, ModeSet, PartListed, ZeroGrad
from gradpath_rules.flow.nodes import Cut, Edge, Layer, Load
from gradpath_rules.queries.walks import leaf_of

_NEARBY = 6
"""In lines."""
_WRAPPED_NAME = re.compile(r"""["']module\.\w""")
MODULE_METHODS = Registry[ModuleMethodModel]()


@MODULE_METHODS.on("forward")
def _forward(m: Machine, module: Module, name: str, call: Call) -> Value:
    if module.kind:
        return layers.call_layer(m, module, module.kind, call)
    return m.values.unknown(m.span(call.site), module.layer.kind, [module, *call.values], Kind.LIKELY_TENSOR)


@MODULE_METHODS.on("__init__")
def _initialise(m: Machine, module: Module, name: str, call: Call) -> Value:
    if module.kind:
        layers.initialise(m, module, module.kind, call)
    if module.cls and ancestry_of(m, module.cls).has_unknown_base and call.values:
        m.heap.edit(module.fields)[Key.OPEN] = NONE
        escape(m, call.values, call.site)
    return NONE


@MODULE_METHODS.on(*CONVERSIONS, "share_memory", "compile", "flatten_parameters")
def _itself(m: Machine, module: Module, name: str, call: Call) -> Value:
    return module


@MODULE_METHODS.on("train", "eval")
def _switch_mode(m: Machine, module: Module, name: str, call: Call) -> Value:
    mode = FALSE if name == "eval" else call.argument(0, "mode") or TRUE
    is_untrained = not m.builder.last_backward or m.builder.last_backward[0].time < module.born
    is_evaluating = name == "eval" and (module.layer.is_evaluating or is_untrained)
    m.heap.edit(module.layer).is_evaluating = is_evaluating
    trains = truth_of(m, mode)
    switched: set[Layer] = set()
    for inner in (member.value for member in descendants(m, module) if type(member.value) is Module):
        if inner.cls or "inplace" in inner.fields:
            m.heap.write(inner, "training", mode)
        if inner.is_slice:
            continue
        # Besides the module itself, this finds a slice's members, and those that another model registered first.
        if inner.layer not in switched and inner.layer.parent not in switched:
            m.builder.emit(ModeSet, m.span(call.site), inner.layer, trains if isinstance(trains, bool) else None)
        switched.add(inner.layer)
    m.builder.evaluating = m.builder.evaluating | switched if trains is False else m.builder.evaluating - switched
    return module


@MODULE_METHODS.on("load_state_dict", "reset_parameters")
def _load(m: Machine, module: Module, name: str, call: Call) -> Value:
    if name == "load_state_dict":
        note_load(m, module.layer, call)
        m.heap.edit(module.layer).is_prepared |= _follows_a_sibling(m, module, call)
        for layer in dict.fromkeys(leaf.layer for leaf in leaves_in(m, module)):
            if layer and module.layer not in layer.lineage:  # Its weights are tied to some of this module's.
                note_load(m, layer, call)
    return m.values.untracked()


def _follows_a_sibling(m: Machine, module: Module, call: Call) -> bool:
    """Returns whether it is given the weights of another part of its model, as a target network is."""
    given, layer = m.values.node_of(call.argument(0, "state_dict") or NONE), module.layer
    sources = [edge.source.layer for edge in given.edges] if given.cut is Cut.STATE_DICT else []
    return bool(sources) and all(each and each.root is layer.root and layer not in each.lineage for each in sources)


def note_load(m: Machine, layer: Layer, call: Call, is_whole: bool = True) -> None:
    """A load that comes with the optimizer's own state resumes a run, whose start was random."""
    line = call.site.lineno
    resumes = guesses.LOADS_OPTIMIZER.search(bare_code(m.stack.scope.source.passage(line + 1, line + _NEARBY)))
    is_strict = is_constant(call.argument(1, "strict") or TRUE, True)
    is_partial, is_elsewhere = not (is_whole and (is_strict or resumes)), m.builder.is_dry_run or resumes
    m.heap.edit(layer).loads += (Load(m.builder.tick(), None if is_elsewhere else m.conditions.guard, is_partial),)
    m.worklist.loaded[layer.span] = is_partial or m.worklist.loaded.get(layer.span, False)


@MODULE_METHODS.on("parameters", "named_parameters")
def _parameters(m: Machine, module: Module, name: str, call: Call) -> Value:
    found, with_names = parameters(m, module), name.startswith("named_")
    if is_constant(call.argument(int(with_names), "recurse"), False):
        found = [each for each in members(m, module) if type(each.value) is Symbol and each.value.is_parameter]
    if with_names and (prefix := text_of(call.argument(0, "prefix")) or _wrappers_prefix(m, module, call)):
        found = [replace(each, name=f"{prefix}.{each.name}") for each in found]
    iterator = _listing(m, module, containers.PARAMETERS, found, with_names)
    iterator.site = m.span(call.site)
    if module.layer.parent:
        m.builder.emit(PartListed, iterator.site, module.layer)
    return iterator


def _wrappers_prefix(m: Machine, module: Module, call: Call) -> str | None:
    """One value stands for the model and its wrapper, so the names that the code looks for tell which is meant."""
    nearby = m.stack.scope.source.passage(call.site.lineno, call.site.lineno + _NEARBY) if module.is_wrapped else ""
    return "module" if _WRAPPED_NAME.search(nearby) and ".module.named_parameters" not in nearby else None


@MODULE_METHODS.on("modules", "named_modules", "children", "named_children")
def _submodules(m: Machine, module: Module, name: str, call: Call) -> Value:
    found = descendants(m, module) if name.endswith("modules") else members(m, module)
    kept = [member for member in found if isinstance(member.value, Module) or not member.value.is_parameter]
    kept = _distinct(kept)
    return _listing(m, module, "iterator", kept, name.startswith("named_"))


def _distinct(found: list[Member]) -> list[Member]:
    first: dict[Value, Member] = {}
    return [each for each in found if first.setdefault(each.value, each) is each]


def _listing(m: Machine, module: Module, type_name: str, found: list[Member], with_names: bool) -> Seq:
    m.values.picks.note_whole(module)
    values: list[Value] = [
        m.values.sequence("tuple", (_name_of(m, each), each.value)) if with_names else each.value for each in found
    ]
    is_partial = is_open(m, module)
    listing = m.values.sequence(type_name, values, not is_partial and all(each.is_exact for each in found))
    if is_partial:
        listing.fields[Key.OPEN] = NONE
    return listing


def _name_of(m: Machine, member: Member) -> Value:
    if member.is_exact:
        return Const(member.name)
    name = m.values.plain()
    if isinstance(member.value, Module) or member.value.is_parameter:
        name.pattern = member.name
    return name


@MODULE_METHODS.on("buffers", "named_buffers", "extra_repr")
def _inert(m: Machine, module: Module, name: str, call: Call) -> Value:
    return m.values.untracked()


@MODULE_METHODS.on("state_dict")
def _state_dict(m: Machine, module: Module, name: str, call: Call) -> Value:
    span, leaves = m.span(call.site), leaves_in(m, module)
    if is_constant(call.keywords.get("keep_vars", FALSE), False):
        return Symbol(m.builder.cut(span, name, Cut.STATE_DICT, leaves), Kind.UNKNOWN)
    versions = (node for member in parameters(m, module) for node in m.values.nodes_in(member.value))
    current = {leaf_of(node): node for node in versions}  # A frozen parameter stays frozen.
    return Symbol(m.builder.computed(span, name, [Edge(current.get(leaf, leaf)) for leaf in leaves]), Kind.UNKNOWN)


@MODULE_METHODS.on("requires_grad_")
def _requires_grad(m: Machine, module: Module, name: str, call: Call) -> Value:
    wanted = truth_of(m, call.argument(0, "requires_grad") or TRUE)
    m.values.picks.note_whole(module)
    for member in parameters(m, module):
        assert type(member.value) is Symbol
        set_flag(m, member.value, wanted, m.span(call.site))
    return module


@MODULE_METHODS.on("zero_grad")
def _zero_grad(m: Machine, module: Module, name: str, call: Call) -> Value:
    m.builder.emit(ZeroGrad, m.span(call.site), None if is_open(m, module) else frozenset(leaves_in(m, module)))
    return NONE


@MODULE_METHODS.on("add_module", "register_module", "register_parameter", "register_buffer")
def register(m: Machine, module: Module, name: str, call: Call) -> Value:
    value = call.argument(1, "module") or call.argument(1, "param") or call.argument(1, "tensor") or NONE
    key, numbered = text_of(call.argument(0, "name")), containers.items_in(module)
    if key and key.isdecimal() and int(key) < numbered.lead:
        container_method(m, module, "__setitem__", call.with_args(Const(int(key)), value))
    elif key:
        m.set(module, key, value, call.site)
        if name == "register_buffer":
            m.heap.edit(module.sites).pop(key, None)
    elif name != "register_buffer":
        add_members(m, module, Items((value,), False), call)
    return NONE


@MODULE_METHODS.on("__setattr__")
def _set_attribute(m: Machine, module: Module, name: str, call: Call) -> Value:
    return m.call(External("builtins.setattr"), call.with_args(module, *call.args))


@MODULE_METHODS.on("apply")
def _apply(m: Machine, module: Module, name: str, call: Call) -> Value:
    action = call.argument(0, "fn")
    function = action.function if type(action) is Bound else action
    if action is None or type(function) is not Function:
        forget_frozen_flags(m)
    elif (
        guesses.SETS_FLAGS.search(function.text)
        or guesses.SETS_STATE.search(function.text)
        or _may_spoil_weights(m, module, function.text, call)
    ):
        for member in descendants(m, module):
            if type(member.value) is Module:
                m.call(action, Call(call.site, [member.value], {}, is_discarded=True))
    m.heap.edit(module).is_touched = True
    return module


def _may_spoil_weights(m: Machine, module: Module, text: str, call: Call) -> bool:
    """Returns whether an initialiser is worth following. A library's model has no layers to follow it into."""
    if not guesses.DRAWS_WEIGHTS.search(text):
        return bool(guesses.FILLS_WEIGHTS.search(text))
    if any(each.value.memo.get(IS_CONSTANT) for each in parameters(m, module)):
        return True
    leaves = leaves_in(m, module)
    for leaf in (leaf for leaf in leaves if leaf.layer and leaf.layer.is_outside and guesses.MAIN_LAYERS.search(text)):
        m.builder.emit(Fill, m.span(call.site), leaf, is_random=True)
    return any(layer.loads for leaf in leaves if leaf.layer for layer in leaf.layer.lineage)


@MODULE_METHODS.on("save_hyperparameters")
def _save_hyperparameters(m: Machine, module: Module, name: str, call: Call) -> Value:
    """Lightning keeps the arguments of the constructor that calls this."""
    given = call.argument(0)
    saved = given if type(given) is Mapping else settings(m)
    if given is None:
        saved.fields |= {key: value for key, value in m.stack.scope.fields.items() if not isinstance(value, Module)}
    m.heap.write(module, "hparams", saved if m.world else m.values.untracked())
    return NONE


@MODULE_METHODS.on("get_submodule", "get_parameter")
def _fetch(m: Machine, module: Module, name: str, call: Call) -> Value:
    wanted = text_of(call.argument(0))
    found = next((member.value for member in descendants(m, module) if member.name == wanted), None)
    return found or unknown_call(m, module, call)
