"""Subclasses of `torch.autograd.Function`, and Modules that define `backward` as if they were one."""

from __future__ import annotations

import ast
import re

from gradpath.analysis.python.classes.ancestry import ancestry_of
from gradpath.analysis.python.classes.members import member
from gradpath.analysis.python.names.bindings import flattened
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.values import Call, Class, Function, Kind, Seq, Symbol, Value
from gradpath_rules.flow.local_events import FunctionSignature, ModuleDefinesBackward
from gradpath_rules.flow.nodes import Cut, Edge, Flow, Node
from gradpath_rules.queries.walks import leaf_of
from gradpath_rules.span import Span

_INNER_BACKWARD = re.compile(r"\.backward\w*\(")


def apply_function(m: Machine, cls: Class, call: Call) -> Value:
    """Applies a custom Function. Its `backward` decides what flows, so its `forward` is not followed."""
    if not call.is_open:
        record_signature(m, cls, len(call.args))
    edges, refused = [], {} if call.is_open else _refused_inputs(m, cls)
    for index, value in enumerate(call.values):
        for node in m.values.nodes_in(value) if type(value) is not Seq else ():
            is_cut = index in refused and node.requires_grad and not (leaf_of(node) and _backpropagates(m, cls))
            edges.append(Edge(_refusal(m, refused[index], node) if is_cut else node))
    edges += [
        Edge(node, Flow.OPAQUE) for value in call.values if type(value) is Seq for node in m.values.nodes_in(value)
    ]
    return Symbol(m.builder.computed(m.span(call.site), cls.node.name, edges), Kind.LIKELY_TENSOR)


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


def _backpropagates(m: Machine, cls: Class) -> bool:
    """A reversible or checkpointed block returns None for its layers, and fills their gradients itself."""
    backward = member(m, cls, "backward")
    return type(backward) is Function and _INNER_BACKWARD.search(backward.text) is not None


def _refusal(m: Machine, span: Span, source: Node) -> Node:
    node = m.builder.cut(span, "None", Cut.DETACH, (source,))
    node.requires_grad = source.requires_grad  # The result still has a graph, along which nothing comes.
    return node


def required_inputs(m: Machine, cls: Class) -> int:
    forward = member(m, cls, "forward")
    if type(forward) is not Function:
        return 0
    signature = forward.node.args
    takes_context = not ancestry_of(m, cls).defines("setup_context")
    return len(signature.posonlyargs + signature.args) - len(signature.defaults) - takes_context


def record_signature(m: Machine, cls: Class, inputs: int) -> None:
    forward, backward = member(m, cls, "forward"), member(m, cls, "backward")
    if type(backward) is not Function or backward.binding != "staticmethod" or backward.node.args.vararg:
        return
    path, signature, returns = backward.scope.source.path, backward.node.args, _returns(m, backward)
    if _is_never_differentiated(forward, backward, returns):
        return
    results = [node.value for node in _returns(m, forward)] if type(forward) is Function else []
    counts = [(Span.of(path, each), _count(m, backward, each, is_only=len(returns) == 1)) for each in returns]
    has_enough = any(count is None or count >= inputs for _, count in counts)
    if has_enough and type(forward) is Function and forward.node.args.vararg:
        counts = []  # Each way out may be for another number of inputs.
    m.builder.emit(
        FunctionSignature,
        Span.of(path, signature.args[-1] if signature.args else backward.node),
        function=cls.node.name,
        inputs=inputs,
        outputs=min((len(each.elts) if isinstance(each, ast.Tuple) else 0 for each in results), default=0),
        gradients_taken=len(signature.posonlyargs + signature.args) - 1,
        gradients_returned=tuple((span, count) for span, count in counts if count is not None),
    )


def _is_never_differentiated(forward: Value | None, backward: Function, returns: list[ast.Return]) -> bool:
    """A Function that only finds indices has a `backward` for form's sake, which raises or gives nothing."""
    if not returns:
        return re.match(r"\s*raise\b", backward.text.rstrip().rpartition("\n")[2]) is not None
    given = (each for one in returns for each in getattr(one.value, "elts", [one.value]))
    gives_nothing = all(isinstance(each, ast.Constant) and each.value is None for each in given)
    return gives_nothing and type(forward) is Function and "mark_non_differentiable(" in forward.text


def _returns(m: Machine, function: Function) -> list[ast.Return]:
    body = [] if isinstance(function.node, ast.Lambda) else m.files.body_of(function.node, function.scope.source)
    return [statement for statement in flattened(body) if isinstance(statement, ast.Return)]


def _count(m: Machine, backward: Function, statement: ast.Return, is_only: bool) -> int | None:
    if isinstance(statement.value, ast.Tuple):
        members = statement.value.elts
        return None if any(isinstance(each, ast.Starred) for each in members) else len(members)
    if not is_only:
        return None
    span = m.span(statement)
    gradients: list[Value] = [
        m.values.tensor(m.builder.computed(span, "gradient", ())) for _ in backward.node.args.args[1:]
    ]
    with m.branches.dry_run():
        result = m.call(backward, Call(statement, [m.values.untracked(), *gradients], {}))
    symbol = m.values.as_symbol(result)
    return 1 if symbol and symbol.kind is Kind.TENSOR else None


def record_backward(m: Machine, cls: Class, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    ancestry = ancestry_of(m, cls)
    is_plain_module = ancestry.is_certainly_module and not ancestry.is_open
    if ancestry.is_function:
        record_signature(m, cls, required_inputs(m, cls))
    elif is_plain_module:
        start = m.span(node)
        header = start._replace(end_line=start.line, end_column=start.column + len("def backward"))
        m.builder.emit(ModuleDefinesBackward, header, cls.node.name, tuple(each.arg for each in node.args.args))
