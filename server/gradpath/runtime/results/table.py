"""A result's tensors as rows of text."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from gradpath.check.reports import Place, display_path
from gradpath.runtime.results.ranks import describe_ranks
from gradpath.runtime.results.result import RunResult, State, TensorResult
from gradpath_rules.span import Span

HEADINGS = ("where", "tensor", "shape", "state", "norm", "cause")
_LONGEST_RUN = 12
"""More parameters than this, made on one line and faring alike, share a row."""


class Row(NamedTuple):
    state: State
    cells: tuple[str, ...]


def rows(result: RunResult) -> Iterator[Row]:
    def where(span: Span | None) -> str:
        if span is None:
            return ""
        place = Place.of(span, result.sources.get(span.path))
        return f"{display_path(place.path)}{f':cell {place.cell}' if place.cell else ''}:{place.line}"

    for span, together in groupby(result.tensors, key=lambda tensor: tensor.span):
        alike: dict[tuple[State, str, Span | None], list[TensorResult]] = {}
        for tensor in together:
            alike.setdefault((tensor.state, describe_ranks(tensor), tensor.cause), []).append(tensor)
        for (state, ranks, cause), tensors in alike.items():
            for group in [tensors] if len(tensors) > _LONGEST_RUN else [[tensor] for tensor in tensors]:
                yield Row(state, (where(span), *_identity(group), ranks or state.value, _norms(group), where(cause)))


def _identity(tensors: list[TensorResult]) -> tuple[str, str]:
    if len(tensors) > 1:
        return f"{tensors[0].name} and {len(tensors) - 1} more", ""
    return tensors[0].name, f"[{', '.join(map(str, tensors[0].shape))}]"


def _norms(tensors: list[TensorResult]) -> str:
    norms = [tensor.grad_norm for tensor in tensors if tensor.grad_norm is not None]
    return " to ".join(dict.fromkeys(f"{norm:.3g}" for norm in (min(norms), max(norms)))) if norms else ""
