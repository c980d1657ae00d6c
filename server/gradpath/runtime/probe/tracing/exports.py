"""Numbers and arrays that have left torch, recognised by identity if they come back untouched.

A float subclass could follow arithmetic too, but the program would notice it. The server fills that gap.
"""

from __future__ import annotations

from collections import deque

import torch

from ..identity import IdentityMap

_REMEMBERED = 4096
_REMEMBERED_PLACES = 8


class Exports:
    def __init__(self) -> None:
        self._numbers: dict[int, tuple[object, int]] = {}  # Each is kept alive, so that its id stays its own.
        self._arrays: IdentityMap[object, int] = IdentityMap()
        self._converted: deque[deque[tuple[float, int]]] = deque(maxlen=_REMEMBERED_PLACES)
        self._converted_at = -1
        self.any = False

    def remember(self, value: object, node: int) -> None:
        self.any = True
        if is_array(value):
            self._arrays.set(value, node)
        elif type(value) is float or (isinstance(value, list) and len(value) <= _REMEMBERED):
            self._numbers[id(value)] = value, node
            if len(self._numbers) > _REMEMBERED:
                del self._numbers[next(iter(self._numbers))]

    def node_of(self, value: object) -> int | None:
        entry = self._numbers.get(id(value))
        return entry[1] if entry else self._arrays.get(value)

    def remember_conversion(self, number: float, node: int, stack: int) -> None:
        if stack != self._converted_at:
            self._converted.append(deque(maxlen=_REMEMBERED))
        self._converted_at = stack
        self._converted[-1].append((number, node))

    def conversions_in(self, tensor: torch.Tensor) -> list[int]:
        """`torch.Tensor([a, b])` is invisible, but for the `float(a)` and `float(b)` that fill its result."""
        count = tensor.numel()
        if not count or not tensor.is_floating_point() or tensor.is_meta or tensor.layout is not torch.strided:
            return []
        for converted in reversed(self._converted):
            if count <= len(converted):
                numbers, nodes = zip(*list(converted)[-count:], strict=True)
                if torch.equal(tensor.flatten(), torch.tensor(numbers, dtype=tensor.dtype, device=tensor.device)):
                    for _ in nodes:
                        converted.pop()
                    return list(nodes)
        return []


def is_array(value: object) -> bool:
    """A numpy array, where numpy may not be installed."""
    return type(value).__name__ == "ndarray"
