"""Trainables that a module holds and does not register, or builds anew on every call."""

from __future__ import annotations

from collections.abc import Iterator

from gradpath.analysis.core.machine import Machine
from gradpath.analysis.core.notes import CLASS, WEIGHTS
from gradpath.analysis.core.values import (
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
from gradpath.analysis.language.ancestry import ancestry_of, inherits_module
from gradpath.analysis.language.members import parameters
from gradpath_rules.flow.nodes import Fact, Origin
from gradpath_rules.flow.slips import BareTensor, BuiltInForward, Unregistered
from gradpath_rules.queries.walks import leaf_of
from gradpath_rules.span import Span

_BUILDING_STEPS = 2_000
_Trainable = Module | Symbol


def note_call(m: Machine, layer: Module) -> None:
    """A layer with weights is called. If the present `forward` has just built it, they are new every time."""
    forward = next((f for f in reversed(m.frames) if f.function and f.function.name == "forward"), None)
    if forward is None or type(forward.receiver) is not Module or layer.born < forward.scope.born:
        return

    owner = forward.receiver.layer

    def judge() -> None:
        root = layer.layer.root
        is_kept = root is owner.root or layer.is_touched or layer.layer.is_prepared or root.is_prepared
        if not is_kept and not any(_is_optimised(member.value) for member in parameters(m, layer)):
            m.emit(BuiltInForward, layer.layer.span, layer.layer.kind)

    m.postponed.append(judge)


def judge_registration(m: Machine, module: Module) -> None:
    """Call it when all the code that might register or optimise the module's trainables has been seen."""
    if module.cls is None or module.layer.is_prepared:
        return
    ancestry = ancestry_of(m, module.cls)
    if ancestry.defines("parameters") or ancestry.defines("named_parameters") or ancestry.defines("__setattr__"):
        return
    for name, span in module.sites.items():
        for value in alternatives(module.fields.get(name) or m.datum()):
            if type(value) is Symbol:
                if _is_bare(m, value) and inherits_module(m, ancestry):
                    m.emit(BareTensor, span, name, m.node_of(value))
            elif not isinstance(value, Module):
                lost = [found for found in _hidden(value, module, (), set()) if _is_lost(m, module, found[0])]
                if lost and inherits_module(m, ancestry):
                    _note_unregistered(m, name, span, value, lost)


def _note_unregistered(
    m: Machine, name: str, span: Span, holder: Value, lost: list[tuple[_Trainable, tuple[Value, ...]]]
) -> None:
    wrappers: dict[Span, str] = {}
    for trainable, path in lost:
        for container in path:
            is_direct_parameter = container is path[-1] and type(trainable) is Symbol and trainable.kind is Kind.TENSOR
            if isinstance(container, (Seq, Mapping)) and container.site:
                shape = "List" if isinstance(container, Seq) else "Dict"
                wrappers[container.site] = ("Parameter" if is_direct_parameter else "Module") + shape
    trainable = lost[0][0]
    first = trainable.layer.span if isinstance(trainable, Module) else trainable.node.span
    is_direct = isinstance(holder, (Seq, Mapping))
    m.emit(Unregistered, span if is_direct else first, name, tuple(wrappers.items()) if is_direct else (), first)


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


def _is_lost(m: Machine, owner: Module, trainable: _Trainable) -> bool:
    if trainable.is_adopted:
        return False
    if isinstance(trainable, Module):
        found = [member.value for member in parameters(m, trainable)]
        is_trainable = any(m.node_of(each).requires_grad is Fact.MUST or _has_weights(m, each) for each in found)
        return is_trainable and not trainable.layer.is_prepared and not any(_is_optimised(each) for each in found)
    if trainable.is_parameter:
        return m.node_of(trainable).requires_grad is Fact.MUST and not trainable.is_optimised
    if trainable.kind is Kind.TENSOR:
        node = m.node_of(trainable)
        is_initial = node.origin is Origin.LEAF and not node.edges and node.time < owner.built_at
        return is_initial and node.requires_grad is Fact.MUST and not trainable.is_optimised
    weights = trainable.memo.get(WEIGHTS)
    return trainable.kind is Kind.MODULE and not (weights and weights.is_optimised) and _has_weights(m, trainable)


def _is_optimised(parameter: Module | Symbol) -> bool:
    return type(parameter) is Symbol and parameter.is_optimised


def _has_weights(m: Machine, opaque: Module | Symbol) -> bool:
    """Build the module that was not followed, now that the answer matters."""
    if type(opaque) is not Symbol or CLASS not in opaque.memo:
        return False
    cls, call = opaque.memo[CLASS]
    if cls is None:
        return True
    is_deep, m.is_deep, m.step_limit, m.foreign_steps = m.is_deep, True, m.steps + _BUILDING_STEPS, 0
    with m.shadow():
        built = m.call(cls, call)
        found = type(built) is Module and any(m.node_of(each.value).requires_grad for each in parameters(m, built))
    m.is_deep = is_deep
    return found


def _is_bare(m: Machine, tensor: Symbol) -> bool:
    if tensor.is_parameter or tensor.is_optimised or tensor.kind is not Kind.TENSOR:
        return False
    node = m.node_of(tensor)
    if node.requires_grad is not Fact.MUST:
        return False
    if node.origin is Origin.LEAF:
        return not node.edges
    # What `nn.Parameter(...).to(device)` or `nn.Parameter(...) * 0.1` leaves: made from a leaf that nothing holds.
    leaves = [edge.source for edge in node.edges if edge.source.requires_grad]
    return (
        not leaf_of(node)
        and len(leaves) == 1
        and leaves[0].origin is Origin.LEAF
        and node.span.contains(leaves[0].span)
    )
