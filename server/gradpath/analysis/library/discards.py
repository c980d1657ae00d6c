"""Deciding whether a result that is thrown away was certainly a new tensor."""

from __future__ import annotations

import ast

from gradpath.analysis.core.machine import Machine
from gradpath.analysis.core.notes import IS_TENSOR, USED_AS_TENSOR, WEIGHTS
from gradpath.analysis.core.syntax import Syntax, last_name
from gradpath.analysis.core.values import Call, Kind, Symbol, is_constant
from gradpath.semantics import vocabulary
from gradpath.semantics.operators import operator
from gradpath.source import SourceFile
from gradpath_rules.flow.slips import Discard

_KERNELS = vocabulary.words("mm bmm matmul addmm baddbmm linear conv1d conv2d conv3d")
"""On plain data, these are run to warm up or to be timed."""
_PLACES = (ast.Name, ast.Attribute, ast.Subscript)


def note_discard(m: Machine, qualified: str, call: Call, kind: Kind) -> None:
    """`qualified` is `Tensor.div`, `torch.div`, or the name of a layer."""
    frame, source = m.frames[-1], m.as_symbol(call.args[0]) if call.args else None
    if not m.is_at_home or frame.expects_errors or _may_write(call) or _runs_for_effect(m):
        return
    name, is_method = qualified.rpartition(".")[2], qualified.startswith("Tensor.")
    if not (is_torch_code(m.source) or name in vocabulary.UNMISTAKABLE_METHODS):
        return
    if name in ("view", "reshape") and len(call.values) < 2:
        return
    subject, node = _subject(call.site, is_method), m.node_of(source or m.plain())
    if subject is None and not any(each.edges or each.name for value in call.args for each in m.nodes_in(value)):
        return  # Such as `torch.zeros(1).cuda()`, which wakes the device.
    if name in _KERNELS and not any(each.requires_grad for value in call.values for each in m.nodes_in(value)):
        return
    has_twin = name not in vocabulary.CONVERSIONS and operator(f"Tensor.{name}_") is not None
    details = (name, subject and m.span(subject), node, has_twin, m.grad_mode().enabled is not False)
    span = m.span(call.site)
    if not is_method or source is None or kind is Kind.TENSOR or source.memo.get(IS_TENSOR) in m.guard:
        m.emit(Discard, span, *details)
        return

    def judge() -> None:
        if _is_evidently_tensor(source, name):
            m.emit(Discard, span, *details)

    m.postponed.append(judge)


def is_torch_code(source: SourceFile) -> bool:
    return any(mark in source.text for mark in vocabulary.TORCH_MARKS)


def _is_evidently_tensor(receiver: Symbol, method: str) -> bool:
    if WEIGHTS in receiver.memo or receiver.kind in (Kind.ARRAY, Kind.PLAIN, Kind.MODULE):
        return False
    if USED_AS_TENSOR in receiver.memo or method in vocabulary.TELLING_METHODS:
        return True
    is_ambiguous = method in vocabulary.AMBIGUOUS_METHODS or method in vocabulary.CONVERSIONS
    if method == "detach" and vocabulary.STATE.search(receiver.node.name or ""):
        return True
    return not is_ambiguous and (receiver.kind is Kind.LIKELY_TENSOR or method in vocabulary.SHAPING_METHODS)


def _may_write(call: Call) -> bool:
    return call.is_open or any(
        not is_constant(call.keywords.get(k), False) for k in ("inplace", "out", "max_norm") if k in call.keywords
    )


def _runs_for_effect(m: Machine) -> bool:
    """Tests and benchmarks call operators to see that they work, or how fast."""
    function = next((frame.function for frame in reversed(m.frames) if frame.function), None)
    if function is None or function.name == "test":  # A bare `test` is a training script's evaluation.
        return False
    if function.name.startswith("test") and function.name != "test_step":
        return True
    return bool(vocabulary.BENCHMARK.search(function.name)) or "synchronize(" in function.text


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
            node = node.left
        elif isinstance(node.func, ast.Attribute) and operator(f"Tensor.{node.func.attr}"):
            node = node.func.value
        else:
            return None
    is_package = isinstance(node, ast.Name) and node.id in (*vocabulary.CONVENTIONAL_IMPORTS, "th")
    return node if isinstance(node, _PLACES) and not is_package else None
