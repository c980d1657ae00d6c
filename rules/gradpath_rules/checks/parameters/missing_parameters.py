from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from gradpath_rules import guesses
from gradpath_rules.checks.parameters.built_in_forward import throwaway_layers
from gradpath_rules.diagnostic import Related
from gradpath_rules.flow.events import (
    Attach,
    Backward,
    Escape,
    GradAssigned,
    GradRead,
    ManualUpdate,
    NamedLoss,
    Optimizer,
    PartListed,
    Rebind,
    Step,
)
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import FlagSwitched, ModuleAttribute
from gradpath_rules.flow.moment import compatible
from gradpath_rules.flow.nodes import Fact, Layer, Node
from gradpath_rules.queries.escapes import escaped_nodes, is_handed_over
from gradpath_rules.queries.intent import random_weights
from gradpath_rules.queries.naming import listing, modules_of, sentence, trainables
from gradpath_rules.queries.protocol.staleness import remade_on_demand, stale_optimizers
from gradpath_rules.queries.reach import UNKNOWN, Reach
from gradpath_rules.queries.steps import accumulations, feeds, stepped_optimizers
from gradpath_rules.queries.walks import ancestors, is_open, leaf_of, models_of
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


class Omission(NamedTuple):
    leaves: list[Node]
    optimizer: Optimizer


def omissions(graph: FlowGraph) -> Iterator[Omission]:
    """Yields the trainables of each model that get gradients and that no optimizer holds."""
    if not (omitted := graph.ask(_omitted)):
        return
    optimizers = [each for each in stepped_optimizers(graph) if each in graph.ask(_sparest) or not each.time]
    by_model: dict[Layer, list[Node]] = {}
    for leaf in omitted:
        if (
            leaf.layer
            and leaf.operation != "requires_grad"
            and (leaf.requires_grad is Fact.MUST or leaf.layer.is_outside)
        ):
            by_model.setdefault(leaf.layer.root, []).append(leaf)
    if idle := [each for each in optimizers if _is_idle(graph, each)]:
        if graph.ask(stale_optimizers):
            return
        # It was given the wrong model.
        yield from [Omission(leaves, idle[-1]) for model, leaves in by_model.items() if model.name][:1]
        return
    if not (graph.is_program or graph.is_synthetic) or not models_of(
        leaf for each in optimizers for leaf in each.parameters
    ):
        return  # An optimizer without layers optimises an input.
    elsewhere = _handled_elsewhere(graph)
    for model, leaves in by_model.items():
        holders = [each for each in optimizers if model in models_of(each.parameters)]
        if not holders and _has_twins(optimizers) and elsewhere.isdisjoint(leaves):
            yield Omission(leaves, optimizers[-1])
            continue
        random = [leaf for leaf in leaves if leaf in graph.ask(random_weights) and leaf not in elsewhere]
        is_forgotten = model.name and _is_in_training(graph, random, optimizers)
        if random and (holders or (is_forgotten and not _may_learn_elsewhere(graph, model, optimizers))):
            yield Omission(random, _nearest(random[0], holders or _fed_with(graph, random, optimizers)))


def _nearest(leaf: Node, optimizers: list[Optimizer]) -> Optimizer:
    """The one that holds its closest relatives, or else the last."""
    own = set(leaf.layer.lineage) if leaf.layer else set()

    def closeness(optimizer: Optimizer) -> int:
        return len(own & {layer for each in optimizer.parameters if each.layer for layer in each.layer.lineage})

    return max(reversed(optimizers), key=closeness)


def _partly_held(graph: FlowGraph) -> Iterator[tuple[Node, str, Optimizer]]:
    """Yields each library model with random weights, of which one submodule is all that any optimizer holds."""
    if not (graph.is_program and graph.complete and all(each.lists_known for each in graph.optimizers)):
        return
    shares = [(leaf, part, each) for each in graph.optimizers for leaf, part in each.shares]
    for leaf, part, optimizer in shares:
        is_only_part = part and {other for model, other, _ in shares if model is leaf} == {part}
        is_at_rest = leaf in escaped_nodes(graph) or optimizer not in stepped_optimizers(graph)
        if part and is_only_part and not is_at_rest and leaf in graph.ask(random_weights):
            yield leaf, part, optimizer


def _sparest(graph: FlowGraph) -> list[Optimizer]:
    """The optimizers, but of those that a choice of algorithm tells apart, only the one that holds least."""

    def is_rival(other: Optimizer, optimizer: Optimizer) -> bool:
        if other.name != optimizer.name:
            return False
        is_choice = other.algorithm != optimizer.algorithm and not compatible(other.guard, optimizer.guard)
        return (
            is_choice and other.known and bool(other.parameters) and set(other.parameters) < set(optimizer.parameters)
        )

    return [each for each in graph.optimizers if not any(is_rival(other, each) for other in graph.optimizers)]


