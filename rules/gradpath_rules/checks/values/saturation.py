from __future__ import annotations

import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Safety, Severity
from gradpath_rules.flow.events import (
    Backward,
)
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.measurements import (
    Reading,
)
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.naming import subject
from gradpath_rules.queries.operands import constant, operand
from gradpath_rules.queries.protocol.ledger import site_of
from gradpath_rules.queries.runs.trends import divergences, has_converged
from gradpath_rules.queries.runs.zeros import blockages
from gradpath_rules.queries.shapes import shape_of
from gradpath_rules.queries.steps import is_coincidence
from gradpath_rules.queries.structure import (
    backpropagated,
    consumers,
    place_of,
    readings_of,
    share_of,
    trained,
    upstream_of,
    victims_of,
)
from gradpath_rules.queries.walks import ancestors, is_recorded
from gradpath_rules.rewrites import Reshape
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, called_name, receiver_of

_FLAT = 0.9
_LEAST_SHARE = 0.1


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for node in (
        each
        for each in graph.nodes
        if each.operator in ("softmax", "log_softmax") and each in graph.ask(backpropagated)
    ):
        shape, axis = shape_of(operand(node, 0)), constant(node, "dim")
        if not shape or shape.sizes[-1:] != (1,):
            continue
        # Attention scores a sequence as (batch, time, 1), and a loss takes (batch, classes).
        is_judged = any(
            edge.is_target or "entropy" in (user.operator or "")
            for user in graph.ask(consumers).get(node, ())
            for edge in user.edges
        )
        if axis == -1 or (axis == 1 and (is_judged if shape.is_open else len(shape.sizes) == 2)):
            yield Finding(
                place_of(graph, node),
                "A softmax over one score is always 1, so nothing before it gets a gradient",
                Severity.HINT if is_coincidence(graph, node) else Severity.WARNING,
                calls=node.moment.calls,
                fixes=[_use_sigmoid(place_of(graph, node), code)],
                victims=upstream_of(graph, node),
                repair="Use a sigmoid, or give the softmax the axis of the classes",
            )


def _use_sigmoid(place: Span, code: Code) -> Fix | None:
    call = code.expression(place)
    owner = receiver_of(call)
    if not (isinstance(call, ast.Call) and owner and called_name(call).lower() == "softmax"):
        return None
    is_layer, is_method = called_name(call) == "Softmax", len(call.args) + len(call.keywords) == 1
    subject = Span.of(place.path, owner if is_method else call.args[0]) if is_method or call.args else None
    template = "{0}.Sigmoid()" if is_layer else "{0}.sigmoid()"
    return Fix("Use a sigmoid", Safety.UNSAFE, (Reshape(place, template, (subject,)),)) if subject else None


def check_run(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    by_place: dict[object, list[Reading]] = {}
    for reading in readings_of(graph, "sigmoid", "tanh", "softmax") if not graph.ask(divergences) else ():
        by_place.setdefault((site_of(reading.node), reading.layer), []).append(reading)
    blocked = {site_of(each.node) for each in graph.ask(blockages)}
    explained: set[Node] = set()
    for readings in by_place.values():
        last = readings[-1]
        is_flat = all((each.flat or 0) >= _FLAT for each in readings)
        if not (is_flat or (site_of(last.node) in blocked and (last.flat or 0) >= _FLAT)):
            continue
        leaves = _only_through(graph, {each.node for each in readings}) - explained
        if share_of(graph, leaves) >= _LEAST_SHARE and not has_converged(graph, last.node):
            explained |= leaves
            victims, (cause, repair) = victims_of(graph, leaves), _explain(last)
            message = f"{subject(victims, 'gets')} almost no gradient: {cause}"
            yield Finding(
                place_of(graph, last.node), message, calls=last.node.moment.calls, victims=victims, repair=repair
            )


def _only_through(graph: FlowGraph, nodes: set[Node]) -> set[Node]:
    roots = (each.root for each in graph.all(Backward))
    around = ancestors(roots, lambda edge: is_recorded(edge) and edge.source not in nodes)
    return ancestors(nodes, is_recorded).intersection(graph.ask(trained)) - around


def _explain(reading: Reading) -> tuple[str, str]:
    node, (shape, low, high) = reading.node, reading.operands[0]
    axis = dict(node.constants).get("dim")
    if node.operator == "softmax" and isinstance(axis, int) and shape and shape[axis] == 1:
        return "a softmax over one score is always 1", "Use a sigmoid, or give the softmax the axis of the classes"
    cause = (
        f"`{node.operator}` is saturated for {reading.flat:.0%} of its inputs, which run from {low:.3g} to {high:.3g}"
    )
    return cause, "Normalise the inputs, or start with smaller weights"


RULE = Rule(
    code="GP603",
    name="saturation",
    summary="A sigmoid, a tanh or a softmax is flat for nearly all its inputs.",
    explanation="""
    Far from zero these functions have no slope, so what lies before them stops learning. The usual cause is input that
    was never normalised. A softmax over one score is always 1. It gets a hint if it lies under several conditions
    that cannot be decided.

    A run speaks when nine tenths of the values are flat in every traced step, and a tenth of the model can get its
    gradient no other way. A model that grows confident as it learns is left alone.
    """,
    example=Example(
        """
  import torch

  model = torch.nn.Linear(4, 1)
- risk = model(torch.ones(8, 4)).softmax(-1)
+ risk = model(torch.ones(8, 4)).sigmoid()
  (risk - 0.1).square().mean().backward()
  assert model.weight.grad.any(), "only zeros"
""",
        "AssertionError: only zeros",
    ),
    check=check,
    check_run=check_run,
)
