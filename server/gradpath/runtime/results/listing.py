"""The tensors and layers that a result lists."""

from __future__ import annotations

from dataclasses import replace

from gradpath.runtime.probe.records import Description
from gradpath.runtime.results.histories import histories
from gradpath.runtime.results.observation import Observation
from gradpath.runtime.results.result import LayerResult, TensorResult
from gradpath.runtime.results.states import ObservedGradients
from gradpath_rules.flow.nodes import Layer, Node
from gradpath_rules.queries.gradient_states import Gradient, combined
from gradpath_rules.span import Span


def list_tensors(seen: Observation, gradients: ObservedGradients) -> list[TensorResult]:
    """Returns the tensors in source order. A parameter appears once, where the user's code first assigns it."""
    unlisted = dict.fromkeys(_parameters_in_play(seen))
    tensors = []
    for variable in seen.variables.values():
        node = variable.nodes[-1].leaf or variable.nodes[-1]
        is_parameter = node in unlisted and all((each.leaf or each) is node for each in variable.nodes)
        if is_parameter:
            del unlisted[node]
        name = node.name if is_parameter and node.layer and node.name else variable.name
        tensors.append(
            _result(name, variable.span, gradients.of(variable.nodes), variable.description, node, is_parameter)
        )
    for node in unlisted:
        description = seen.parameters[node].description
        name = node.name or f"{node.operation}(...)"
        tensors.append(_result(name, node.span, gradients.of([node]), description, node, True, is_assigned=False))
    tensors = [_with_history(tensor, seen) if tensor.is_parameter else tensor for tensor in tensors]
    return sorted(tensors, key=lambda tensor: (tensor.span, tensor.node.time))


def list_layers(seen: Observation, tensors: list[TensorResult]) -> list[LayerResult]:
    held: dict[Layer, list[TensorResult]] = {layer: [] for layer in seen.layers}
    for tensor in sorted(tensors, key=lambda tensor: tensor.node.time):
        layer = tensor.node.layer if tensor.is_parameter else None
        while layer:
            held.setdefault(layer, []).append(tensor)
            layer = layer.parent
    return [_layer_result(layer, parameters) for layer, parameters in held.items() if parameters]


def _with_history(tensor: TensorResult, seen: Observation) -> TensorResult:
    _, _, since, optimizer, has_moved = seen.graph.ask(histories)[tensor.node]
    holder = optimizer and (optimizer.name or optimizer.algorithm)
    return replace(tensor, since=since, optimizer=holder or None, has_moved=has_moved)


def _parameters_in_play(seen: Observation) -> list[Node]:
    """A run of one function leaves out any model that the file built and the function never touched."""
    used = {
        edge.source.leaf or edge.source for node in seen.graph.nodes if node.time > seen.start for edge in node.edges
    }
    fresh = [node for node in seen.parameters if node.time > seen.start or node in used]
    models = {node.layer.root for node in fresh if node.layer}
    return list(
        dict.fromkeys([*fresh, *(node for node in seen.parameters if node.layer and node.layer.root in models)])
    )


def _result(
    name: str,
    span: Span,
    gradient: Gradient,
    description: Description,
    node: Node,
    is_parameter: bool,
    is_assigned: bool = True,
) -> TensorResult:
    return TensorResult(
        name, span, gradient.state, gradient.norm, *description, gradient.cause, node, is_parameter, is_assigned
    )


def _layer_result(layer: Layer, parameters: list[TensorResult]) -> LayerResult:
    state, norm, cause = combined([parameter.gradient for parameter in parameters])
    return LayerResult(layer.full_name, layer.kind, layer.span, state, norm, cause, tuple(parameters), layer)
