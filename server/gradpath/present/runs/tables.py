"""A run's parameters, folded by module, and its other tensors, as rows of text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gradpath.check.reports import Place, display_path
from gradpath.present.terminal import Palette, printable
from gradpath.runtime.results.ranks import describe_ranks
from gradpath.runtime.results.result import RunResult, State, TensorResult
from gradpath_rules.queries.naming import by_module
from gradpath_rules.span import Span

_PARAMETERS = ("where", "parameters", "count", "state", "norm", "optimizer", "moved", "cause")
_TENSORS = ("where", "tensor", "shape", "state", "norm", "cause")
_LONGEST_NAME = 56
_INDEX = re.compile(r"\[\d+\]")
_STYLES = {
    State.GRADIENT: "green",
    State.CUT: "red",
    State.NONFINITE: "red",
    State.ZERO: "yellow",
    State.FROZEN: "cyan",
}


class _Row(NamedTuple):
    state: State
    cells: tuple[str, ...]


def tables(result: RunResult, paint: Palette) -> Iterator[str]:
    """Each table ends with an empty line."""
    yield from _aligned(_PARAMETERS, list(_parameter_rows(result)), paint)
    yield from _aligned(_TENSORS, list(_tensor_rows(result)), paint)


def _parameter_rows(result: RunResult) -> Iterator[_Row]:
    """Parameters that fare alike share a row with the rest of their module, and with its repetitions."""
    by_node = {each.node: each for each in result.parameters}
    alike: dict[object, list[TensorResult]] = {}
    for each in result.parameters:
        alike.setdefault((_state(each), each.cause, each.optimizer, each.has_moved), []).append(each)
    groups: list[tuple[str, list[TensorResult]]] = []
    for fellows in alike.values():
        repeated: dict[str, dict[str, list[TensorResult]]] = {}
        for name, nodes in by_module([each.node for each in fellows], by_node).items():
            members = [by_node[node] for node in nodes]
            name = members[0].name if len(members) == 1 or not name else name
            repeated.setdefault(_INDEX.sub("[*]", name), {})[name] = members
        for pattern, modules in repeated.items():
            name = f"{pattern} ({len(modules)} times)" if len(modules) > 1 else next(iter(modules))
            groups.append((name, [each for members in modules.values() for each in members]))
    for name, members in sorted(groups, key=lambda group: (group[1][0].state is State.FROZEN, group[1][0].node.time)):
        first = members[0]
        moved = {None: "", True: "yes", False: "no"}[first.has_moved]
        holder = first.optimizer or ("none" if result.steps and first.state is not State.FROZEN else "")
        cells = _shortened(name), str(len(members)), _state(first), _norms(members), holder, moved
        yield _Row(first.state, (_where(first.span, result), *cells, _where(first.cause, result)))


def _tensor_rows(result: RunResult) -> Iterator[_Row]:
    for each in result.tensors:
        if not each.is_parameter and each.state is not State.CONSTANT:
            cells = each.name, f"[{', '.join(map(str, each.shape))}]", _state(each), _norms([each])
            yield _Row(each.state, (_where(each.span, result), *cells, _where(each.cause, result)))


def _aligned(headings: Sequence[str], rows: list[_Row], paint: Palette) -> Iterator[str]:
    """A column that is empty in every row is left out."""
    if not rows:
        return
    shown = [index for index in range(len(headings)) if any(row.cells[index] for row in rows)]
    lines = [("bold", headings), *((_STYLES.get(state, "dim"), cells) for state, cells in rows)]
    table = [(style, [printable(cells[index]) for index in shown]) for style, cells in lines]
    widths = [max(map(len, column)) for column in zip(*(cells for _, cells in table), strict=True)]
    for style, cells in table:
        padded = [cell.ljust(width) for cell, width in zip(cells, widths, strict=True)]
        yield "  ".join([*padded[:3], paint("  ".join(padded[3:]).rstrip(), style)])
    yield ""


def _shortened(name: str) -> str:
    """The end of a deep name tells most."""
    return name if len(name) <= _LONGEST_NAME else f"{name.partition('.')[0]}...{name[-_LONGEST_NAME + 12 :]}"


def _state(tensor: TensorResult) -> str:
    return (describe_ranks(tensor) or tensor.state.value) + (f" since step {tensor.since}" if tensor.since else "")


def _where(span: Span | None, result: RunResult) -> str:
    if span is None:
        return ""
    place = Place.of(span, result.sources.get(span.path))
    return f"{display_path(place.path)}{f':cell {place.cell}' if place.cell else ''}:{place.line}"


def _norms(tensors: list[TensorResult]) -> str:
    norms = [tensor.grad_norm for tensor in tensors if tensor.grad_norm is not None]
    return " to ".join(dict.fromkeys(f"{norm:.3g}" for norm in (min(norms), max(norms)))) if norms else ""
