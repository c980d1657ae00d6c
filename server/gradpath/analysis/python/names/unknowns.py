"""Values that come from out of sight, judged by their name and annotation."""

from __future__ import annotations

import ast

from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.syntax import last_name
from gradpath.analysis.state.values import Kind, Symbol
from gradpath_rules import guesses
from gradpath_rules.flow.nodes import Fact, Origin
from gradpath_rules.span import Span

_PLAIN_TYPES = frozenset({"int", "float", "str", "bool", "bytes", "dtype", "device", "Size", "Literal"})


def unknown_input(m: Machine, name: str, span: Span, kind: Kind = Kind.UNKNOWN) -> Symbol:
    """An argument, attribute or global whose value was set by code that is not followed."""
    if kind is Kind.PLAIN:
        return m.values.plain()
    if kind is not Kind.MODULE and (guesses.SETTINGS.search(name) or guesses.LOADER.search(name)):
        return m.values.untracked()
    is_label = guesses.LABEL.search(name)
    node = m.builder.node(
        span, name, Origin.COMPUTED if is_label else Origin.INPUT, (), Fact.NO if is_label else Fact.MAY
    )
    node.name, node.is_tensor = name, kind is Kind.TENSOR
    return Symbol(node, kind)


def annotated_kind(annotation: ast.expr | None) -> Kind:
    kinds = {_kind_of(name) for name in _type_names(annotation)}
    return kinds.pop() if len(kinds) == 1 else Kind.UNKNOWN


def mentions_tensors(annotation: ast.expr | None) -> bool:
    return annotation is not None and any(last_name(each) == "Tensor" for each in ast.walk(annotation))


def _kind_of(type_name: str) -> Kind:
    if type_name.endswith("Tensor") or type_name in ("Parameter", "Variable"):
        return Kind.TENSOR
    if type_name in _PLAIN_TYPES:
        return Kind.PLAIN
    return {"Module": Kind.MODULE, "ndarray": Kind.ARRAY, "PackedSequence": Kind.PACKED}.get(type_name, Kind.UNKNOWN)


def _type_names(annotation: ast.expr | None) -> list[str]:
    """The members of a union, without None."""
    if isinstance(annotation, ast.BinOp):
        return _type_names(annotation.left) + _type_names(annotation.right)
    if isinstance(annotation, ast.Subscript) and last_name(annotation) in ("Optional", "Union"):
        members = annotation.slice.elts if isinstance(annotation.slice, ast.Tuple) else [annotation.slice]
        return [name for member in members for name in _type_names(member)]
    if isinstance(annotation, ast.Constant):
        return [annotation.value.rpartition(".")[2]] if isinstance(annotation.value, str) else []
    return [last_name(annotation)] if annotation else []
