"""Subclasses of `torch.autograd.Function`."""

from __future__ import annotations

import ast

from gradpath.analysis.core.machine import Machine
from gradpath.analysis.core.values import Call, Class, Function, Kind, Seq, Symbol, Value
from gradpath.analysis.language.ancestry import ancestry_of
from gradpath.analysis.language.bindings import flattened
from gradpath.analysis.language.classes import member
from gradpath_rules.flow.nodes import Cut, Edge, Flow, Node
from gradpath_rules.flow.slips import GradientCount, OutputCount
from gradpath_rules.span import Span


def apply_function(m: Machine, cls: Class, call: Call) -> Value:
    """Its `backward` decides what flows, so its `forward` is not followed."""
    if not call.is_open:
        check_gradient_count(m, cls, len(call.args))
    edges, refused = [], {} if call.is_open else _refused_inputs(m, cls)
    for index, value in enumerate(call.values):
        for node in m.nodes_in(value) if type(value) is not Seq else ():
            is_cut = index in refused and node.requires_grad
            edges.append(Edge(_refusal(m, refused[index], node) if is_cut else node))
    edges += [Edge(node, Flow.OPAQUE) for value in call.values if type(value) is Seq for node in m.nodes_in(value)]
    return Symbol(m.computed(m.span(call.site), cls.node.name, edges), Kind.LIKELY_TENSOR)


def _refused_inputs(m: Machine, cls: Class) -> dict[int, Span]:
    """The positions at which `backward` always returns None."""
    backward = member(m, cls, "backward")
    if type(backward) is not Function or len(returns := _returns(m, backward)) != 1:
        return {}
    members = returns[0].value.elts if isinstance(returns[0].value, ast.Tuple) else []
    if any(isinstance(each, ast.Starred) for each in members):
        return {}
    nones = (
        (index, each) for index, each in enumerate(members) if isinstance(each, ast.Constant) and each.value is None
    )
    return {index: Span.of(backward.scope.source.path, each) for index, each in nones}


def _refusal(m: Machine, span: Span, source: Node) -> Node:
    node = m.cut(span, "None", Cut.DETACH, (source,))
    node.requires_grad = source.requires_grad  # The result still has a graph, along which nothing comes.
    return node


def required_inputs(m: Machine, cls: Class) -> int:
    forward = member(m, cls, "forward")
    if type(forward) is not Function:
        return 0
    signature = forward.node.args
    takes_context = not ancestry_of(m, cls).defines("setup_context")
    return len(signature.posonlyargs + signature.args) - len(signature.defaults) - takes_context


def check_gradient_count(m: Machine, cls: Class, needed: int) -> None:
    backward = member(m, cls, "backward")
    if type(backward) is not Function or backward.binding != "staticmethod" or backward.node.args.vararg:
        return
    returns = _returns(m, backward)
    _check_outputs(m, cls, backward)
    for statement in returns:
        returned = _count(m, backward, statement, is_only=len(returns) == 1)
        if returned is not None and returned < needed:
            m.emit(GradientCount, Span.of(backward.scope.source.path, statement), cls.node.name, returned, needed)


def _returns(m: Machine, function: Function) -> list[ast.Return]:
    body = [] if isinstance(function.node, ast.Lambda) else m.body_of(function.node, function.scope.source)
    return [statement for statement in flattened(body) if isinstance(statement, ast.Return)]


def _check_outputs(m: Machine, cls: Class, backward: Function) -> None:
    forward, taken = member(m, cls, "forward"), len(backward.node.args.posonlyargs + backward.node.args.args) - 1
    results = [node.value for node in _returns(m, forward)] if type(forward) is Function else []
    counts = [len(result.elts) if isinstance(result, ast.Tuple) else 0 for result in results]
    if counts and min(counts) > taken > 0:
        m.emit(
            OutputCount,
            Span.of(backward.scope.source.path, backward.node.args.args[-1]),
            cls.node.name,
            taken,
            min(counts),
        )


def _count(m: Machine, backward: Function, statement: ast.Return, is_only: bool) -> int | None:
    if isinstance(statement.value, ast.Tuple):
        members = statement.value.elts
        return None if any(isinstance(each, ast.Starred) for each in members) else len(members)
    if not is_only:
        return None
    span = m.span(statement)
    gradients: list[Value] = [m.tensor(m.computed(span, "gradient", ())) for _ in backward.node.args.args[1:]]
    with m.shadow():
        result = m.call(backward, Call(statement, [m.datum(), *gradients], {}))
    symbol = m.as_symbol(result)
    return 1 if symbol and symbol.kind is Kind.TENSOR else None
