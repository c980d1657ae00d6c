"""Backward, `.grad`, and the functions that differentiate."""

from __future__ import annotations

from functools import partial

from gradpath.analysis.python.calls.escapes import escape
from gradpath.analysis.python.containers import elements
from gradpath.analysis.python.expressions.truth import truth_of
from gradpath.analysis.state.conditions import Truth
from gradpath.analysis.state.graph_builder import ENABLED
from gradpath.analysis.state.machine import FunctionModel, Machine
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.state.values import (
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
from gradpath.analysis.torch.autograd.grad_mode import call_under
from gradpath_rules.flow.events import Backward, RetainGrad
from gradpath_rules.flow.nodes import Arithmetic, Cut, Edge, Fact, Flow, Node, Origin
from gradpath_rules.span import Span

FUNCTIONS = Registry[FunctionModel]()

_GRAD = "autograd.grad"
_MOST_NAMED_GRADIENTS = 16


def backpropagate(m: Machine, root: Value, call: Call, accumulates: bool = True, inputs: Value | None = None) -> Node:
    """`call` holds the arguments after the root."""
    span, nodes = m.span(call.site), m.values.nodes_in(root)
    node = nodes[0] if len(nodes) == 1 else m.builder.computed(span, "sum", map(Edge, nodes))
    if len(nodes) != 1:
        node.arithmetic = Arithmetic.SUM
    flags = [call.argument(1, "retain_graph"), call.argument(2, "create_graph"), call.keywords.get("retain_variables")]
    retains = Fact.MAY if call.is_open else max(_fact(truth_of(m, flag or FALSE)) for flag in flags)
    wanted = tuple(m.values.nodes_in(inputs or call.keywords.get("inputs", NONE)))
    m.builder.backward_calls += 1
    scaler = root.scaled_by if type(root) is Symbol else None
    event = m.builder.emit(Backward, span, node, retains, accumulates, wanted, scaler)
    seed = call.argument(0, "gradient") or call.keywords.get("grad_outputs")
    event.seed = m.values.node_of(seed) if type(seed) is Symbol else None
    if accumulates and not m.builder.is_dry_run:
        m.builder.last_backward = event, call.is_open or truth_of(m, flags[1] or FALSE) is not False
    return node


def _fact(truth: Truth) -> Fact:
    return Fact.MUST if truth is True else Fact.NO if truth is False else Fact.MAY


@FUNCTIONS.on("torch.autograd.backward")
def _backward_function(m: Machine, call: Call) -> Value:
    backpropagate(m, call.argument(0, "tensors") or NONE, call.with_args(*call.args[1:]))
    return NONE


@FUNCTIONS.on("torch.autograd.grad")
def _grad(m: Machine, call: Call) -> Value:
    inputs, span = call.argument(1, "inputs") or NONE, m.span(call.site)
    root = backpropagate(m, call.argument(0, "outputs") or NONE, call.with_args(*call.args[2:]), False, inputs)
    keeps = m.conditions.fresh() if call.is_open else truth_of(m, call.argument(4, "create_graph") or FALSE)

    def gradient() -> Value:
        if keeps is False:
            return m.values.tensor(m.builder.cut(span, _GRAD, Cut.FIRST_ORDER, (root,)))
        return m.values.tensor(m.builder.computed(span, _GRAD, (Edge(root, Flow.OPAQUE),)))

    if (
        type(inputs) is Seq
        and (items := elements(m, inputs, call.site)).exact
        and len(items.values) <= _MOST_NAMED_GRADIENTS
    ):
        return m.values.sequence("tuple", (gradient() for _ in items.values))
    return m.values.several("tuple", gradient)


def _derivative(name: str, m: Machine, call: Call) -> Value:
    function, inputs, span = call.argument(0, "func"), call.argument(1, "inputs"), m.span(call.site)
    if function is None or inputs is None:
        return m.values.untracked()
    arguments = list(inputs.items.values) if type(inputs) is Seq else [inputs]
    nodes = m.values.nodes_in(call_under(m, ENABLED, function, Call(call.site, arguments, {})))
    flag = call.argument(2 if name in ("jacobian", "hessian") else 3, "create_graph")
    if call.is_open or truth_of(m, flag or FALSE) is not False:
        return Symbol(
            m.builder.computed(span, name, [Edge(node, Flow.OPAQUE) for node in nodes], Origin.UNKNOWN),
            Kind.LIKELY_TENSOR,
        )
    return Symbol(m.builder.cut(span, name, Cut.FIRST_ORDER, nodes), Kind.LIKELY_TENSOR)


for _name in ("jacobian", "hessian", "vjp", "jvp", "vhp", "hvp"):
    FUNCTIONS.add(partial(_derivative, _name), f"torch.autograd.functional.{_name}")


def gradient_of(m: Machine, span: Span) -> Node:
    """Returns what `.grad` holds: a function of the last loss, with a graph only if backward made one."""
    if m.builder.last_backward is None:
        return m.builder.node(span, "grad", Origin.COMPUTED, (), Fact.NO)
    event, creates_graph = m.builder.last_backward
    if creates_graph:
        return m.builder.node(span, "grad", Origin.COMPUTED, (Edge(event.root, Flow.OPAQUE),), Fact.MAY)
    node = m.builder.cut(span, "grad", Cut.FIRST_ORDER, (event.root,))
    node.cause = event.span
    return node


def retain_grad(m: Machine, tensor: Symbol, call: Call) -> Value:
    m.builder.emit(RetainGrad, m.span(call.site), m.values.node_of(tensor))
    return NONE


def transform(m: Machine, call: Call) -> Value:
    """`torch.func` differentiates by itself, so whatever it touches may get a gradient."""

    def run(later: Call) -> Value:
        values = [*call.values, *later.values]
        escape(m, values, later.site)
        m.builder.give_up_completeness()
        return m.values.unknown(m.span(later.site), "transform", values)

    is_deferred = len(call.args) == 1 and isinstance(call.args[0], (Function, Native))
    return Native(run) if is_deferred else run(call)
