"""Signs that a value or a model is not meant to learn. What the program does counts first, and a name breaks ties."""

from __future__ import annotations

from gradpath_rules import guesses
from gradpath_rules.flow.events import Backward, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Fact, Flow, Layer, Load, Node, Origin
from gradpath_rules.queries.walks import ancestors


def is_named_as_target(node: Node) -> bool:
    return node.name is not None and guesses.TARGET.search(node.name) is not None


def may_be_fixed(leaf: Node) -> bool:
    return any(layer.may_rest for layer in _lineage(leaf)) or _sounds_fixed(leaf)


def is_fresh(leaf: Node) -> bool:
    """Returns whether the leaf is a layer's weight that starts random on every path."""
    return _is_weight(leaf) and not may_be_fixed(leaf)


def random_weights(graph: FlowGraph) -> set[Node]:
    """The weights that are random when training starts, unless it resumes, and so are of no use untrained.

    A load that may not happen, of a module whose other parts are trained, resumes a run. It chooses nothing.
    """
    step = next(iter(graph.all(Step)), None)
    trained = {layer for each in graph.optimizers for leaf in each.parameters for layer in _lineage(leaf)}

    def is_chosen(layer: Layer) -> bool:
        if layer.is_prepared or layer.is_evaluating or (layer.loads and layer not in trained):
            return True
        return any(step is None or _surely_precedes(load, step) for load in layer.loads)

    weights = {node for node in graph.nodes if node.origin is Origin.LEAF and _is_weight(node)}
    weights -= _filled_by_hand(graph) | (weights - _predicting(graph))
    return {leaf for leaf in weights if not (any(map(is_chosen, _lineage(leaf))) or _sounds_fixed(leaf))}


def _surely_precedes(load: Load, step: Step) -> bool:
    return load.time < step.time and load.guard is not None and load.guard <= step.moment.guard


def _filled_by_hand(graph: FlowGraph) -> set[Node]:
    """The weights whose `state_dict()` is copied into."""
    copies = (node for node in graph.nodes if node.operation == "copy")
    behind = ancestors(copies, lambda edge: edge.flow is not Flow.CUT)
    return {edge.source for node in behind if node.cut is Cut.STATE_DICT for edge in node.edges}


def _predicting(graph: FlowGraph) -> set[Node]:
    """All that goes into a loss other than as its target. A random target, as in distillation, is meant to rest."""
    return ancestors((each.root for each in graph.all(Backward)), lambda edge: not edge.is_target)


def _is_weight(leaf: Node) -> bool:
    return leaf.layer is not None and (leaf.requires_grad is Fact.MUST or leaf.layer.is_outside)


def _lineage(leaf: Node) -> list[Layer]:
    return leaf.layer.lineage if leaf.layer else []


def _sounds_fixed(leaf: Node) -> bool:
    """The names of classes and of their attributes count. That of a variable does not."""
    lineage = _lineage(leaf)
    names = [leaf.name or "", *(layer.name or "" for layer in lineage[:-1]), *(layer.kind for layer in lineage)]
    return any(guesses.TARGET.search(name) or guesses.PRETRAINED.search(name) for name in names[not lineage :])
