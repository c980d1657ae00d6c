from __future__ import annotations

import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.measurements import (
    Reading,
)
from gradpath_rules.flow.nodes import Arithmetic, Node
from gradpath_rules.queries.runs.structure import (
    place_of,
    readings_of,
    trained,
    victims_of,
)
from gradpath_rules.queries.walks import ancestors, is_recorded
from gradpath_rules.rewrites import RenameAttribute
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code, called_name, receiver_of

_SQUASHED_TWICE = {
    "cross_entropy": ("softmax", "sigmoid"),
    "binary_cross_entropy_with_logits": ("sigmoid", "softmax"),
}
_OF_LOGS = ("nll_loss", "kl_div")
_REARRANGING = ("permute", "transpose", "t", "getitem", "dropout")


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for reading in readings_of(graph, *_SQUASHED_TWICE, *_OF_LOGS):
        loss, kind = reading.node, reading.node.operator or ""
        source = _producer(loss.edges[0].source)
        made, renamed = source.operator, None
        if made in _SQUASHED_TWICE.get(kind, ()):
            fault = f"is given the result of `{made}`, and squashes it again"
            repair = f"Give it the raw scores, without `{made}`"
            renamed = "binary_cross_entropy" if kind != "cross_entropy" else None
        elif kind in _OF_LOGS and made in ("softmax", "sigmoid"):
            fault, repair = "is given probabilities, and expects their logarithms", "Use `log_softmax` before it"
        elif kind in _OF_LOGS and (high := reading.operands[0].high or 0) > 0.01 and made != "log":
            fault, repair = f"expects log-probabilities, and is given values up to {high:.2g}", "Add `log_softmax`"
            renamed = "cross_entropy" if kind == "nll_loss" else None
        elif kind in _OF_LOGS and _is_over_batch(source, loss, reading):
            fault, repair = "is given a softmax over the batch, not over the classes", "Pass `dim=1` to the softmax"
        else:
            continue
        yield Finding(
            loss.span,
            f"`{kind}` {fault}",
            related=(Related(place_of(graph, source), "Its input is made here"),),
            fixes=[_rename(loss, renamed, code) if renamed else None],
            calls=loss.moment.calls,
            victims=victims_of(graph, ancestors([loss], is_recorded).intersection(graph.ask(trained))),
            repair=repair,
        )


def _producer(node: Node) -> Node:
    while node.edges and (
        (node.arithmetic is Arithmetic.SAME and node.operator != "neg") or node.operator in _REARRANGING
    ):
        node = node.edges[0].source
    return node


def _is_over_batch(source: Node, loss: Node, reading: Reading) -> bool:
    is_direct = source is loss.edges[0].source and len(reading.operands[0].shape or ()) == 2
    return (
        is_direct
        and loss.operator == "nll_loss"
        and source.operator == "log_softmax"
        and ("dim", 0) in source.constants
    )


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

  scores = torch.tensor([[9.0, -9.0]], requires_grad=True)
- loss = torch.nn.functional.nll_loss(scores, torch.tensor([0]))
+ loss = torch.nn.functional.cross_entropy(scores, torch.tensor([0]))
  loss.backward()
  assert loss >= 0, "falls without end"
""",
        "AssertionError: falls without end",
    ),
    check_run=check,
)
