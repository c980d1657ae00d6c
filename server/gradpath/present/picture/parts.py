"""The things that the picture shows. They form a tree, which the page folds and unfolds."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum

from gradpath_rules.flow.nodes import Layer, Node
from gradpath_rules.queries.gradient_states import Gradient
from gradpath_rules.span import Span


class Kind(Enum):
    GROUP = "group"
    """A module that holds other parts."""
    REPEAT = "repeat"
    """Consecutive modules that are built alike and fare alike."""
    MODULE = "module"
    TENSOR = "tensor"
    CUT = "severed"
    OPERATION = "operation"
    """One that is shown because a rule blames it."""
    LOSS = "loss"


@dataclass(eq=False)
class Part:
    kind: Kind
    name: str
    detail: str
    span: Span
    owner: Layer | None = None
    """The module inside which it is drawn."""
    gradients: dict[Node, Gradient] = field(default_factory=dict)
    """Those of its own parameters, or that of its tensor."""
    sources: list[Part] = field(default_factory=list)
    children: list[Part] = field(default_factory=list)
    is_blamed: bool = False
    is_victim: bool = False
    is_open: bool = False

    def walk(self) -> Iterator[Part]:
        yield self
        for child in self.children:
            yield from child.walk()
