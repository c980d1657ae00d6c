"""Merging what several processes saw of the same tensors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gradpath.runtime.results.result import State, TensorResult
from gradpath_rules.span import Span

_WORST_FIRST = (
    *(State.NONFINITE, State.CUT, State.UNUSED, State.ZERO, State.FROZEN, State.GRADIENT),
    *(State.CONSTANT, State.NOT_REACHED),
)
_MOST_DIFFERENCES = 3


def merge(by_rank: Mapping[int, Sequence[TensorResult]]) -> list[TensorResult]:
    """A tensor has the worst of its states, and otherwise what the first rank that has it saw."""
    views: dict[tuple[Span, str, int], dict[int, TensorResult]] = {}
    for rank, tensors in by_rank.items():
        namesakes: Counter[tuple[Span, str]] = Counter()
        for tensor in tensors:
            namesakes[tensor.span, tensor.name] += 1
            views.setdefault((tensor.span, tensor.name, namesakes[tensor.span, tensor.name]), {})[rank] = tensor
    return sorted(map(_merged, views.values()), key=lambda tensor: tensor.span)


def describe_differences(tensors: Sequence[TensorResult]) -> Iterator[str]:
    alike: dict[str, list[str]] = {}
    for tensor in tensors:
        if tensor.is_parameter and tensor.ranks:
            alike.setdefault(describe_ranks(tensor), []).append(tensor.name)
    for states, (name, *others) in list(alike.items())[:_MOST_DIFFERENCES]:
        yield f"The ranks differ on `{name}`{f' and {len(others)} more' if others else ''}: {states}."


def describe_ranks(tensor: TensorResult) -> str:
    """`gradient on rank 0; unused on ranks 1, 2`."""
    ranks: dict[State, list[str]] = {}
    for rank, state in tensor.ranks:
        ranks.setdefault(state, []).append(str(rank))
    return "; ".join(f"{state.value} on rank{'s' * (len(on) > 1)} {', '.join(on)}" for state, on in ranks.items())


def _merged(views: dict[int, TensorResult]) -> TensorResult:
    first = next(iter(views.values()))
    worst = min(views.values(), key=lambda tensor: _WORST_FIRST.index(tensor.state))
    reached = {rank: tensor.state for rank, tensor in views.items() if tensor.state is not State.NOT_REACHED}
    ranks = tuple(reached.items()) if len(set(reached.values())) > 1 else ()
    return replace(
        first, state=worst.state, grad_norm=worst.grad_norm, cause=worst.cause, since=worst.since, ranks=ranks
    )