def _omitted(graph: FlowGraph) -> list[Node]:
    """The trainables that get gradients for nothing, unless another fault accounts for that."""
    if not graph.has(Step) or not graph.shows_every_flow:
        return []
    reach = graph.ask(Reach)
    used = [leaf for optimizer in graph.ask(_sparest) for leaf in optimizer.parameters]
    used += remade_on_demand(graph, used)
    used += _frozen_throughout(graph)
    used += [*_read_for_use(graph, set(used)), *(event.leaf for event in graph.all(ManualUpdate))]
    loose = reach.fed_by(backward.root for backward in accumulations(graph)) & ~reach.mask(used) & ~UNKNOWN
    if not loose:
        return []
    blamed = {each.made_at for attribute in graph.all(ModuleAttribute) for each in attribute.holdings}
    blamed |= {each.span for each in throwaway_layers(graph)}
    # A layer that was altered by hand, as for a spectral norm, may list a parameter under another name.
    rearranged = {leaf.layer for leaf in used if leaf.layer and leaf.layer.is_prepared and not leaf.layer.is_outside}
    leaves = [
        leaf
        for leaf in reach.leaves(loose)
        if leaf.layer and leaf.layer not in rearranged and blamed.isdisjoint(e.span for e in leaf.layer.lineage)
    ]
    if all(each.lists_known for each in graph.optimizers):
        return leaves
    # An optimizer that is not known can hold only a model that was handed to unknown code.
    handed = models_of(escaped_nodes(graph)) if graph.is_program else set()
    known = models_of(leaf for each in graph.optimizers if each.lists_known for leaf in each.parameters)
    doubted = models_of(leaf for each in graph.optimizers if not each.lists_known for leaf in each.parameters)
    return [leaf for leaf in leaves if handed and leaf.layer and leaf.layer.root in known - handed - doubted]


def _frozen_throughout(graph: FlowGraph) -> list[Node]:
    """The leaves that are frozen before training, and that only code out of sight could thaw."""
    began = min((each.time for each in graph.all(Backward)), default=0)
    last = {each.leaf: each for each in graph.all(FlagSwitched)}
    return [leaf for leaf, switch in last.items() if not switch.is_on and switch.time < began]


def _read_for_use(graph: FlowGraph, held: set[Node]) -> list[Node]:
    """The tensors whose `.grad` may train them by other means.

    Code that also reads what an optimizer holds only clips, logs or averages, unless it hands gradients on.
    """
    reads = graph.all(GradRead)
    sweeps = set() if graph.has(GradAssigned) else {each.span for each in reads if leaf_of(each.tensor) in held}
    return [each.tensor for each in reads if each.span not in sweeps]


def _is_idle(graph: FlowGraph, optimizer: Optimizer) -> bool:
    """Returns whether nothing that it holds has any part in any loss."""
    if graph.has(GradRead) or Backward in graph.dormant or not optimizer.known or is_handed_over(graph, optimizer):
        return False
    held = optimizer.parameters
    if any(leaf.requires_grad is not Fact.MUST for leaf in held) and graph.has(Escape):
        return False
    reach = graph.ask(Reach)
    if any(model.is_outside for model in models_of(held) & models_of(reach.leaves(~UNKNOWN))):
        return False  # Any method of a library's model may use the head that was put into it.
    return bool(held) and not reach.mask(held)


def _handled_elsewhere(graph: FlowGraph) -> set[Node]:
    """Code out of sight may train what it was given along with an optimizer."""
    handed = (node for event in graph.all(Escape) if event.optimizers or event.everything for node in event.nodes)
    rebound = (node for event in graph.all(Rebind) for node in event.new)
    attached = (node for event in graph.all(Attach) for node in event.leaves)
    return {*handed, *rebound, *attached}


def _trained_by_the_caller(graph: FlowGraph, code: Code) -> set[Node]:
    """A function may train one part in an inner loop, and then return another loss for the rest."""
    if graph.is_program or graph.observed:
        return set()
    roots, latest = {each.root for each in graph.all(Backward)}, max(each.time for each in graph.all(Step))
    later = (each for each in graph.all(NamedLoss) if each.time > latest and roots.isdisjoint(ancestors([each.node])))
    return ancestors((each.node for each in later if _is_returned(each, code)), is_open)


def _is_returned(loss: NamedLoss, code: Code) -> bool:
    function = next((each for each in code.ancestry(loss.span) if isinstance(each, ast.FunctionDef)), None)
    results = (each.value for each in (ast.walk(function) if function else ()) if isinstance(each, ast.Return))
    is_loss_function = function is not None and guesses.LOSS.search(function.name) is not None
    members = (member for each in results for member in getattr(each, "elts", [each]))
    return is_loss_function and any(getattr(each, "id", None) == loss.name for each in members)


def _has_twins(optimizers: list[Optimizer]) -> bool:
    """Returns whether two that are built in different places hold the same parameters, as after a copy and paste."""
    return any(_are_twins(one, other) for one, other in combinations(optimizers, 2))


def _are_twins(one: Optimizer, other: Optimizer) -> bool:
    is_alternative = one.span == other.span or one.name == other.name
    return not is_alternative and set(one.parameters) == set(other.parameters)


