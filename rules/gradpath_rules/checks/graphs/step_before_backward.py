from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gradpath_rules.diagnostic import Related, Severity
from gradpath_rules.fixes.recomputing import compute_after
from gradpath_rules.flow.events import Backward, Output, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Node
from gradpath_rules.queries.naming import called
from gradpath_rules.queries.protocol.displacement import displaced_leaves
from gradpath_rules.queries.protocol.overwrites import Need, needed_after, savers
from gradpath_rules.queries.protocol.reuse import reuses
from gradpath_rules.queries.reach import Reach
from gradpath_rules.queries.steps import accumulations
from gradpath_rules.queries.walks import ancestors, in_order, is_recorded
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


class EarlyStep(NamedTuple):
    step: Step
    weight: Node
    user: Node
    """The operation that saved the weight."""
    sink: Backward | Output


def early_steps(graph: FlowGraph) -> Iterator[EarlyStep]:
    # It takes one call to feed the step and another to fail. One through a freed graph fails for that reason first.
    if len(graph.all(Backward)) < 2 or graph.ask(reuses) or graph.ask(displaced_leaves):
        return
    saved = graph.ask(savers)
    for step in graph.all(Step):
        weights = {user: weight for weight in _moved_by(graph, step) for user in saved.get(weight, ())}
        need = needed_after(graph, step, list(weights))
        if need and need.sink.happens_whenever(step) and not _may_be_anothers(step, need):
            yield EarlyStep(step, weights[need.user], need.user, need.sink)


def _may_be_anothers(step: Step, need: Need) -> bool:
    """One loop runs each of several models, and the next trains them in turn. One model may stand for them all."""
    came_round, made_in = need.sink.moment.next_round_of(step.moment), need.user.moment.rounds
    if came_round is None:
        return False
    depth = need.sink.moment.rounds.index(came_round)
    return len(made_in) > depth and made_in[depth].loop != came_round.loop


def _moved_by(graph: FlowGraph, step: Step) -> list[Node]:
    """A step leaves alone the parameters that have no gradient."""
    backward = next((each for each in reversed(accumulations(graph)) if each.time < step.time), None)
    if backward is None:
        return []
    reach = graph.ask(Reach)
    fed = reach.leaves(reach.live[backward.root] & reach.mask(step.optimizer.parameters))
    frozen = {node.leaf for node in graph.ask(_freezes) if node.time < backward.time}
    return [leaf for leaf in fed if leaf not in frozen]


def _freezes(graph: FlowGraph) -> list[Node]:
    return [node for node in graph.nodes if node.cut is Cut.FROZEN]


def _stale(graph: FlowGraph, step: Step, root: Node) -> set[Node]:
    """What the root was computed from before the step, by way of the weights that it changes."""
    saved = graph.ask(savers)
    users = {user for weight in _moved_by(graph, step) for user in saved.get(weight, ())}
    stale: set[Node] = set()
    for node in in_order(each for each in ancestors((root,), is_recorded) if each.time < step.time):
        if node in users or any(edge.source in stale for edge in node.edges):
            stale.add(node)
    return stale


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for step, weight, user, sink in early_steps(graph):
        name = called(weight, "a weight")
        yield Finding(
            step.span,
            f"The backward call of {code.cite(sink.span)} raises: this changes {name}, which it still needs",
            Severity.ERROR,
            (Related(user.span, "This saves the weights for backward"), Related(sink.span, "This needs them")),
            [compute_after(step, _stale(graph, step, sink.root), code)],
            calls=step.moment.calls,
        )


RULE = Rule(
    code="GP505",
    name="step-before-backward",
    summary="An optimizer steps, and a later backward call goes through the weights as they were.",
    explanation="""
    A step changes the weights in place. A graph that was recorded before it, such as a generator's loss through the
    discriminator, or a hidden state kept with `retain_graph=True`, can then no longer be backpropagated.

    The fix runs that forward pass after the step: it moves the assignments there, or repeats those that the first
    backward call needs too. There is none for a graph from an earlier round or another function. Calling every
    backward before any step also runs, but adds the second loss's gradient to the first optimizer's step.
    """,
    example=Example(
        """
  import torch

  critic = torch.nn.Linear(2, 1)
  optimizer = torch.optim.SGD(critic.parameters(), lr=0.1)
  fake = torch.ones(2, requires_grad=True)
  score = critic(fake)
  score.backward(retain_graph=True)
  optimizer.step()
- (-score).backward()
+ (-critic(fake)).backward()
""",
        "RuntimeError: one of the variables needed for gradient computation has been modified",
    ),
    check=check,
)
