from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gradpath_rules import guesses
from gradpath_rules.checks.parameters.built_in_forward import throwaway_layers
from gradpath_rules.checks.parameters.unregistered_layers import unregistered_layers
from gradpath_rules.diagnostic import Related
from gradpath_rules.flow.events import Attach, Backward, GradRead, Optimizer, Rebind, Unfreeze
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Fact, Layer, Node
from gradpath_rules.queries.escapes import escaped_nodes
from gradpath_rules.queries.intent import is_set_aside, may_be_fixed
from gradpath_rules.queries.naming import trainables
from gradpath_rules.queries.protocol.staleness import stale_optimizers, unheld
from gradpath_rules.queries.reach import Reach
from gradpath_rules.queries.steps import stepped_optimizers
from gradpath_rules.queries.walks import models_of
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


class ForgottenModel(NamedTuple):
    model: Layer
    optimizer: Optimizer


class UngroupedPart(NamedTuple):
    leaves: list[Node]
    optimizer: Optimizer


def forgotten_models(graph: FlowGraph) -> list[ForgottenModel]:
    if not (leaves := graph.ask(_omitted)):
        return []
    owners = (leaf.layer.root for leaf in leaves if leaf.layer and leaf.requires_grad is Fact.MUST)
    models = [model for model in dict.fromkeys(owners) if model.name]
    optimizers = stepped_optimizers(graph)
    if idle := [each for each in optimizers if _is_idle(graph, each)]:
        # It was given the wrong model.
        return [ForgottenModel(model, idle[-1]) for model in models[:1]]
    return [ForgottenModel(model, optimizers[-1]) for model in _meant_to_learn(graph, models, optimizers)]


def ungrouped_part(graph: FlowGraph) -> UngroupedPart | None:
    """Several groups that list most of a fresh model are meant to list all of it."""
    omitted = graph.ask(_omitted)
    if not omitted or not graph.is_program or graph.has(Attach, Unfreeze, Rebind):
        return None
    optimizer, *others = stepped_optimizers(graph)
    if others or len(optimizer.groups) < 2:
        return None
    models = models_of(optimizer.parameters)
    leaves = [leaf for leaf in omitted if leaf.layer and leaf.layer.root in models]
    if any(leaf.requires_grad is not Fact.MUST or may_be_fixed(leaf) for leaf in leaves):
        return None
    return UngroupedPart(leaves, optimizer) if 0 < len(leaves) < len(optimizer.parameters) else None


def _omitted(graph: FlowGraph) -> list[Node]:
    """The trainables that no optimizer holds, unless another fault accounts for that."""
    loose = graph.ask(unheld)
    if not loose or graph.ask(stale_optimizers) or any(unregistered_layers(graph)) or throwaway_layers(graph):
        return []
    return graph.ask(Reach).leaves(loose)


def _is_idle(graph: FlowGraph, optimizer: Optimizer) -> bool:
    """Returns whether nothing that it holds has any part in any loss."""
    if graph.has(GradRead) or Backward in graph.dormant:
        return False
    held = optimizer.parameters
    return bool(held) and not graph.ask(Reach).mask(held)


def _meant_to_learn(graph: FlowGraph, models: list[Layer], optimizers: list[Optimizer]) -> list[Layer]:
    held = models_of(leaf for optimizer in graph.optimizers for leaf in optimizer.parameters)
    if not held or not graph.is_program:
        return []  # An optimizer without layers optimises an input.
    excused = held | _handled_elsewhere(graph)
    models = [model for model in models if model not in excused]
    if _has_twins(optimizers):
        return models
    if len(optimizers) == 1 and _is_meant_for_all(optimizers[0]):
        return [model for model in models if not is_set_aside(model)]
    return []


def _handled_elsewhere(graph: FlowGraph) -> set[Layer]:
    rebound = (node for event in graph.all(Rebind) for node in event.new)
    attached = (node for event in graph.all(Attach) for node in event.leaves)
    return models_of((*escaped_nodes(graph), *rebound, *attached))


def _has_twins(optimizers: list[Optimizer]) -> bool:
    """Returns whether two that are built in different places hold the same parameters, as after a copy and paste."""
    return len({frozenset(each.parameters) for each in optimizers}) < len({each.span for each in optimizers})


def _is_meant_for_all(optimizer: Optimizer) -> bool:
    """An optimizer that is named for one part says nothing of the others."""
    return not optimizer.name or bool(guesses.GENERAL_OPTIMIZER.match(optimizer.name))


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for model, optimizer in forgotten_models(graph):
        yield Finding(
            optimizer.span,
            f"`{model.name}` gets gradients and is never trained: no optimizer holds its parameters",
            related=(Related(model.span, f"`{model.name}` is built here"),),
        )
    if part := ungrouped_part(graph):
        yield Finding(
            part.optimizer.span,
            f"{trainables(part.leaves, part.optimizer.parameters)} is never trained: it is in no parameter group",
            related=(Related(part.leaves[0].span, "It is built here"),),
        )


RULE = Rule(
    code="GP306",
    name="missing-parameters",
    summary="A freshly built model feeds the loss, and no optimizer holds its parameters.",
    explanation="""
    This happens when a second module or a parameter group is forgotten, or when an optimizer is given the wrong model.

    A model is left alone if it is frozen, loaded, copied, put in evaluation mode or named like a teacher, a judge
    or a backbone, and when the optimizer is named for one part.
    To keep a random network fixed on purpose, say so with `requires_grad_(False)`.
    """,
    example=Example(
        """
  import torch

  encoder, decoder = torch.nn.Linear(2, 2), torch.nn.Linear(2, 1)
- optimizer = torch.optim.SGD(encoder.parameters(), lr=0.1)
+ optimizer = torch.optim.SGD([*encoder.parameters(), *decoder.parameters()], lr=0.1)
  before = decoder.bias.item()
  decoder(encoder(torch.ones(2))).backward()
  optimizer.step()
  assert decoder.bias.item() != before, "never changes"
""",
        "AssertionError: never changes",
    ),
    check=check,
)
