"""Which layers and parameters were last reached by picking some items from a list.

Such a value may be a sample that stands for the other items too, or one of several that an index may mean. What is
done to it is therefore not done to all that it stands for.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from gradpath.analysis.state.heap import Heap
from gradpath.analysis.state.values import Items, Module, Seq, Symbol, Value, alternatives
from gradpath_rules.flow.nodes import Layer, Node

_DEEPEST = 2


class Picks:
    def __init__(self, heap: Heap) -> None:
        self._heap = heap
        self._picked: set[Layer | Symbol] = set()
        self._lists: set[Items] = set()
        """Those that were picked from, so that a loop which indexes a long one notes it once."""

    def note(self, items: Items) -> None:
        if items not in self._lists and (found := set(_trainables(items.values))):
            self._heap.edit(self._lists).add(items)
            self._heap.edit(self._picked).update(found)

    @contextmanager
    def walking(self, items: Items) -> Iterator[None]:
        """While a loop takes every item of the very list that was picked from, each sample means them all."""
        suspended = self._picked.intersection(_trainables(items.values)) if items in self._lists else set()
        self._forget(suspended)
        yield
        if suspended:
            self._heap.edit(self._picked).update(suspended)

    def note_whole(self, module: Module) -> None:
        """All that the module holds is being listed, so each sample in it means every item again."""
        if self._picked and not module.is_slice:
            self._forget({each for each in self._picked if module.layer in _holders(each)})

    def _forget(self, trainables: set[Layer | Symbol]) -> None:
        if trainables:
            self._heap.edit(self._picked).difference_update(trainables)
            self._heap.edit(self._lists).clear()

    def has(self, tensor: Symbol, leaf: Node) -> bool:
        return tensor in self._picked or not self._picked.isdisjoint(leaf.layer.lineage if leaf.layer else ())


def _trainables(values: tuple[Value, ...], depth: int = _DEEPEST) -> Iterator[Layer | Symbol]:
    for each in (option for value in values for option in alternatives(value)):
        if type(each) is Module:
            yield each.layer
        elif type(each) is Symbol and each.is_parameter:
            yield each
        elif type(each) is Seq and depth:
            yield from _trainables(each.items.values, depth - 1)


def _holders(trainable: Layer | Symbol) -> list[Layer]:
    holder = trainable.parent if isinstance(trainable, Layer) else trainable.node.layer
    return holder.lineage if holder else []
