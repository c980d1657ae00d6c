from __future__ import annotations

from collections.abc import Iterable, Iterator

from gradpath_rules.flow.events import (
    Optimizer,
)
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.measurements import (
    Sample,
)
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.escapes import is_handed_over
from gradpath_rules.queries.naming import subject
from gradpath_rules.queries.runs.trends import vanishing
from gradpath_rules.queries.steps import (
    stepped_optimizers,
)
from gradpath_rules.queries.structure import (
    victims_of,
)
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code

_STUCK = 0.2
_FEWEST_SAMPLES = 3


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for optimizer in stepped_optimizers(graph) if graph.complete else ():
        if optimizer.has_zero_rate and graph.is_program and not is_handed_over(graph, optimizer):
            victims = victims_of(graph, optimizer.parameters)
            message = f"{subject(victims, 'does')} not move: the learning rate is 0"
            yield Finding(optimizer.span, message, victims=victims, repair="Set a rate above zero")


def check_run(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    measured = graph.measured
    for optimizer in stepped_optimizers(graph):
        samples = [each for each in measured.samples if each.rates.get(optimizer)]
        rates = [max(each.rates[optimizer]) for each in samples]
        if len(samples) < _FEWEST_SAMPLES or rates[-1] > rates[0] or optimizer not in measured.stock:
            continue
        shares = {leaf: _moved(leaf, samples) for leaf in optimizer.parameters if leaf in measured.weights}
        fed = {leaf: share for leaf, share in shares.items() if share is not None}
        stuck = [leaf for leaf, share in fed.items() if share < _STUCK]
        if not stuck or _size(graph, stuck) < _size(graph, fed) / 2 or _is_explained(graph, optimizer, samples):
            continue
        victims, dtype = victims_of(graph, stuck), measured.weights[stuck[0]].dtype
        if not any(rates):
            cause, repair = "the learning rate is 0", "Set a rate above zero, and step any scheduler that warms it up"
        else:
            moved = sum(fed[leaf] * measured.weights[leaf].size for leaf in stuck) / _size(graph, stuck)
            cause = f"at a rate of {rates[-1]:.3g}, {1 - moved:.0%} of its updates round away in {dtype}"
            repair = "Raise the rate" + ", or keep the weights in float32 and use autocast" * dtype.endswith("16")
        yield Finding(optimizer.span, f"{subject(victims, 'does')} not move: {cause}", victims=victims, repair=repair)


def _moved(leaf: Node, samples: list[Sample]) -> float | None:
    shares = (each.updates[leaf].moved for each in samples if leaf in each.updates)
    return max((share for share in shares if share is not None), default=None)


def _size(graph: FlowGraph, leaves: Iterable[Node]) -> int:
    return sum(graph.measured.weights[leaf].size for leaf in leaves)


def _is_explained(graph: FlowGraph, optimizer: Optimizer, samples: list[Sample]) -> bool:
    """A gradient that is all but zero is a fault of its own, and a schedule may begin with a pause."""
    if not any(any(each.rates[optimizer]) for each in samples):
        return not graph.complete and any(
            each.optimizer is optimizer for each in graph.measured.schedulers if each.calls
        )
    greatest = max(each.gradients.get(leaf) or 0 for each in samples for leaf in optimizer.parameters)
    return bool(graph.ask(vanishing)) or greatest < 1e-4


RULE = Rule(
    code="GP412",
    name="stuck-weights",
    summary="The optimizer steps on real gradients, and the weights do not move.",
    explanation="""
    Either the rate is zero, or each update is smaller than the gap between two numbers of the weights' type and is
    rounded away. bfloat16 keeps about three digits. A run speaks when half of an optimizer's weights are stuck in
    every step that was sampled. A warm-up, whose rate is still rising, is left alone.
    """,
    example=Example(
        """
  import torch

  w = torch.ones(8, requires_grad=True)
- optimizer = torch.optim.SGD([w], lr=0)
+ optimizer = torch.optim.SGD([w], lr=1e-4)
  for _ in range(3):
      optimizer.zero_grad()
      w.sum().backward()
      optimizer.step()
  assert (w != 1).all(), "never changes"
""",
        "AssertionError: never changes",
    ),
    check=check,
    check_run=check_run,
)
