from __future__ import annotations

from collections.abc import Iterator

from gradpath_rules.flow.events import (
    Fill,
)
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.measurements import (
    Start,
    Weight,
)
from gradpath_rules.flow.nodes import Layer, Node, Origin
from gradpath_rules.queries.naming import modules_of, quoted
from gradpath_rules.queries.structure import (
    backpropagated,
)
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code

_MOST = 0.8


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    wiped: dict[Layer, dict[Node, Fill]] = {}
    for fill in (each for each in graph.all(Fill) if each.is_random and each.leaf.layer):
        assert fill.leaf.layer
        lineage = fill.leaf.layer.lineage
        loads = [(layer, load) for layer in lineage for load in layer.loads]
        if any(load.guard is None or load.time > fill.time for _, load in loads):
            continue
        loaded = [layer for layer, load in loads if load.guard is not None and fill.moment.guard <= load.guard]
        is_pretrained = lineage[0].is_outside and lineage[0].is_prepared and fill.moment.guard <= fill.leaf.moment.guard
        for layer in loaded or lineage[: int(is_pretrained)]:
            wiped.setdefault(layer, {})[fill.leaf] = fill
    for layer, fills in wiped.items():
        own = [
            node for node in graph.nodes if node.origin is Origin.LEAF and node.layer and layer in node.layer.lineage
        ]
        matrices = [leaf for leaf in own if leaf.layer and leaf.name != "bias" and "Norm" not in leaf.layer.kind]
        if all(leaf in fills for leaf in matrices):
            fill = next(iter(fills.values()))
            yield Finding(
                fill.span,
                f"This initialises `{layer.full_name}` again, which wipes its loaded weights",
                calls=fill.moment.calls,
                victims=(layer.full_name,),
                repair="Initialise only the new layers, or load afterwards",
            )


def check_run(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    by_model: dict[Layer, dict[Node, Weight]] = {}
    for leaf, weight in graph.measured.weights.items():
        if weight.was_loaded and leaf.layer:
            by_model.setdefault(leaf.layer.root, {})[leaf] = weight
    for loaded in by_model.values():
        wiped = {leaf: weight for leaf, weight in loaded.items() if weight.start is Start.FRESH}
        share = sum(each.size for each in wiped.values()) / max(1, sum(each.size for each in loaded.values()))
        if share >= _MOST and not graph.ask(backpropagated).isdisjoint(wiped):
            place = max(wiped.values(), key=lambda weight: weight.size).filled
            victims = modules_of(list(wiped), graph.measured.weights.keys() - loaded.keys())
            message = f"This initialises {quoted(victims)} again, which wipes {share:.0%} of the loaded weights"
            repair = "Initialise only the new layers, or load afterwards"
            if place:
                yield Finding(place.span, message, calls=place.moment.calls, victims=victims, repair=repair)


RULE = Rule(
    code="GP312",
    name="loaded-weights-reset",
    summary="Weights are loaded, and then initialised again.",
    explanation="""
    An initialiser that is meant for a new head, and is applied to the whole model, wipes what was loaded. The rule
    speaks when it overwrites four fifths of the loaded weights. Resetting the last few layers is left alone.
    """,
    example=Example(
        """
  import torch

  model = torch.nn.Sequential(torch.nn.Linear(6, 6), torch.nn.Linear(6, 1))
  model[0].load_state_dict({"weight": torch.eye(6), "bias": torch.zeros(6)})
- for layer in model:
+ for layer in model[1:]:
      torch.nn.init.normal_(layer.weight, std=0.02)
  model(torch.ones(6)).backward()
  assert model[0].weight[0, 0] == 1, "wiped"
""",
        "AssertionError: wiped",
    ),
    check=check,
    check_run=check_run,
)
