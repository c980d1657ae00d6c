from __future__ import annotations

from collections.abc import Iterator

from gradpath_rules.diagnostic import Related
from gradpath_rules.flow.events import Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.measurements import (
    Reading,
)
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.naming import subject
from gradpath_rules.queries.protocol.ledger import site_of
from gradpath_rules.queries.runs.trends import has_converged
from gradpath_rules.queries.runs.zeros import blockages
from gradpath_rules.queries.structure import (
    holder_of,
    place_of,
    readings_of,
    share_of,
    trained,
    victims_of,
)
from gradpath_rules.queries.walks import ancestors, in_order, is_recorded
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code

_RECTIFIERS = ("relu", "relu6")
_LEAST_SHARE = 0.1
_NEARLY_ALL = 0.95
_FEWEST_UNITS = 32


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    dead = [each for each in graph.ask(blockages) if each.node.operator in _RECTIFIERS]
    for node, victims, since in dead:
        if share_of(graph, victims) >= _LEAST_SHARE:
            harm = f"only zeros {f'since step {since}' if since > 1 else 'from the start'}"
            name = _name(graph, node, code)
            yield _finding(graph, node, victims, f"{harm}: every unit of {name} is dead", since > 1)
    for reading in readings_of(graph, *_RECTIFIERS) if not graph.has(Step) else ():
        behind = ancestors([reading.node], is_recorded).intersection(graph.ask(trained)) if reading.flat == 1 else set()
        victims = [leaf for leaf in in_order(behind) if not any(graph.norms.get(leaf, ()))]
        if share_of(graph, victims) >= _LEAST_SHARE:
            yield _finding(
                graph,
                reading.node,
                victims,
                f"only zeros: every unit of {_name(graph, reading.node, code)} is dead",
                False,
            )
            return
    by_layer: dict[object, list[Reading]] = {}
    for reading in readings_of(graph, *_RECTIFIERS) if not dead else ():
        if reading.flat is not None and (reading.operands[0].shape or (0,))[0] >= _FEWEST_UNITS:
            by_layer.setdefault((site_of(reading.node), reading.layer, reading.operands), []).append(reading)
    for first, *later in by_layer.values():
        latest = [each.flat or 0 for each in later if each.step > later[-1].step - 2]
        if len(latest) > 1 and min(latest) >= _NEARLY_ALL and (first.flat or 0) < 0.8:
            node = later[-1].node
            victims = in_order(ancestors([node], is_recorded).intersection(graph.ask(trained)))
            harm = f"little gradient: {latest[-1]:.0%} of the units of {_name(graph, node, code)} have died"
            if victims and not has_converged(graph, node):
                yield _finding(graph, node, victims, harm, has_died=True)
                return


def _name(graph: FlowGraph, node: Node, code: Code) -> str:
    layer = next((each.layer for each in graph.measured.readings if each.node is node), None)
    return (
        f"`{layer.full_name}`"
        if layer and layer.span == place_of(graph, node)
        else f"the ReLU of {code.cite(node.span)}"
    )


def _finding(graph: FlowGraph, node: Node, leaves: list[Node], harm: str, has_died: bool) -> Finding:
    victims, place = victims_of(graph, leaves), place_of(graph, node)
    message = f"{subject(victims, 'gets')} {harm}"
    if has_died and (optimizer := holder_of(graph, leaves)):
        related, repair = (Related(place, "These units are dead"),), "Lower the rate, warm it up, or use LeakyReLU"
        return Finding(optimizer.span, message, related=related, victims=victims, repair=repair)
    repair = "Centre the inputs and start the bias near zero, or use LeakyReLU"
    return Finding(place, message, calls=node.moment.calls, victims=victims, repair=repair)


RULE = Rule(
    code="GP602",
    name="dead-units",
    summary="A ReLU is zero for every sample, so nothing before it learns.",
    explanation="""
    A unit whose input is always negative passes no gradient, and never recovers. A rate that is too high kills units in
    a few steps; then the finding is on the optimizer. The rule speaks when a whole layer is dead and a tenth of the
    model lies behind it, or when 95% of a wide layer's units have died during the run.
    """,
    example=Example(
        """
  import torch

  torch.manual_seed(0)
  model = torch.nn.Sequential(torch.nn.Linear(2, 4), torch.nn.ReLU(), torch.nn.Linear(4, 1))
- torch.nn.init.constant_(model[0].bias, -9.0)
+ torch.nn.init.constant_(model[0].bias, 0.1)
  optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
  for _ in range(3):
      optimizer.zero_grad()
      (model(torch.randn(16, 2)) - 5).square().mean().backward()
      optimizer.step()
  assert model[0].weight.grad.any(), "only zeros"
""",
        "AssertionError: only zeros",
    ),
    check_run=check,
)
