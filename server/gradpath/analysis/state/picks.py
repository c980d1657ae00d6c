"""Which layers and parameters were last reached by picking some items from a list.

Such a value may be a sample that stands for the other items too, or one of several that an index may mean. What is
done to it is therefore not done to all that it stands for.
"""

from __future__ import annotations

from gradpath.analysis.state.heap import Heap
from gradpath.analysis.state.values import Items, Module, Seq, Symbol, Value, alternatives
from gradpath_rules.flow.nodes import Layer, Node


class Picks:
    def __init__(self, heap: Heap) -> None:
        self._heap = heap
        self._picked: dict[object, Layer | None] = {}
        """Each with the module that holds it."""

    def note(self, items: Items) -> None:
        if items not in self._picked:
            self._heap.edit(self._picked)[items] = None
            for value in items.values:
                self._note(value)

    def _note(self, value: Value) -> None:
        for each in alternatives(value):
            if type(each) is Module:
                self._picked[each.layer] = each.layer.parent
            elif type(each) is Symbol and each.is_parameter:
                self._picked[each] = each.node.layer
            elif type(each) is Seq and each.type == "tuple" and len(each.items.values) == 2:
                self._note(each.items.values[1])  # It has a name or a number before it.

    def note_whole(self, module: Module) -> None:
        """All that the module holds is being listed, so each sample means every item again."""
        if self._picked and not module.is_slice:
            inside = [key for key, holder in self._picked.items() if type(key) is Items or _is_in(holder, module.layer)]
            for key in inside:
                del self._heap.edit(self._picked)[key]

    def has(self, tensor: Symbol, leaf: Node) -> bool:
        if not self._picked:
            return False
        return tensor in self._picked or any(
            each in self._picked for each in (leaf.layer.lineage if leaf.layer else ())
        )


def _is_in(holder: Layer | None, whole: Layer) -> bool:
    return holder is not None and whole in holder.lineage
