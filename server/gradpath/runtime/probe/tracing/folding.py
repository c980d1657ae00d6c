"""Keeps the graph of a long rollout small, by letting one node stand for the repetitions of an operation."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from ..records import Node

_EXACT_NODES = 10_000
"""So many nodes after each backward call are recorded one by one."""


class _Provenance(NamedTuple):
    """Where a node was made, and the leaves behind it as sets of bits."""

    place: Hashable
    connected: int
    cut_off: int


class Folding:
    """Two operations fold if they are at one place and their inputs have the same provenance.

    So a fold never changes which leaves reach a loss, or whether gradient can flow back to them.
    """

    def __init__(self) -> None:
        self._provenance: dict[int, _Provenance] = {}
        self._bits: dict[Hashable, int] = {}
        self._representatives: dict[Hashable, int] = {}
        self._exact = _EXACT_NODES

    @property
    def active(self) -> bool:
        return self._exact <= 0

    def restart(self) -> None:
        """Rules compare one step with the next, so nothing folds across a backward call."""
        self._exact = _EXACT_NODES
        self._representatives.clear()

    def fold(self, node: Node, is_parameter: bool) -> int:
        """The id of the node that stands for this one, which may be its own."""
        place, provenance = (node.stack, node.operation), self._provenance
        if self._exact > 0:
            self._exact -= 1
        elif not is_parameter:
            inputs = frozenset([(provenance[source], slot) for source, slot, _ in node.inputs])
            if (known := self._representatives.setdefault((place, node.role, node.facts, inputs), node.id)) != node.id:
                return known
        connected = cut_off = 0
        for source, _, _ in node.inputs:
            _, more_connected, more_cut_off = provenance[source]
            connected |= more_connected
            cut_off |= more_cut_off
        if not node.facts.graph:
            connected, cut_off = 0, cut_off | connected
        if node.facts.leaf:
            connected = 1 << self._bits.setdefault(node.id if is_parameter else place, len(self._bits))
        provenance[node.id] = _Provenance(place, connected, cut_off)
        return node.id
