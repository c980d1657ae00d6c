"""Values that are known by their provenance alone."""

from __future__ import annotations

from enum import Enum, auto
from typing import Any

from gradpath.analysis.state.values.code import Call, Class
from gradpath.analysis.state.values.plain import Const, OneOf, Store, Value, alternatives
from gradpath_rules.flow.events import GradRead, NamedLoss, Optimizer, SchedulerMade
from gradpath_rules.flow.nodes import Node


class Kind(Enum):
    UNKNOWN = auto()
    LIKELY_TENSOR = auto()
    """It is made from a tensor, or used as one."""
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

    __slots__ = ("__dict__", "kind", "memo", "node")

    # Few symbols have any of these, so the defaults cost nothing to make. Change them through `Heap.edit`.
    base: Symbol | None = None
    is_parameter = False
    is_registered = False
    """Some module has registered it."""
    is_optimised = False
    """Some optimizer holds it, or may."""
    is_used_as_tensor = False
    is_built_to_order = False
    """A constructor made it by calling a class or a factory. If it is called on a tensor, it is a layer."""
    is_foreign = False
    """Another library's class made it from no tensor, so its methods are not torch's, whatever they are called."""
    is_inherited = False
    """It is an attribute that no code in sight sets, so it may refer back to its holder."""
    is_called = False
    was_detached = False
    """`detach()` was called on it, so it is no engine, whatever its `backward` is given."""
    is_evaluating = False
    """`eval()` is the last mode that it was given."""
    is_remainder = False
    is_neutral_context = False
    """As a context manager, it leaves the grad mode alone."""
    is_backward_result = False
    literal: Const | None = None
    """The constant that it stands for as an operand."""
    pattern: str | None = None
    """The string that it is, apart from its digits."""
    optim: Optim | None = None
    """The optimizer that it is taken to be."""
    scheduler: SchedulerMade | None = None
    """The scheduler that it is."""
    weights: Symbol | None = None
    """The one leaf that stands for all its parameters."""
    whole: Symbol | None = None
    """The unknown object that it is part of."""
    fetched_from: Value | None = None
    """The object of which it is some attribute, by a name that is not known."""
    part_name: str | None = None
    """The submodule whose share of a library model's `weights` it is."""
    data_of: Symbol | None = None
    """The tensor whose `.data` it is."""
    read_as_grad: GradRead | None = None
    """The read of `.grad` that gave it."""
    built_by: tuple[Class | None, Call | None] | None = None
    """The Module class, and the call, that made it without being followed."""
    scaled_by: object = None
    """The GradScaler that made it."""
    conversions: tuple[Symbol, ...] = ()
    """The results of conversions that may have returned this very leaf."""
    unread_as: NamedLoss | None = None
    """The assignment that gave it to a variable which has not been read since."""

    def __init__(self, node: Node, kind: Kind) -> None:
        self.fields = {}
        self.born = node.time
        self.guard = node.moment.guard
        self.node = node
        """The node that it was made with. Later versions are under `Key.VERSION`."""
        self.kind = kind
        self.memo: dict[Any, Any] = {}
        """The attributes, items and conditions already asked of it, so that asking again gives the same answer."""

    @property
    def is_tensor(self) -> bool:
        return self.kind in TENSORS

    @property
    def owner(self) -> Symbol:
        """The unknown object that it is part of, or else itself."""
        return self.whole or self


class Optim(Store):
    """An optimizer object. `optimizer` is what the flow graph knows of it."""

    __slots__ = ("groups", "optimizer")

    def __init__(self, optimizer: Optimizer) -> None:
        super().__init__(optimizer.time)
        self.optimizer = optimizer
        self.groups: list[list[Symbol]] = []


def is_tensor(value: Value) -> bool:
    return type(value) is Symbol and value.kind in TENSORS


def may_be_tensor(value: Value) -> bool:
    return any(map(is_tensor, alternatives(value))) if type(value) is OneOf else is_tensor(value)