def _is_in_training(graph: FlowGraph, leaves: list[Node], optimizers: list[Optimizer]) -> bool:
    """A backward call that reaches no optimizer, outside the loops that step one, only tries a model out."""
    reach = graph.ask(Reach)
    calls = (each for each in accumulations(graph) if reach.live[each.root] & reach.mask(leaves))
    loops = {each.run for step in graph.all(Step) for each in step.moment.rounds[-1:]}
    return any(
        not loops.isdisjoint(each.run for each in call.moment.rounds)
        or any(feeds(graph, call, each) for each in optimizers)
        for call in calls
    )


def _may_learn_elsewhere(graph: FlowGraph, model: Layer, optimizers: list[Optimizer]) -> bool:
    """A whole model may be trained by code out of sight, or by another phase of the program."""
    names = [f"{model.name}.{model.kind}" for model in models_of(graph.ask(_omitted))]
    is_judge = any(map(guesses.JUDGE.search, names)) or any(
        guesses.OPTIMIZER_OF_A_PLAYER.search(each.name or "") for each in optimizers
    )
    if not (graph.is_program and graph.complete) or (is_judge and not _feeds_what_learns(graph, model, optimizers)):
        return True
    has_escaped = model in models_of(escaped_nodes(graph))
    return has_escaped or len(optimizers) < len(graph.ask(_sparest)) or not graph.dormant.isdisjoint((Step, Backward))


def _feeds_what_learns(graph: FlowGraph, model: Layer, optimizers: list[Optimizer]) -> bool:
    """Returns whether a trained layer takes its output. A judge comes after all that it judges."""
    reach, held = graph.ask(Reach), {leaf for each in optimizers for leaf in each.parameters}
    own = reach.mask(leaf for leaf in graph.ask(_omitted) if leaf.layer and leaf.layer.root is model)
    return any(reach.live[node] & own and any(edge.source in held for edge in node.edges) for node in reach.nodes)


def _fed_with(graph: FlowGraph, leaves: list[Node], optimizers: list[Optimizer]) -> list[Optimizer]:
    """The optimizers that step on the same losses."""
    reach = graph.ask(Reach)
    shared = [each for each in accumulations(graph) if reach.live[each.root] & reach.mask(leaves)]
    return [each for each in optimizers if any(feeds(graph, backward, each) for backward in shared)] or optimizers


def _place(graph: FlowGraph, omission: Omission) -> Span:
    """The one `parameters()` that lists too little, or else the optimizer."""
    (first, *_), optimizer = omission
    holders = first.layer.lineage if first.layer else []
    held = {layer for leaf in optimizer.parameters if leaf.layer for layer in leaf.layer.lineage}
    listed = (each for each in graph.all(PartListed) if each.time < optimizer.time and each.layer in held)
    places = {each.span for each in listed if each.layer not in holders and each.layer.root in holders}
    return places.pop() if len(places) == 1 and not optimizer.span.contains(min(places)) else optimizer.span


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    held = [leaf for each in graph.ask(_sparest) for leaf in each.parameters]
    for omission in omissions(graph):
        if _trained_by_the_caller(graph, code).issuperset(omission.leaves):
            continue
        victims = modules_of(omission.leaves, held)
        names = [f"`{name}`" for name in victims] if graph.observed else []
        first, *others = names or dict.fromkeys(trainables([leaf], held) for leaf in omission.leaves)
        more = f", nor {'is' if len(others) == 1 else 'are'} {listing(others)}" if others else ""
        place, optimizer = _place(graph, omission), omission.optimizer
        related = [Related(omission.leaves[0].span, f"{sentence(first)} is built here")]
        related += [Related(optimizer.span, "The optimizer is built here")] if place != optimizer.span else []
        whose = "their" if others else "its"
        message = f"{sentence(first)} gets gradients and is never trained{more}: no optimizer holds {whose} parameters"
        is_presumed = graph.is_synthetic and not _is_idle(graph, optimizer)
        repair = f"Give the optimizer {whose} parameters too"
        yield Finding(place, message, related=tuple(related), is_presumed=is_presumed, victims=victims, repair=repair)
    for leaf, part, optimizer in _partly_held(graph):
        model = f"`{leaf.layer.full_name}`" if leaf.layer else "the model"
        message = f"Most of {model} is never trained: it starts random, and the optimizer holds only its `{part}`"
        yield Finding(optimizer.span, message, related=(Related(leaf.span, f"{model} is built here, not pretrained"),))


RULE = Rule(
    code="GP306",
    name="missing-parameters",
    summary="Layers with random weights feed the loss, and no optimizer holds them.",
    explanation="""
    This happens when an optimizer is given only part of a model, when a second module or a parameter group is
    forgotten, or when an optimizer is given the wrong model. Layers are left alone if they are frozen, loaded, copied,
    left in evaluation mode or used only as a loss's target. A load that may not happen, as when a run resumes, excuses
    nothing. Where all that is silent, an attribute or class that is named like a teacher or a backbone is excused.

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
