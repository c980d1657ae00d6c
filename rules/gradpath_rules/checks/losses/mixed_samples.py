from __future__ import annotations

import ast
from collections.abc import Iterator

from gradpath_rules import guesses
from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.measurements import (
    Reading,
)
from gradpath_rules.flow.nodes import Layer, Node
from gradpath_rules.queries.operands import constant, operand
from gradpath_rules.queries.protocol.ledger import site_of
from gradpath_rules.queries.structure import (
    backpropagated,
    consumers,
    descendants,
)
from gradpath_rules.queries.walks import in_order
from gradpath_rules.rewrites import SetKeyword
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code, called_name

_ATTENTION = "multi_head_attention_forward"
_RECURRENT = ("gru", "lstm", "rnn_tanh", "rnn_relu")
_LAYERS = ("gru", "lstm", "rnn", "multiheadattention")
_BATCH_FIRST = (8, "batch_first")
_MOST_READINGS = 64


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for node in (each for each in graph.nodes if each.operator in _LAYERS and each.applied and each.requires_grad):
        assert node.applied
        is_batch_first, call = constant(node, "batch_first"), code.expression(node.applied.span)
        is_default = (
            isinstance(call, ast.Call)
            and len(call.args) < 5
            and all(each.arg not in ("batch_first", None) for each in call.keywords)
        )
        if is_batch_first is None and not (
            is_default and isinstance(call, ast.Call) and called_name(call) == node.applied.kind
        ):
            continue
        batch = 0 if is_batch_first else 1
        if _has_no_batch(node, batch, code):
            continue
        if use := next((each for each in graph.ask(consumers).get(node, ()) if _axis_of_time(each) == batch), None):
            yield Finding(
                node.applied.span,
                f"`{node.applied.full_name}` mixes the samples of a batch: it takes axis {1 - batch} for time, and "
                f"`{code.quote(use.span)}` takes axis {batch}",
                related=(Related(use.span, "This sums up a sequence"),),
                fixes=[None if is_batch_first else _set_batch_first(node.applied, code)],
                victims=(node.applied.full_name,),
                repair="Make `batch_first` agree with the input",
            )


def _has_no_batch(layer: Node, axis: int, code: Code) -> bool:
    """Returns whether its input is one sequence, as in `view(len(words), 1, -1)`."""
    given = operand(layer, 0)
    call = code.expression(given.span) if given and given.operator in ("view", "reshape") else None
    sizes = [ast.unparse(each) for each in call.args] if isinstance(call, ast.Call) else []
    return len(sizes) == 3 and sizes[axis] == "1" and guesses.SEQUENCE_LENGTH.search(sizes[1 - axis]) is not None


def _axis_of_time(node: Node) -> object:
    """The axis whose last entry it takes, or over which it averages."""
    keys = constant(node, "index") if node.operator == "getitem" else None
    if isinstance(keys, tuple) and all(key in (-1, slice(None)) for key in keys) and keys.count(-1) == 1:
        return keys.index(-1)
    return constant(node, "dim") if node.operator == "mean" else None


def check_run(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    walked = graph.ask(backpropagated)
    for node, _, operands, *_ in graph.measured.readings if graph.measured.inputs_are_real else ():
        users = graph.ask(consumers).get(node, []) if node.operation in ("view", "reshape") else []
        if any(user in walked and user.operator in (*_RECURRENT, _ATTENTION) for user in users):
            message = (
                f"`{node.operation}` mixes the samples of a batch: it does not swap the axes of {operands[0].shape}"
            )
            yield Finding(node.span, message, calls=node.moment.calls, repair="Use `transpose(0, 1)`")
    first: dict[object, Reading] = {}
    for reading in graph.measured.readings if graph.measured.inputs_are_real else ():
        if reading.node.operator in (*_RECURRENT, _ATTENTION) and reading.node in walked:
            first.setdefault((site_of(reading.node), reading.layer), reading)
    for reading in list(first.values())[:_MOST_READINGS]:
        node, shape, layer = reading.node, reading.operands[0].shape or (), reading.layer
        if len(shape) != 3 or layer is None:
            continue
        is_batch_first = any(slot in _BATCH_FIRST and value is True for slot, value in node.constants)
        time, batch = (shape[1], shape[0]) if is_batch_first else shape[:2]
        if min(time, batch) > 1 and time != batch and _are_swapped(graph, node, time, batch):
            yield Finding(
                layer.span,
                f"`{layer.full_name}` mixes the samples of a batch: it takes {time} samples of length {batch} for "
                f"{batch} of length {time}",
                related=(Related(node.span, "It is called here"),),
                fixes=[None if is_batch_first else _set_batch_first(layer, code)],
                victims=(layer.full_name,),
                repair="Make `batch_first` agree with the input",
            )


def _are_swapped(graph: FlowGraph, node: Node, time: int, batch: int) -> bool:
    sizes, shapes = graph.measured.batch_sizes, graph.measured.shapes
    if batch in sizes:
        return False
    later = descendants(graph, [node]) & graph.ask(backpropagated)
    heads = [each for each in later if each.operator == "linear" or any(edge.is_target for edge in each.edges)]
    given = [shapes.get(each.edges[0].source, ()) for each in in_order(heads)]
    if any(shape[:1] == (batch,) and time not in shape[1:2] for shape in given):
        return False
    keeps_only_time = any(shape[:1] == (time,) and len(shape) <= 2 for shape in given[:1] + given[-2:])
    return keeps_only_time or time in sizes


def _set_batch_first(layer: Layer, code: Code) -> Fix | None:
    call = code.expression(layer.span)
    if not (isinstance(call, ast.Call) and called_name(call) == layer.kind) or "batch_first" in code.text(layer.span):
        return None
    return Fix("Pass `batch_first=True`", Safety.UNSAFE, (SetKeyword(layer.span, "batch_first", "True"),))


RULE = Rule(
    code="GP704",
    name="mixed-samples",
    summary="A recurrent or attention layer runs across the batch, and not along each sequence.",
    explanation="""
    These layers take `(time, batch, features)` unless they are built with `batch_first=True`. Given the other order,
    they raise nothing, and each sample is read as the sequel of the one before. The rule speaks when the code takes the
    last step, or the mean, along the axis of the batch. A run also does when the axis that the layer took for time is
    the size of a DataLoader's batches, or is the one axis that a later layer or the loss still sees.

    So does a `view` that stands in for a transpose. The fix sets `batch_first`.
    """,
    example=Example(
        """
  import torch

  torch.manual_seed(0)
- memory, head = torch.nn.GRU(2, 3), torch.nn.Linear(3, 1)
+ memory, head = torch.nn.GRU(2, 3, batch_first=True), torch.nn.Linear(3, 1)
  batch = torch.randn(4, 5, 2, requires_grad=True)
  head(memory(batch)[0][:, -1])[3].sum().backward()
  assert not batch.grad[0].any(), "samples mix"
""",
        "AssertionError: samples mix",
    ),
    check=check,
    check_run=check_run,
)
