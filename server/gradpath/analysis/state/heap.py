"""Changes that can be undone, so that no branch and no later entry needs a copy of the state.

What the program does is a `write`, which the end of its branch undoes. What the analysis learns, such as that a value
is used as a tensor, holds on every branch: it is an `edit`, which only the end of a transaction undoes.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from gradpath.analysis.state.values import Scope, Store, Value
from gradpath_rules.flow.moment import Guard
from gradpath_rules.span import Span

T = TypeVar("T")
Place = tuple[Store, Any]
Change = tuple[Value, Span | None]
"""What a place holds now, and where that was written."""


class Arm(NamedTuple):
    """One way in which control reaches a join."""

    guard: Guard
    time: int
    changes: dict[Place, Change]
    result: Value | None = None


class Heap:
    def __init__(self) -> None:
        self.trail: list[tuple[Store, Any, Value | None, Span | None]] = []
        self._originals: dict[int, tuple[Any, Any]] | None = None

    def edit(self, subject: T) -> T:
        """Returns the object or container, ready to be changed in place. One that was just made needs no such call."""
        if self._originals is not None and id(subject) not in self._originals:
            self._originals[id(subject)] = subject, _state_of(subject)
        return subject

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Undoes the block's writes and its edits."""
        outer, mark = self._originals, len(self.trail)
        originals = self._originals = {}
        yield
        self._originals = outer
        self.undo(mark)
        for subject, state in originals.values():
            _restore(subject, state)

    def write(self, store: Store, key: Any, value: Value, site: Span | None = None) -> None:
        fields = store.fields
        self.trail.append((store, key, fields.get(key), site))
        fields[key] = value

    def changes(self, mark: int, leaving: Scope | None = None) -> dict[Place, Change]:
        """Returns what was written since the trail had this length, except to variables that cannot be read again."""
        return {
            (store, key): (store.fields[key], site)
            for store, key, _, site in self.trail[mark:]
            if store is not leaving and not (type(store) is Scope and store.is_dead)
        }

    def earlier_values(self, mark: int) -> dict[Place, Value | None]:
        return {(store, key): old for store, key, old, _ in reversed(self.trail[mark:])}

    def undo(self, mark: int) -> None:
        trail = self.trail
        while len(trail) > mark:
            store, key, old, _ = trail.pop()
            if old is None:
                del store.fields[key]
            else:
                store.fields[key] = old


def _state_of(subject: Any) -> Any:
    if isinstance(subject, (dict, list, set)):
        return copy.copy(subject)
    return {name: getattr(subject, name) for name in _slots(type(subject))}, dict(getattr(subject, "__dict__", {}))


def _restore(subject: Any, state: Any) -> None:
    if isinstance(subject, list):
        subject[:] = state
    elif isinstance(subject, (dict, set)):
        subject.clear()
        subject.update(state)
    else:
        slots, attributes = state
        for name, value in slots.items():
            setattr(subject, name, value)
        _restore(getattr(subject, "__dict__", {}), attributes)


def _slots(kind: type) -> list[str]:
    return [name for base in kind.__mro__ for name in vars(base).get("__slots__", ()) if name != "__dict__"]
