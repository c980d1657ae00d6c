"""Putting the recorded modules together, and naming their parameters as the user would."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from gradpath.runtime.probe.records import Module
from gradpath_rules.flow.nodes import Layer, Node
from gradpath_rules.span import Span

_WRAPPED = re.compile(r"_orig_mod|_\w+_wrapped_module")
_FOUND = "tensor"
"""The operation of a parameter that was made out of sight, whose own span is only where it was first used."""


def assemble(
    records: Mapping[int, Module], nodes: Mapping[int, Node], place: Callable[[Module], Span], has_optimizer: bool
) -> dict[int, Layer]:
    """Returns the layers in order of construction. One that no line of the user's made is shown with its model."""
    modules = [records[number] for number in sorted(records)]
    layers = {each.id: Layer(each.kind, place(each), each.name, is_prepared=each.is_loaded) for each in modules}
    held = {child for module in modules for child in module.children.values()}
    for module in modules:
        layer = layers[module.id]
        if (inner := _unwrapped(module, records)) is not module:
            layers[inner.id].name = layers[inner.id].name or module.name
            continue
        is_anonymous = module.name is None and module.id not in held  # As is the DDP that a framework adds.
        for name, number in module.children.items():
            child = layers[_unwrapped(records[number], records).id] if number in records else None
            keeps_its_name = is_anonymous and child and child.name and child.name.isidentifier()
            if child and child.parent is None and child is not layer.root and not keeps_its_name:
                child.parent, child.name = layer, name
    for module in modules:
        layer = layers[module.id]
        if not module.stack:
            layer.span = layer.root.span
        for name, leaf in ((name, nodes[leaf]) for name, leaf in module.parameters.items()):
            if leaf.layer is None:
                leaf.layer, leaf.name = layer, f"{layer.full_name}.{name}"
                leaf.span = leaf.span if module.stack and leaf.operation != _FOUND else layer.span
    # A whole model in evaluation mode is meant to rest only beside another that is trained.
    resting = {layers[module.id] for module in modules if module.is_evaluating}
    is_beside_training = has_optimizer and any(each.parameters and not each.is_evaluating for each in modules)
    for layer in resting:
        layer.is_evaluating = is_beside_training or layer.root not in resting
    for node in nodes.values():
        if node.leaf:
            node.name = node.leaf.name
    return layers


def strictly_shared(records: Mapping[int, Module]) -> set[int]:
    """The parameters of each DDP that raises if one of them gets no gradient."""
    modules = [module for module in records.values() if module.needs_every_gradient]
    seen = {module.id for module in modules}
    for module in modules:
        children = set(module.children.values()).intersection(records) - seen
        modules += [records[number] for number in children]
        seen |= children
    return {leaf for module in modules for leaf in module.parameters.values()}


def _unwrapped(module: Module, records: Mapping[int, Module]) -> Module:
    """FSDP, `torch.compile` and checkpoint wrappers pass for the module that they hold."""
    seen = {module.id}
    while len(module.children) == 1 and not module.parameters:
        ((name, number),) = module.children.items()
        if not _WRAPPED.fullmatch(name) or number not in records or number in seen:
            break
        seen.add(number)
        module = records[number]
    return module
