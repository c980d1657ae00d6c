"""Recording the operations whose result is not kept."""

from __future__ import annotations

import ast
from functools import partial

from gradpath.analysis.state.conditions import IS_TENSOR
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.syntax import Syntax, last_name
from gradpath.analysis.state.value_builder import CONSTANT
from gradpath.analysis.state.values import Call, Kind, Seq, Symbol, is_constant, is_tensor
from gradpath.semantics.arguments import CONVERSIONS
from gradpath.semantics.operators import operator
from gradpath_rules import guesses
from gradpath_rules.flow.local_events import Receiver, UnusedResult
from gradpath_rules.span import Span

_PLACES = (ast.Name, ast.Attribute, ast.Subscript)


def note_discard(m: Machine, qualified: str, call: Call, kind: Kind) -> None:
    """`qualified` is `Tensor.div`, `torch.div`, or the name of a layer."""
    if not (m.in_checked_file or (m.world and not m.stack.stand_in)):
        return
    name, is_method, span = qualified.rpartition(".")[2], qualified.startswith("Tensor."), m.span(call.site)
    source, subject = m.values.as_symbol(call.args[0]) if call.args else None, _subject(call.site, is_method)
    is_doubtful = is_method and not subject and source is not None and source.kind is not Kind.TENSOR
    if is_doubtful and not _has_known_keywords(qualified, call):
        return
    nodes = [m.values.nodes_in(value) for value in call.values]
    function = next((frame.function for frame in reversed(m.stack.frames) if frame.function), None)
    record = partial(
        m.builder.emit,
        UnusedResult,
        span,
        operation=name,
        arguments=tuple(node for own in nodes[: len(call.args)] for node in own),
        argument_count=len(call.values),
        source=m.values.node_of(source) if source else CONSTANT,
        subject=subject and m.span(subject),
        any_requires_grad=any(node.requires_grad for own in nodes for node in own),
        may_write=_may_write(call),
        is_conversion=name in CONVERSIONS,
        has_in_place_twin=name not in CONVERSIONS and operator(f"Tensor.{name}_") is not None,
        with_grad=m.grad_mode.current().enabled is not False,
        expects_error=m.stack.frame.expects_errors > 0,
        function=(function.name, Span.of(function.scope.source.path, function.node)) if function else None,
    )
    if not is_method or source is None or kind is Kind.TENSOR or source.memo.get(IS_TENSOR) in m.conditions.guard:
        record(receiver=Receiver.TENSOR)
    else:
        m.worklist.postponed.append(lambda: record(receiver=_receiver(source)))


def _has_known_keywords(qualified: str, call: Call) -> bool:
    """A keyword that torch's method lacks, at the end of a chain of unknown calls, shows that it is another class's."""
    found = operator(qualified)
    return found is None or set(found.parameters).issuperset(call.keywords)


def _receiver(symbol: Symbol) -> Receiver:
    if symbol.weights or symbol.kind in (Kind.ARRAY, Kind.PLAIN, Kind.MODULE):
        return Receiver.OTHER
    if symbol.is_used_as_tensor:
        return Receiver.USED_AS_TENSOR
    return Receiver.LIKELY_TENSOR if symbol.kind is Kind.LIKELY_TENSOR else Receiver.UNKNOWN


def _may_write(call: Call) -> bool:
    if len(call.args) > 3 and type(last := call.args[-1]) is Seq and any(map(is_tensor, last.items.values)):
        return True  # Tensors that follow all the options are meant as `out`.
    return call.is_open or any(
        not is_constant(call.keywords.get(k), False) for k in ("inplace", "out", "max_norm") if k in call.keywords
    )


def _subject(site: Syntax, is_method: bool) -> ast.expr | None:
    """The variable at the start of a chain of methods, or the first argument."""
    node: ast.AST = site
    if isinstance(site, ast.Call) and not is_method:
        first = site.args[0] if site.args else None
        if isinstance(first, (ast.Tuple, ast.List)) and first.elts and "cat" in last_name(site):
            first = first.elts[0]
        return first if isinstance(first, _PLACES) else None
    while isinstance(node, (ast.Call, ast.BinOp)):
        if isinstance(node, ast.BinOp):
            if any(guesses.SETTINGS.search(last_name(each)) for each in ast.walk(node.left)):
                return None  # A setting is a factor, and not what was meant to change.
            node = node.left
        elif isinstance(node.func, ast.Attribute) and operator(f"Tensor.{node.func.attr}"):
            node = node.func.value
        else:
            return None
    is_package = isinstance(node, ast.Name) and node.id in guesses.PACKAGE_NAMES
    return node if isinstance(node, _PLACES) and not is_package else None
