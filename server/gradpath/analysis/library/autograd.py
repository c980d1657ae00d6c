"""Backward, `.grad`, and the functions that differentiate."""

from __future__ import annotations

from functools import partial

from gradpath.analysis.core.conditions import Truth
from gradpath.analysis.core.machine import MODELS, Machine
from gradpath.analysis.core.notes import SCALED_BY
from gradpath.analysis.core.recorder import ENABLED
from gradpath.analysis.core.values import (
    FALSE,
    NONE,
    Call,
    Function,
    Kind,
    Native,
    Seq,
    Symbol,
    Value,
)
from gradpath.analysis.language.containers import elements
from gradpath.analysis.language.escapes import escape
from gradpath.analysis.language.truth import truth_of
from gradpath.analysis.library.grad_mode import call_under
from gradpath.semantics.vocabulary import words
from gradpath_rules.flow.events import Backward, RetainGrad
from gradpath_rules.flow.nodes import Arithmetic, Cut, Edge, Fact, Flow, Node, Origin
from gradpath_rules.span import Span

_GRAD = "autograd.grad"
_MOST_NAMED_GRADIENTS = 16


def backward(m: Machine, root: Value, call: Call, accumulates: bool = True, inputs: Value | None = None) -> Node:
    """`call` holds the arguments after the root."""
    span, nodes = m.span(call.site), m.nodes_in(root)
    node = nodes[0] if len(nodes) == 1 else m.computed(span, "sum", map(Edge, nodes))
    if len(nodes) != 1:
        node.arithmetic = Arithmetic.SUM
    flags = [call.argument(1, "retain_graph"), call.argument(2, "create_graph"), call.keywords.get("retain_variables")]
    retains = Fact.MAY if call.is_open else max(_fact(truth_of(m, flag or FALSE)) for flag in flags)
    wanted = tuple(m.nodes_in(inputs or call.keywords.get("inputs", NONE)))
    m.backward_calls += 1
    scaler = root.memo.get(SCALED_BY) if type(root) is Symbol else None
    event = m.emit(Backward, span, node, retains, accumulates, wanted, scaler)
    if accumulates and not m.in_shadow:
        m.last_backward = event, call.is_open or truth_of(m, flags[1] or FALSE) is not False
    return node


def _fact(truth: Truth) -> Fact:
    return Fact.MUST if truth is True else Fact.NO if truth is False else Fact.MAY


@MODELS.on("torch.autograd.backward")
def _backward_function(m: Machine, call: Call) -> Value:
    backward(m, call.argument(0, "tensors") or NONE, call.with_args(*call.args[1:]))
    return NONE


@MODELS.on("torch.autograd.grad")
def _grad(m: Machine, call: Call) -> Value:
    inputs, span = call.argument(1, "inputs") or NONE, m.span(call.site)
    root = backward(m, call.argument(0, "outputs") or NONE, call.with_args(*call.args[2:]), False, inputs)
    keeps = m.fresh() if call.is_open else truth_of(m, call.argument(4, "create_graph") or FALSE)

    def gradient() -> Value:
        if keeps is False:
            return m.tensor(m.cut(span, _GRAD, Cut.FIRST_ORDER, (root,)))
        return m.tensor(m.computed(span, _GRAD, (Edge(root, Flow.OPAQUE),)))

    if (
        type(inputs) is Seq
        and (items := elements(m, inputs, call.site)).exact
        and len(items.values) <= _MOST_NAMED_GRADIENTS
    ):
        return m.sequence("tuple", (gradient() for _ in items.values))
    return m.several("tuple", gradient)


def _derivative(name: str, m: Machine, call: Call) -> Value:
    function, inputs, span = call.argument(0, "func"), call.argument(1, "inputs"), m.span(call.site)
    if function is None or inputs is None:
        return m.datum()
    arguments = list(inputs.items.values) if type(inputs) is Seq else [inputs]
    nodes = m.nodes_in(call_under(m, ENABLED, function, Call(call.site, arguments, {})))
    flag = call.argument(2 if name in ("jacobian", "hessian") else 3, "create_graph")
    if call.is_open or truth_of(m, flag or FALSE) is not False:
        return Symbol(
            m.computed(span, name, [Edge(node, Flow.OPAQUE) for node in nodes], Origin.UNKNOWN), Kind.LIKELY_TENSOR
        )
    return Symbol(m.cut(span, name, Cut.FIRST_ORDER, nodes), Kind.LIKELY_TENSOR)


MODELS.update(
    {
        f"torch.autograd.functional.{name}": partial(_derivative, name)
        for name in words("jacobian hessian vjp jvp vhp hvp")
    }
)


def gradient_of(m: Machine, span: Span) -> Node:
    """What `.grad` holds: a function of the last loss, with a graph only if backward was asked for one."""
    if m.last_backward is None:
        return m.node(span, "grad", Origin.COMPUTED, (), Fact.NO)
    event, creates_graph = m.last_backward
    if creates_graph:
        return m.node(span, "grad", Origin.COMPUTED, (Edge(event.root, Flow.OPAQUE),), Fact.MAY)
    node = m.cut(span, "grad", Cut.FIRST_ORDER, (event.root,))
    node.cause = event.span
    return node


def retain_grad(m: Machine, tensor: Symbol, call: Call) -> Value:
    m.emit(RetainGrad, m.span(call.site), m.node_of(tensor))
    return NONE


def transform(m: Machine, call: Call) -> Value:
    """`torch.func` differentiates by itself, so whatever it touches may get a gradient."""

    def run(later: Call) -> Value:
        values = [*call.values, *later.values]
        escape(m, values, later.site)
        m.graph.complete = False
        return m.unknown(m.span(later.site), "transform", values)

    is_deferred = len(call.args) == 1 and isinstance(call.args[0], (Function, Native))
    return Native(run) if is_deferred else run(call)
