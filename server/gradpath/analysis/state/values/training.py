"""The objects that training code is made of, besides tensors."""

from __future__ import annotations

from gradpath.analysis.state.values.code import Class, Instance
from gradpath.analysis.state.values.plain import Value
from gradpath.semantics.operators import LayerKind
from gradpath_rules.flow.moment import Guard
from gradpath_rules.flow.nodes import Layer
from gradpath_rules.span import Span


class GradMode(Value):
    """`no_grad()` and its kin. `enabled` is None when that is not known."""

    __slots__ = ("enabled", "is_inference", "span")

    def __init__(self, enabled: bool | None, span: Span | None = None) -> None:
        self.enabled = enabled
        self.is_inference = False
        self.span = span


class Module(Instance):
    """An `nn.Module`. Members without a known name are under `Key.ITEMS`."""

    __slots__ = (
        "built_at",
        "is_registered",
        "is_sampled",
        "is_slice",
        "is_touched",
        "is_wrapped",
        "kind",
        "layer",
        "sites",
    )

    def __init__(self, born: int, guard: Guard, cls: Class | None, layer: Layer, kind: LayerKind | None) -> None:
        super().__init__(born, guard, cls)
        self.layer = layer
        self.kind = kind
        """The class of `torch.nn` that it is, or inherits from."""
        self.is_registered = False
        self.built_at = 0
        """When its constructor ended, if it has."""
        self.is_wrapped = False
        """It also stands for the parallel wrapper round it."""
        self.is_slice = False
        """It is some of a container's members, and shares that one's layer."""
        self.is_sampled = False
        """It has more parameters than are listed."""
        self.is_touched = False
        """Its parameters were read or set by name."""
        self.sites: dict[str, Span] = {}
        """Where its attributes were assigned."""


class Scaler(Value):
    """A GradScaler."""

    __slots__ = ("is_enabled",)

    def __init__(self, is_enabled: bool) -> None:
        self.is_enabled = is_enabled
