"""Where a NaN or an infinity first appears, in forward or in backward. Many are harmless, so none is told yet."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..identity import IdentityMap
from ..records import Origin, Source
from ..tensors import grad_fn, tensors_in, without_modes
from .reading import extent, is_finite, readable

_MOST_INNER_NODES = 40
_MOST_OPERANDS = 3


class NonFinites:
    def __init__(self, locate: Callable[[], int], on_suspicion: Callable[[], None]) -> None:
        self._locate = locate
        self._on_suspicion = on_suspicion
        self._origins: IdentityMap[torch.Tensor, Origin] = IdentityMap()
        self._in_backward: list[Origin] = []
        self._first: Origin | None = None
        """Of those in forward since the last backward call. It is all that is known where steps are not traced."""

    def check(self, operation: str, arguments: Sequence[Any], result: object, is_singular: bool) -> None:
        """`is_singular` says that the operation's derivative may not be finite, although its result is."""
        for tensor in tensors_in(result):
            if (values := readable(tensor)) is None:
                continue
            origin = None
            if is_finite(values):
                self._origins.pop(tensor)
            elif origin := self._origin(operation, arguments, tensor, values):
                self._origins.set(tensor, origin)
                if not self._first or (origin.is_nan and not self._first.is_nan and not origin.source):
                    self._first = origin
            if (origin or is_singular) and grad_fn(tensor) is not None:
                self._watch_backward(operation, arguments, tensor, origin)

    def origin_of(self, tensor: torch.Tensor) -> Origin | None:
        base = tensor._base
        return self._origins.get(tensor) or (None if base is None else self._origins.get(base))

    def blame(self, broken_loss: torch.Tensor | None) -> Origin | None:
        """Returns the likeliest origin for the backward call that has just ended, and forgets the others.

        In backward, a NaN is likelier than an infinity, and then the nearest to the leaves: later masks stop others.
        """
        found, self._in_backward = self._in_backward, []
        first, self._first = self._first, None
        origin = max(reversed(found), key=lambda origin: origin.is_nan, default=None)
        if broken_loss is not None:
            origin = self.origin_of(broken_loss) or first or origin
        return first or origin if origin and origin.source is Source.UNTRACED else origin

    def forget(self, tensor: torch.Tensor) -> None:
        self._origins.pop(tensor)

    def _origin(
        self, operation: str, arguments: Sequence[Any], result: torch.Tensor, values: torch.Tensor
    ) -> Origin | None:
        is_nan = math.isnan(values.max())
        operands = [each for each in tensors_in(arguments) if each is not result or self.origin_of(each)]
        broken = [each for each in operands if (read := readable(each)) is not None and not is_finite(read)]
        with_nan = [each for each in broken if math.isnan(each.detach().max())]
        for operand in with_nan or broken:
            # An infinity that was written as a mask is innocent. The operation that turns it into NaN is not.
            if (known := self.origin_of(operand)) and (with_nan or not is_nan or known.source is None):
                return known
        source = _source(carriers[0]) if (carriers := with_nan if is_nan else broken) else None
        if any(type(each) is float and not math.isfinite(each) for each in arguments):
            source = Source.DATA
        if grad_fn(result) is None and (source or not operands):
            return None  # Data may hold gaps, until it meets something that learns.
        bad = values.isnan() if is_nan else values.isinf()
        shown = carriers[:1] or [each for each in _numbers(arguments) if each is not result]
        extents = tuple(extent(each, bad) for each in shown) if is_nan or not source else ()
        return Origin(self._locate(), operation, False, is_nan, int(bad.sum()), bad.numel(), extents, source)

    def _watch_backward(
        self, operation: str, arguments: Sequence[Any], result: torch.Tensor, origin: Origin | None
    ) -> None:
        stack = self._locate()
        is_kept = origin is None or origin.source is not None
        numbers = [each for each in _numbers(arguments) if each is not result] if is_kept else []
        kept = [each.detach() if isinstance(each, torch.Tensor) else each for each in numbers]
        inner = _inner_nodes(result, arguments)
        waiting = [len(inner)]

        def hook(made: tuple[Any, ...], given: tuple[Any, ...]) -> None:
            with contextlib.suppress(Exception), without_modes():
                if (values := _first_broken(made)) is not None and _first_broken(given) is None:
                    bad, is_nan = ~values.isfinite(), math.isnan(values.max())
                    extents = tuple(extent(each, bad) for each in kept)
                    own = Origin(stack, operation, True, is_nan, int(bad.sum()), bad.numel(), extents)
                    self._in_backward.append(origin if origin and (origin.is_nan or not origin.source) else own)
                    self._on_suspicion()
            waiting[0] -= 1
            if not waiting[0]:
                kept.clear()  # A graph may long outlive its backward call.

        for node in inner:
            node.register_hook(hook)


def _source(operand: torch.Tensor) -> Source:
    if grad_fn(operand) is not None:
        return Source.UNTRACED
    return Source.WEIGHT if isinstance(operand, torch.nn.Parameter) else Source.DATA


def _numbers(arguments: Sequence[Any]) -> list[Any]:
    return [each for each in arguments if isinstance(each, torch.Tensor) or type(each) in (int, float)][:_MOST_OPERANDS]


def _first_broken(gradients: tuple[Any, ...]) -> torch.Tensor | None:
    return next((values for values in map(readable, gradients) if values is not None and not is_finite(values)), None)


def _inner_nodes(result: torch.Tensor, arguments: Sequence[Any]) -> list[Any]:
    """The nodes of autograd's graph that the operation added. One such as `std` or `normalize` adds several."""
    operands, found = list(tensors_in(arguments)), [result.grad_fn]
    if any(each is result for each in operands):
        return found
    earlier = [grad_fn(each) for each in operands]
    for node in found:
        for source, _ in node.next_functions if node and len(found) < _MOST_INNER_NODES else ():
            if source is not None and not hasattr(source, "variable") and source not in (*earlier, *found):
                found.append(source)
    return found
