from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import combinations

from gradpath_rules.diagnostic import Related, Severity
from gradpath_rules.flow.events import Backward, Output
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.measurements import (
    Start,
)
from gradpath_rules.flow.moment import Guard, compatible
from gradpath_rules.flow.nodes import Layer, Node, Origin
from gradpath_rules.liveness import assigned_name, is_commented_out
from gradpath_rules.queries.naming import subject
from gradpath_rules.queries.reach import Reach
from gradpath_rules.queries.structure import (
    consumers,
    descendants,
    trained,
    victims_of,
)
from gradpath_rules.queries.walks import in_order, models_of
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, called_name, targets_of


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    """A spare layer is mostly harmless. One whose like is called twice instead has been lost to a copy and paste."""
    calls: dict[Layer, dict[Span, Guard]] = {}
    for node in graph.nodes:
        if node.applied and node.applied.parent:
            calls.setdefault(node.applied, {})[node.span] = node.moment.guard
    twice = [layer for layer, sites in calls.items() if _is_called_twice(sites, code)]
    leaves = (node for node in graph.nodes if twice and node.origin is Origin.LEAF and node.name == "weight")
    for leaf in leaves:
        layer = leaf.layer
        if not layer or layer in calls or layer.may_rest or not _is_unmentioned(layer.span, layer.name, code):
            continue
        alike = (
            each for each in twice if each.parent is layer.parent and code.text(each.span) == code.text(layer.span)
        )
        if other := next(alike, None):
            yield Finding(
                max(calls[other]),
                f"`{layer.full_name}` gets no gradient: nothing calls it, and `{other.full_name}` is called twice",
                Severity.HINT if is_commented_out(code, max(calls[other]), layer.name or "") else Severity.WARNING,
                related=(Related(layer.span, "It is built here"),),
                victims=(layer.full_name,),
                repair="Call it here, or remove it",
            )


def _is_called_twice(sites: dict[Span, Guard], code: Code) -> bool:
    """Returns whether one pass through one function may reach two of these calls."""
    if not any(compatible(one, other) for one, other in combinations(sites.values(), 2)):
        return False
    functions = {
        next((each for each in code.ancestry(span) if isinstance(each, ast.FunctionDef)), None) for span in sites
    }
    return len(functions) == 1


def check_run(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    measured, reach = graph.measured, graph.ask(Reach)
    fed = measured.fed.union(graph.norms)
    learning = models_of(fed)
    suspects = measured.in_strict_ddp.union(graph.ask(trained)) if graph.has(Backward, Output) else set()
    by_cause: dict[tuple[Span, str], list[Node]] = {}
    for leaf in in_order(suspects - fed):
        if not leaf.layer or leaf.layer.root not in learning or reach.mask([leaf]) or measured.weights[leaf].frozen:
            continue
        is_own = measured.weights[leaf].start is not Start.GIVEN and not leaf.layer.is_evaluating
        cause = _dropped(graph, leaf, code) or _uncalled(graph, leaf, code) if is_own else None
        if cause is None and leaf in measured.in_strict_ddp:
            cause = leaf.layer.span, "no loss depends on it"
        if cause:
            by_cause.setdefault(cause, []).append(leaf)
    for (span, reason), leaves in by_cause.items():
        victims, raises = victims_of(graph, leaves), not measured.in_strict_ddp.isdisjoint(leaves)
        yield Finding(
            span,
            f"{subject(victims, 'gets')} no gradient: {reason}{', and DDP raises at the next step' * raises}",
            Severity.ERROR if raises else Severity.WARNING,
            victims=victims,
            repair=f"Use it or remove it{', or pass `find_unused_parameters=True`' * raises}",
        )


def _dropped(graph: FlowGraph, leaf: Node, code: Code) -> tuple[Span, str] | None:
    """Every computation that uses the leaf ends in a statement whose result nothing reads."""
    users = graph.ask(consumers)
    ends = {node.span for node in descendants(graph, [leaf]) if node not in users and node is not leaf}
    if not ends or not any(user.requires_grad for user in users[leaf]):
        return None
    return (min(ends), "its result is dropped here") if all(_is_unread(span, code) for span in ends) else None


def _is_unread(span: Span, code: Code) -> bool:
    ancestry, statement = code.ancestry(span), code.statement(span)
    if isinstance(statement, ast.Expr):
        return Span.of(span.path, statement.value) == span
    if not statement or (name := assigned_name(statement)) in (None, "_"):
        return False
    scope = next(each for each in ancestry if isinstance(each, (ast.FunctionDef, ast.Module)))
    reads = (each for each in ast.walk(scope) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load))
    return not any(each.id == name and each.lineno > (statement.end_lineno or 0) for each in reads)


def _uncalled(graph: FlowGraph, leaf: Node, code: Code) -> tuple[Span, str] | None:
    """The file that builds the layer mentions its attribute nowhere else."""
    if leaf in graph.ask(consumers) or not leaf.layer:
        return None
    used = graph.ask(_layers_in_use)
    idle = [layer for layer in leaf.layer.lineage if layer not in used]
    if idle and idle[-1] not in graph.measured.users_layers:
        return None
    span, name = (idle[-1].span, idle[-1].name) if idle else (leaf.span, (leaf.name or "").rpartition(".")[2])
    return (span, "nothing calls it" if idle else "nothing uses it") if _is_unmentioned(span, name, code) else None


def _is_unmentioned(span: Span, name: str | None, code: Code) -> bool:
    if not any(isinstance(node, ast.Attribute) and node.attr == name for node in _stored_by(code.statement(span))):
        return False
    attributes = (node for node in code.nodes_around(span.path, name or "") if isinstance(node, ast.Attribute))
    if any(node.attr == name and isinstance(node.ctx, ast.Load) for node in attributes):
        return False
    calls = (node for node in code.nodes_around(span.path, "getattr") if isinstance(node, ast.Call))
    return not any(called_name(node) == "getattr" for node in calls)


def _stored_by(statement: ast.stmt | None) -> Iterator[ast.AST]:
    return (node for target in targets_of(statement) for node in ast.walk(target))


def _layers_in_use(graph: FlowGraph) -> set[Layer]:
    used = {
        node.leaf or node for node in graph.ask(consumers) if node.leaf or graph.ask(consumers)[node][-1].leaf is None
    }
    return {layer for leaf in used if leaf.layer for layer in leaf.layer.lineage}


RULE = Rule(
    code="GP311",
    name="unused-parameters",
    summary="A layer is built and optimised, and no loss depends on it.",
    explanation="""
    Its `forward` never calls it, or drops what it returns. Without a run, the rule speaks only when an equal layer
    beside it is called twice, and only hints if its own call is commented out.

    A run speaks of layers that your own code builds with fresh weights, where the text
    confirms the run: nothing else mentions the attribute, or nothing reads the result. So an expert that is seldom
    chosen, or a head for a later phase, is left alone.

    Under `DistributedDataParallel` any unused parameter is reported, because the next step raises.
    """,
    example=Example(
        """
  import torch

  class Net(torch.nn.Module):
      def __init__(self):
          super().__init__()
          self.first = torch.nn.Linear(2, 2)
          self.second = torch.nn.Linear(2, 2)

      def forward(self, x):
          x = self.first(x)
-         return self.first(x).sum()
+         return self.second(x).sum()

  net = Net()
  net(torch.ones(2)).backward()
  assert all(each.grad is not None for each in net.parameters()), "no gradient"
""",
        "AssertionError: no gradient",
    ),
    check=check,
    check_run=check_run,
)
