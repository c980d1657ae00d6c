import re
from collections.abc import Iterator

from gradpath_rules.diagnostic import Related
from gradpath_rules.flow.events import Attach, Backward, Escape, GradRead, Optimizer, Rebind, Step, Unfreeze
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Fact, Layer, Node
from gradpath_rules.flow.slips import BuiltInForward, Unregistered
from gradpath_rules.queries.intent import is_set_aside, may_be_fixed
from gradpath_rules.queries.naming import trainables
from gradpath_rules.queries.reach import Reach
from gradpath_rules.queries.staleness import stale_optimizers, unheld
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code

_GENERAL = re.compile(r"(self\.)?_?(opt|optim|optimi[sz]er|solver|sgd|adamw?)$", re.IGNORECASE)


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    loose = graph.ask(unheld)
    if not loose or graph.ask(stale_optimizers) or graph.has(Unregistered, BuiltInForward):
        return
    reach = graph.ask(Reach)
    leaves = (leaf for leaf in reach.leaves(loose) if leaf.requires_grad is Fact.MUST)
    models = list(dict.fromkeys(leaf.layer.root for leaf in leaves if leaf.layer and leaf.layer.root.name))
    optimizers = list(dict.fromkeys(step.optimizer for step in graph.all(Step)))
    idle = [each for each in optimizers if _is_idle(graph, each)]
    for model in models[:1] if idle else _forgotten(graph, models, optimizers):
        optimizer = (idle or optimizers)[-1]
        yield Finding(
            optimizer.span,
            f"`{model.name}` gets gradients and is never trained: no optimizer holds its parameters",
            related=(Related(model.span, f"`{model.name}` is built here"),),
        )
    if len(optimizers) == 1 and graph.is_program and (part := _left_out_of_groups(graph, optimizers[0], loose)):
        yield Finding(
            optimizers[0].span,
            f"{trainables(part, optimizers[0].parameters)} is never trained: it is in no parameter group",
            related=(Related(part[0].span, "It is built here"),),
        )


def _left_out_of_groups(graph: FlowGraph, optimizer: Optimizer, loose: int) -> list[Node]:
    """Several groups that list most of a fresh model are meant to list all of it."""
    roots = {leaf.layer.root for leaf in optimizer.parameters if leaf.layer}
    if len(optimizer.groups) < 2 or graph.has(Attach, Unfreeze, Rebind):
        return []
    leaves = [leaf for leaf in graph.ask(Reach).leaves(loose) if leaf.layer and leaf.layer.root in roots]
    is_fixed = any(leaf.requires_grad is not Fact.MUST or may_be_fixed(leaf) for leaf in leaves)
    return leaves if not is_fixed and len(leaves) < len(optimizer.parameters) else []


def _is_idle(graph: FlowGraph, optimizer: Optimizer) -> bool:
    """Whether nothing that it holds has any part in any loss."""
    reach, held = graph.ask(Reach), optimizer.parameters
    return bool(held) and not graph.all(GradRead) and not reach.mask(held) and Backward not in graph.dormant


def _forgotten(graph: FlowGraph, models: list[Layer], optimizers: list[Optimizer]) -> list[Layer]:
    held = {leaf.layer.root for each in graph.optimizers for leaf in each.parameters if leaf.layer}
    # An optimizer that is named for one part says nothing of the others. One without layers optimises an input.
    is_meant_for_all = len(optimizers) == 1 and _GENERAL.match(optimizers[0].name or "opt")
    has_twins = len({frozenset(each.parameters) for each in optimizers}) < len({each.span for each in optimizers})
    if not held or not graph.is_program or not (is_meant_for_all or has_twins):
        return []
    spared = [node for event in graph.all(Escape) for node in event.nodes]
    spared += [node for event in graph.all(Rebind) for node in event.new]
    spared += [node for event in graph.all(Attach) for node in event.leaves]
    excused = held | {node.layer.root for node in spared if node.layer}
    return [model for model in models if model not in excused and (has_twins or not is_set_aside(model))]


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
