from __future__ import annotations

import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.operands import constant, operand, producer
from gradpath_rules.queries.shapes import shape_of
from gradpath_rules.queries.structure import (
    backpropagated,
    consumers,
    place_of,
    readings_of,
    upstream_of,
)
from gradpath_rules.rewrites import RenameAttribute
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code, called_name, receiver_of

_SQUASHED_TWICE = {
    "cross_entropy": ("softmax", "sigmoid"),
    "binary_cross_entropy_with_logits": ("sigmoid", "softmax"),
}
_OF_LOGS = ("nll_loss", "kl_div")
_LOSSES = frozenset({*_SQUASHED_TWICE, *_OF_LOGS})
_RAW = ("linear", "conv1d", "conv2d", "conv3d", "relu", "tanh")


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    peaks = {each.node: each.operands[0].high for each in readings_of(graph, *_OF_LOGS)}
    for loss in (node for node in graph.nodes if node.operator in _LOSSES and node.requires_grad):
        given, kind = operand(loss, 0), loss.operator or ""
        if given is None or loss not in graph.ask(backpropagated):
            continue
        source = producer(given)
        made, renamed, peak = source.operator, None, peaks.get(loss) or 0
        if made in _SQUASHED_TWICE.get(kind, ()):
            fault = f"is given the result of `{made}`, and squashes it again"
            repair = f"Give it the raw scores, without `{made}`"
            renamed = "binary_cross_entropy" if kind != "cross_entropy" else None
        elif kind in _OF_LOGS and made in ("softmax", "sigmoid"):
            fault, repair = "is given probabilities, and expects their logarithms", "Use `log_softmax` before it"
        elif kind in _OF_LOGS and (made in _RAW or (peak > 0.01 and made != "log")):
            fault, repair = "is given raw scores, and expects log-probabilities", "Use `log_softmax` before it"
            renamed = "cross_entropy" if kind == "nll_loss" else None
        elif kind == "nll_loss" and source is given and made == "log_softmax" and _is_over_batch(graph, source):
            fault, repair = "is given a softmax over the batch, not over the classes", "Pass `dim=1` to the softmax"
        else:
            continue
        yield Finding(
            loss.span,
            f"`{kind}` {fault}",
            related=(Related(place_of(graph, source), "Its input is made here"),),
            fixes=[_rename(loss, renamed, code) if renamed else None, _take_logs(graph, loss, source, code)],
            calls=loss.moment.calls,
            victims=upstream_of(graph, loss),
            repair=repair,
        )


def _is_over_batch(graph: FlowGraph, softmax: Node) -> bool:
    """The scores of a lone sample have only the axis of the classes."""
    shape = shape_of(softmax)
    is_lone = len(graph.measured.shapes.get(softmax, (0, 0))) == 1 or (
        shape and not shape.is_open and len(shape.sizes) == 1
    )
    siblings = (each for edge in softmax.edges for each in graph.ask(consumers).get(edge.source, ()))
    siblings = (each for each in siblings if each in graph.ask(backpropagated))
    # A contrastive loss takes one each way, over a square of similarities.
    is_symmetric = any(each.operator == softmax.operator and constant(each, "dim") in (1, -1) for each in siblings)
    return constant(softmax, "dim") == 0 and not (is_lone or is_symmetric)


def _take_logs(graph: FlowGraph, loss: Node, source: Node, code: Code) -> Fix | None:
    """It is manual if the probabilities have another use that the change would spoil."""
    place = place_of(graph, source)
    call = code.expression(place)
    if not (loss.operator in _OF_LOGS and isinstance(call, ast.Call) and receiver_of(call)):
        return None
    name = {"softmax": "log_softmax", "Softmax": "LogSoftmax"}.get(called_name(call))
    alike = (node for node in graph.nodes if node.operator == "softmax" and place_of(graph, node) == place)
    uses = {user.operator for node in alike for user in graph.ask(consumers).get(node, ())}
    safety = Safety.UNSAFE if graph.is_program and uses <= {*_OF_LOGS, "argmax", "max"} else Safety.MANUAL
    return Fix(f"Use `{name}`", safety, (RenameAttribute(place, name),)) if name else None


def _rename(loss: Node, name: str, code: Code) -> Fix | None:
    call = code.expression(loss.span)
    if not (isinstance(call, ast.Call) and receiver_of(call) and called_name(call) == loss.operator):
        return None
    return None if call.keywords else Fix(f"Use `{name}`", Safety.UNSAFE, (RenameAttribute(loss.span, name),))


RULE = Rule(
    code="GP702",
    name="wrong-loss-input",
    summary="A loss is given probabilities where it expects scores, or the reverse.",
    explanation="""
    | Loss | Expects | Harmed by |
    |---|---|---|
    | `cross_entropy` | Raw scores | A softmax or a sigmoid before it: the loss cannot fall far |
    | `binary_cross_entropy_with_logits` | Raw scores | A sigmoid before it: every prediction counts as 0.5 or more |
    | `nll_loss`, `kl_div` | Log-probabilities | Probabilities, or raw scores, with which the loss falls without end |

    A softmax over the batch, before a loss that wants one over the classes, is reported too. Where a function is called
    by name, the fix chooses the loss that suits its input.
    """,
    example=Example(
        """
  import torch

  model = torch.nn.Linear(1, 2, bias=False)
  torch.nn.init.eye_(model.weight)
  scores = model(torch.tensor([[9.0]]))
- loss = torch.nn.functional.nll_loss(scores, torch.tensor([0]))
+ loss = torch.nn.functional.cross_entropy(scores, torch.tensor([0]))
  loss.backward()
  assert loss >= 0, "falls without end"
""",
        "AssertionError: falls without end",
    ),
    check=check,
)
