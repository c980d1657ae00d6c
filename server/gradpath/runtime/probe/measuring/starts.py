"""Where each parameter's values came from: an initialiser, or weights that were loaded or copied."""

from __future__ import annotations

from typing import NamedTuple

from ..records import Start

_FILLS = frozenset(("fill", "zero", "constant", "eye"))
_RANDOM_FILLS = frozenset(("uniform", "normal", "kaiming_uniform", "trunc_normal", "erfinv"))
_FACTORIES = frozenset(("randn", "rand", "zeros", "ones", "full", "eye", "normal", "mul", "div", *_RANDOM_FILLS))


class Beginning(NamedTuple):
    start: Start = Start.UNKNOWN
    filled: int | None = None
    was_loaded: bool = False


def made_from(operation: str, stack: int, is_loading: bool) -> Beginning:
    """`operation` made the tensor that has become a parameter. A checkpoint's tensors are made out of sight."""
    if _word(operation) in _FACTORIES and not is_loading:
        return Beginning(Start.FRESH, stack)
    return Beginning(Start.GIVEN, was_loaded=is_loading)


def written_by(operation: str, before: Beginning, stack: int, is_loading: bool) -> Beginning:
    """A loader itself initialises what its checkpoint lacks, and that wipes nothing."""
    word = _word(operation)
    if word == "copy":
        return Beginning(Start.GIVEN, was_loaded=is_loading)
    if word in _RANDOM_FILLS or word in _FILLS:
        return Beginning(Start.FRESH, stack, before.was_loaded and not is_loading)
    return before


def _word(operation: str) -> str:
    return operation.rpartition(".")[2].strip("_")
