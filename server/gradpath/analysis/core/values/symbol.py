"""Values that are known by their provenance alone."""

from __future__ import annotations

from enum import Enum, auto
from typing import Any

from gradpath.analysis.core.notes import OWNER
from gradpath.analysis.core.values.plain import Store, Value, alternatives
from gradpath_rules.flow.nodes import Node


class Kind(Enum):
    UNKNOWN = auto()
    LIKELY_TENSOR = auto()
    """Made from a tensor, or used as one."""
    TENSOR = auto()
    PLAIN = auto()
    """A number, a string, a shape or a device."""
    ARRAY = auto()
    MODULE = auto()
    """A module whose code is not followed."""
    DISTRIBUTION = auto()
    PACKED = auto()
    """A `PackedSequence`, whose `.data` keeps the graph."""

    __hash__ = object.__hash__


TENSORS = frozenset({Kind.LIKELY_TENSOR, Kind.TENSOR})


class Symbol(Store):
    """A value that is known by its provenance alone: a tensor, or anything that could not be worked out."""

    __slots__ = ("base", "is_adopted", "is_optimised", "is_parameter", "kind", "memo", "node")

    def __init__(self, node: Node, kind: Kind) -> None:
        self.fields = {}
        self.born = node.time
        self.guard = node.moment.guard
        self.node = node
        """As it was made. Later versions are under `Key.VERSION`."""
        self.kind = kind
        self.base: Symbol | None = None
        self.is_parameter = False
        self.is_adopted = False
        """Some module has registered it."""
        self.is_optimised = False
        """Some optimizer holds it, or may."""
        self.memo: dict[Any, Any] = {}
        """Attributes, items and conditions already asked of it, so that asking again gives the same answer.

        It also holds the facts that `core.notes` lists.
        """

    @property
    def is_tensor(self) -> bool:
        return self.kind in TENSORS

    @property
    def owner(self) -> Symbol:
        """The unknown object that it is part of, or else itself."""
        return self.memo.get(OWNER) or self


def is_tensor(value: Value) -> bool:
    return type(value) is Symbol and value.kind in TENSORS


def may_be_tensor(value: Value) -> bool:
    return any(map(is_tensor, alternatives(value)))
