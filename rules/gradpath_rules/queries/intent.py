"""Signs that a value or a model is not meant to learn. What the program does counts first, and a name breaks ties."""

from __future__ import annotations

from collections.abc import Collection

from gradpath_rules import guesses
from gradpath_rules.flow.events import Backward, ManualUpdate, Step, Write
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.measurements import Start
from gradpath_rules.flow.nodes import Cut, Fact, Flow, Layer, Load, Node, Origin
from gradpath_rules.queries.walks import ancestors, is_open


def is_named_as_target(node: Node) -> bool:
    return node.name is not None and guesses.TARGET.search(node.name) is not None


def may_be_fixed(leaf: Node) -> bool:
    """Returns whether anything suggests it. A caller that is out of sight may load a part that is named as usual."""
    lineage, names = _lineage(leaf), _names(leaf)
    is_named_so = any(map(guesses.AT_REST.search, names)) or any(map(guesses.BACKBONE.search, names[:-1]))
    return is_named_so or any(layer.may_rest for layer in lineage)


def are_loose(graph: FlowGraph, tensors: Collection[Node]) -> bool:
    """Returns whether they are plain tensors that nothing trains, so that their gradients are only looked at."""
    if graph.observed or not tensors or any(each.layer or each.operation == "weights" for each in tensors):
        return False
    trained = [leaf for each in graph.optimizers for leaf in (*each.parameters, *each.constants)]
    trained += [update.leaf for update in graph.all(ManualUpdate)]
    losses = (each.root for each in graph.all(Backward) if not ancestors([each.root]).isdisjoint(tensors))
    beside = ancestors([*losses, *tensors])
    return beside.isdisjoint(trained) and not any(node.layer or node.origin is Origin.UNKNOWN for node in beside)


def is_fresh(leaf: Node) -> bool:
    """Returns whether the leaf is a layer's weight that starts random on every path."""
    return _is_weight(leaf) and not may_be_fixed(leaf)


def random_weights(graph: FlowGraph) -> set[Node]:
    """The weights that are random when training starts, unless it resumes, and so are of no use untrained.

    A load that may not happen, of a module whose other parts are trained, resumes a run and chooses nothing. If it
    is partial, it may bring a backbone, but no layer that comes after all that is trained.
    """
    step = next(iter(graph.all(Step)), None)
    trained = {layer for each in graph.optimizers for leaf in each.parameters for layer in _lineage(leaf)}

    def is_chosen(leaf: Node, layer: Layer) -> bool:
        loads = [load for load in layer.loads if load.guard is None or load.time > leaf.time]
        is_new_head = layer.is_outside and leaf.layer is not layer and not loads
        # A run knows the start of each weight, also of one that is added to a loaded model.
        is_seen_fresh = leaf in graph.measured.weights and graph.measured.weights[leaf].start is Start.FRESH
        if (
            (layer.is_prepared and not (is_new_head or is_seen_fresh))
            or layer.is_evaluating
            or (loads and layer not in trained)
        ):
            return True
        if any(load.is_partial for load in loads) and leaf in graph.ask(_beneath_training):
            return True
        return any(step is None or _surely_precedes(load, step) for load in loads)

    weights = {node for node in graph.nodes if node.origin is Origin.LEAF and _is_weight(node)}
    weights -= _filled_by_hand(graph) | (weights - _predicting(graph))
    weights -= graph.measured.given
    unloaded = (leaf for leaf in weights if not any(is_chosen(leaf, layer) for layer in _lineage(leaf)))
    unnamed = (leaf for leaf in unloaded if not any(map(guesses.AT_REST.search, _names(leaf))))
    return {leaf for leaf in unnamed if graph.is_program or not any(map(guesses.BACKBONE.search, _names(leaf)[:-1]))}


def _surely_precedes(load: Load, step: Step) -> bool:
    return load.time < step.time and load.guard is not None and load.guard <= step.moment.guard


def _beneath_training(graph: FlowGraph) -> set[Node]:
    """All that goes into a layer which is trained."""
    fed = ancestors((each.root for each in graph.all(Backward)), is_open)
    trained = fed.intersection(leaf for each in graph.optimizers for leaf in each.parameters)
    return ancestors(node for node in fed if any(edge.source in trained for edge in node.edges))


def _filled_by_hand(graph: FlowGraph) -> set[Node]:
    """The weights whose `state_dict()` is copied or averaged into."""
    copies = [node for node in graph.nodes if node.operation == "copy"]
    copies += [node for write in graph.all(Write) for node in write.overwritten]
    behind = ancestors(copies, lambda edge: edge.flow is not Flow.CUT)
    return {edge.source for node in behind if node.cut is Cut.STATE_DICT for edge in node.edges}


def _predicting(graph: FlowGraph) -> set[Node]:
    """All that goes into a loss other than as its target. A random target, as in distillation, is meant to rest."""
    compared = [node for node in graph.nodes for edge in node.edges if edge.is_target]
    # A symmetric loss is often given its arguments the other way round.
    proper = (node for node in compared if any(edge.source.requires_grad for edge in node.edges if not edge.is_target))
    targets = {id(edge) for node in proper for edge in node.edges if edge.is_target}
    roots = (each.root for each in graph.all(Backward))
    return ancestors(roots, (lambda edge: id(edge) not in targets) if targets else None)


def _is_weight(leaf: Node) -> bool:
    return leaf.layer is not None and (leaf.requires_grad is Fact.MUST or leaf.layer.is_outside)


def _lineage(leaf: Node) -> list[Layer]:
    return leaf.layer.lineage if leaf.layer else []


def _names(leaf: Node) -> list[str]:
    """Those of its attributes and classes. That of the variable which holds the model says nothing."""
    lineage = _lineage(leaf)
    attributes = [leaf.name or "", *(layer.name or "" for layer in lineage[:-1])] if lineage else []
    return attributes + [layer.kind for layer in lineage]
