"""A weak table by identity. Tensors and arrays compare by element, and nothing may be stored on the user's objects."""

from __future__ import annotations

import weakref
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class IdentityMap(Generic[K, V]):
    def __init__(self) -> None:
        self._entries: dict[int, tuple[weakref.ref[K], V]] = {}

    def get(self, key: K) -> V | None:
        entry = self._entries.get(id(key))
        return entry[1] if entry and entry[0]() is key else None

    def set(self, key: K, value: V) -> None:
        entries, identity = self._entries, id(key)
        entries[identity] = weakref.ref(key, lambda _: entries.pop(identity, None)), value

    def pop(self, key: K) -> V | None:
        value = self.get(key)
        self._entries.pop(id(key), None)
        return value

    def items(self) -> list[tuple[K, V]]:
        alive = [(reference(), value) for reference, value in list(self._entries.values())]
        return [(key, value) for key, value in alive if key is not None]
