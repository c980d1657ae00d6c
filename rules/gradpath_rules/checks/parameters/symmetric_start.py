from __future__ import annotations

from collections.abc import Iterator

from gradpath_rules.flow.events import (
    Backward,
    Fill,
    Step,
)
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node, Origin
from gradpath_rules.queries.naming import subject
from gradpath_rules.queries.reach import UNKNOWN, Reach
from gradpath_rules.queries.runs.zeros import symmetric_layers, zeroed
from gradpath_rules.queries.steps import (
    accumulations,
)
from gradpath_rules.queries.structure import (
    victims_of,
)
from gradpath_rules.queries.walks import ancestors, in_order, is_recorded
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

_MIXING = ("linear", "matmul", "mm", "conv1d", "conv2d", "conv3d", "embedding")


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    """It takes a loss all of whose layers start at constants. With one that is random, the others may wake."""
    latest = {fill.leaf: fill for fill in graph.all(Fill)}
    backward = next(iter(accumulations(graph)), None)
    if not (backward and graph.has(Step)) or graph.ask(Reach).live[backward.root] & UNKNOWN:
        return
    mixing = [node for node in ancestors([backward.root], is_recorded) if node.operator in _MIXING]
    weights = in_order(
        {
            edge.source
            for node in mixing
            for edge in node.edges
            if edge.source.origin is Origin.LEAF and edge.source.name != "bias"
        }
    )
    places = [_constant_start(leaf, latest.get(leaf), backward) for leaf in weights]
    is_deep = any(not ancestors([node], is_recorded).isdisjoint(set(mixing) - {node}) for node in mixing)
    products = (node for node in ancestors([backward.root], is_recorded) if node.operator in ("mul", "matmul", "bmm"))
    is_deep |= any(sum(edge.source in mixing for edge in node.edges) == 2 for node in products)
    if is_deep and len(weights) > 1 and all(places) and places[0]:
        victims = victims_of(graph, weights[:-1])
        message = (
            f"{subject(victims, 'gets')} the same gradient for each unit: all the units start with the same weights"
        )
        calls = latest[weights[0]].moment.calls if weights[0] in latest else ()
        yield Finding(
            places[0],
            message,
            calls=calls,
            victims=victims,
            repair="Start the weights at random, as torch does by default",
        )


def _constant_start(leaf: Node, fill: Fill | None, backward: Backward) -> Span | None:
    if leaf.layer and any(layer.may_rest for layer in leaf.layer.lineage):
        return None
    if fill:
        return fill.span if not fill.is_random and fill.happens_whenever(backward) else None
    return leaf.span if leaf.operation in ("zeros", "ones") else None


def check_run(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    by_place: dict[Span, list[Node]] = {}
    for leaf in graph.ask(symmetric_layers):
        filled = graph.measured.weights[leaf].filled
        by_place.setdefault(filled.span if filled else leaf.span, []).append(leaf)
    for span, leaves in by_place.items():
        victims = victims_of(graph, leaves)
        harm = "only zeros" if leaves[0] in graph.ask(zeroed) else "the same gradient for each unit"
        message = f"{subject(victims, 'gets')} {harm}: all the units start with the same weights"
        yield Finding(span, message, victims=victims, repair="Start the weights at random, as torch does by default")


RULE = Rule(
    code="GP313",
    name="symmetric-start",
    summary="All the units of a hidden layer start alike, and so stay alike.",
    explanation="""
    Units with the same weights get the same gradient, so the layer never has more than one. If they are zeros, it gets
    no gradient at all. A last layer, or one factor of an adapter, may well start at zero: its units soon differ, and
    the rule is silent.
    """,
    example=Example(
        """
  import torch

  torch.manual_seed(0)
  model = torch.nn.Sequential(torch.nn.Linear(2, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1))
  for parameter in model.parameters():
-     torch.nn.init.constant_(parameter, 0.1)
+     torch.nn.init.normal_(parameter, std=0.1)
  optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
  for x in torch.randn(3, 8, 2):
      optimizer.zero_grad()
      (model(x) - x[:, :1]).square().mean().backward()
      optimizer.step()
  assert not model[0].weight[0].equal(model[0].weight[1]), "all alike"
""",
        "AssertionError: all alike",
    ),
    check=check,
    check_run=check_run,
)
