"""Recording what a module holds without registering it, and the layers that a `forward` builds."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from gradpath.analysis.python.classes.ancestry import ancestry_of, inherits_module
from gradpath.analysis.python.containers import items_in
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.parameters import is_open, members, parameters
from gradpath.analysis.state.values import (
    Instance,
    Items,
    Key,
    Kind,
    Mapping,
    Module,
    OneOf,
    Seq,
    Symbol,
    Value,
    alternatives,
)
from gradpath.analysis.torch.tensors.constructors import IS_DRAWN
from gradpath.source.skimming import lines_of
from gradpath_rules.flow.local_events import Holding, ModuleAttribute, NewLayerCalled
from gradpath_rules.flow.nodes import Cut, Fact, Origin

_Trainable = Module | Symbol


def note_call(m: Machine, layer: Module) -> None:
    """The layer has weights, and is being called."""
    forward = next((f for f in reversed(m.stack.frames) if f.function and f.function.name == "forward"), None)
    if forward is None or type(forward.receiver) is not Module or layer.born < forward.scope.born:
        return

    owner = forward.receiver.layer
    is_frozen = all(m.values.node_of(each.value).cut is Cut.FROZEN for each in parameters(m, layer))

    def record() -> None:
        root, own = layer.layer.root, [member.value for member in parameters(m, layer)]
        m.builder.emit(
            NewLayerCalled,
            layer.layer.span,
            layer.layer.kind,
            is_attached=root is owner.root,
            has_chosen_weights=layer.is_touched or layer.layer.may_rest or root.may_rest or is_frozen,
            is_optimised=any(map(_is_optimised, own)),
            builders=m.values.node_of(own[0]).moment.calls if own else (),
        )

    m.worklist.postponed.append(record)


def record_attributes(m: Machine, module: Module) -> None:
    """Call it when all the code that might register or optimise the module's trainables has been seen."""
    if module.cls is None or module.layer.may_rest:
        return
    ancestry = ancestry_of(m, module.cls)
    if ancestry.defines("parameters") or ancestry.defines("named_parameters") or ancestry.defines("__setattr__"):
        return  # The class decides for itself what is registered.
    is_module = partial(inherits_module, m, ancestry)
    for name, span in module.sites.items():
        for value in alternatives(module.fields.get(name) or m.values.untracked()):
            if type(value) is Symbol:
                if value.kind is Kind.TENSOR and not (value.is_parameter or value.is_optimised):
                    tensor, is_drawn = m.values.node_of(value), value.memo.get(IS_DRAWN, False)
                    m.builder.emit(ModuleAttribute, span, name, is_module, tensor=tensor, is_drawn=is_drawn)
            elif not isinstance(value, Module):
                found = list(_hidden(value, module, (), set()))
                if type(value) is Mapping and any(held.is_registered for held, _ in found):
                    continue  # It is a table to choose from.
                if found and _lists_only_samples(m, module):
                    continue
                hidden = (each for each in found if not each[0].is_registered)
                if holdings := tuple(_holding(m, module, held, path) for held, path in hidden):
                    is_container = isinstance(value, (Seq, Mapping))
                    m.builder.emit(ModuleAttribute, span, name, is_module, holdings=holdings, is_container=is_container)


def _holding(m: Machine, owner: Module, held: _Trainable, path: tuple[Value, ...]) -> Holding:
    containers = []
    for container in path:
        is_direct_parameter = container is path[-1] and type(held) is Symbol and held.kind is Kind.TENSOR
        if isinstance(container, (Seq, Mapping)) and container.site:
            shape = "List" if isinstance(container, Seq) else "Dict"
            containers.append((container.site, ("Parameter" if is_direct_parameter else "Module") + shape))
    if isinstance(held, Module):
        registered = {each.value for each in parameters(m, owner)}  # A `ParameterList` may hold them as well.
        found = [each.value for each in parameters(m, held) if each.value not in registered]
        is_trainable = any(m.values.node_of(each).requires_grad is Fact.MUST or _has_weights(m, each) for each in found)
        is_optimised = any(map(_is_optimised, found))
        return Holding(held.layer.span, tuple(containers), is_trainable, is_optimised, held.layer.may_rest)
    if held.is_parameter or held.kind is Kind.TENSOR:
        node = m.values.node_of(held)
        is_initial = held.is_parameter or (node.origin is Origin.LEAF and not node.edges and node.time < owner.built_at)
        is_trainable, is_optimised = is_initial and node.requires_grad is Fact.MUST, held.is_optimised
    else:
        is_frozen = held.weights is not None and m.values.node_of(held.weights).cut is Cut.FROZEN
        is_trainable = held.kind is Kind.MODULE and not (is_frozen or held.is_evaluating) and _has_weights(m, held)
        is_optimised = held.weights is not None and held.weights.is_optimised
    return Holding(held.node.span, tuple(containers), is_trainable, is_optimised, is_prepared=False)


def _lists_only_samples(m: Machine, owner: Module) -> bool:
    """A `ParameterList` that was filled with others' weights, in a loop, may hold those of any listed layer."""
    lists = (each.value for each in members(m, owner) if type(each.value) is Module)
    sampled = (each for each in lists if each.layer.kind == "ParameterList" and not items_in(each).exact)
    return any(m.values.node_of(item).layer is not each.layer for each in sampled for item in items_in(each).values)


def _hidden(
    value: Value, owner: Module, path: tuple[Value, ...], seen: set[Value]
) -> Iterator[tuple[_Trainable, tuple[Value, ...]]]:
    """The modules and tensors inside plain containers, each with the containers on the way to it."""
    if value in seen:
        return
    seen.add(value)
    if isinstance(value, (Module, Symbol)):
        # One that is older than its owner was handed in, and may well be trained by its maker.
        if value.born > owner.born:
            yield value, path
    elif type(value) is OneOf or type(value) is Items:
        for inner in value.values if type(value) is Items else alternatives(value):
            yield from _hidden(inner, owner, path, seen)
    elif isinstance(value, (Seq, Mapping, Instance)) and not (type(value) is Instance and len(path) > 0):
        is_pair = type(value) is Seq and value.site is None and value.type == "tuple"
        for key, inner in list(value.fields.items()):
            if key is not Key.OPEN and (type(value) is not Instance or isinstance(inner, (Seq, Mapping, Module))):
                yield from _hidden(inner, owner, path if is_pair else (*path, value), seen)


def _is_optimised(parameter: Module | Symbol) -> bool:
    return type(parameter) is Symbol and parameter.is_optimised


def is_weightless(m: Machine, opaque: Symbol) -> bool:
    """Returns whether the module that was not followed is a fixed transform, with nothing that could be a layer."""
    cls, call = opaque.built_by or (None, None)
    if cls is None or call is None:
        return False
    with m.budget.side_task(), m.branches.dry_run():
        built = m.call(cls, call)
        if type(built) is not Module or parameters(m, built) or is_open(m, built) or m.is_exhausted():
            return False
        text = lines_of(cls.node, cls.scope.source)
        return not any(f"self.{name}(" in text for name in built.fields)


def _has_weights(m: Machine, opaque: Module | Symbol) -> bool:
    """Build the module that was not followed, now that the answer matters."""
    if type(opaque) is not Symbol or opaque.built_by is None:
        return False
    cls, call = opaque.built_by
    if cls is None or call is None:
        return True
    with m.budget.side_task(), m.branches.dry_run():
        built = m.call(cls, call)
        return type(built) is Module and any(
            m.values.node_of(each.value).requires_grad for each in parameters(m, built)
        )
