"""What only a run can add to a flow graph: the values, step by step."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from math import prod
from typing import Literal, NamedTuple

from gradpath_rules.flow.events import Backward, ModeSet, Optimizer, Step
from gradpath_rules.flow.moment import Moment
from gradpath_rules.flow.nodes import Layer, Node
from gradpath_rules.span import Span


class Place(NamedTuple):
    span: Span
    moment: Moment


class Start(Enum):
    """Where a parameter's values came from."""

    UNKNOWN = auto()
    """It is older than the watch."""
    FRESH = auto()
    GIVEN = auto()
    """They were loaded, or copied from another tensor."""


class Weight(NamedTuple):
    """A parameter, as it was when last looked at."""

    shape: tuple[int, ...]
    dtype: str
    start: Start
    filled: Place | None
    """Where it was last initialised."""
    was_loaded: bool
    """It held loaded weights before that."""
    frozen: Node | None

    @property
    def size(self) -> int:
        return prod(self.shape)


class Extent(NamedTuple):
    """An operand's shape and, where they were read, its least and greatest values."""

    shape: tuple[int, ...] | None
    """It is None for a Python number."""
    low: float | None = None
    high: float | None = None


class Reading(NamedTuple):
    """What the values showed at an activation, a loss, a broadcast or a layer that depends on a mode or an axis."""

    node: Node
    layer: Layer | None
    """The innermost module that was running."""
    operands: tuple[Extent, ...]
    flat: float | None
    """The share of an activation's units that pass no gradient for any sample, or of its saturated elements."""
    grad_enabled: bool
    layer_trains: bool | None
    model_trains: bool | None
    step: int


class Update(NamedTuple):
    moved: float | None
    """The share of the elements that changed, of those with a gradient. It is None if none had one."""
    size: float
    """The length of the change, against that of the weights."""
    is_symmetric: bool
    """All its units have the same weights and the same gradient."""


class Sample(NamedTuple):
    """One step of training. The first steps are all sampled, and later ones more and more sparsely."""

    step: int
    gradients: dict[Node, float | None]
    updates: dict[Node, Update]
    losses: dict[Place, float]
    """They go by their backward call."""
    rates: dict[Optimizer, tuple[float, ...]]
    """Those of each group, for the optimizers that stepped."""
    fed: set[Node]
    """The leaves that got a gradient at any time since the last sample."""


class Singularity(NamedTuple):
    """The operation at which a NaN or an infinity first appeared."""

    place: Place
    operator: str
    in_backward: bool
    is_nan: bool
    elements: int
    total: int
    operands: tuple[Extent, ...]
    """Their values at the elements that went wrong."""
    source: Literal["data", "weight", "untraced"] | None
    """What already held it, if the operation only passed it on."""


class NonFinite(NamedTuple):
    """The gradients of these leaves have stopped being finite."""

    backward: Place
    step: int
    leaves: list[Node]
    origin: Singularity | None
    loss_is_finite: bool


@dataclass(eq=False)
class Scheduler:
    kind: str
    span: Span
    optimizer: Optimizer | None
    horizon: int | None
    """The number of calls that it was built for."""
    mode: str | None
    """Whether it wants its metric at a `min` or a `max`."""
    stepped_at: Span | None = None
    calls: int = 0
    steps: int = 0
    """The steps of training from its first call to its last."""
    metrics: tuple[float, ...] = ()
    """The first few that it was given."""


class Arrival(NamedTuple):
    """A gradient that a backward call gave a leaf."""

    leaf: Node
    norm: float | None
    adds: bool | None
    """Whether it was added to an earlier one that was not zero."""


class Constant(NamedTuple):
    """A named number that torch computed from data alone."""

    name: str
    span: Span
    operator: str | None


@dataclass(eq=False)
class Measurements:
    weights: dict[Node, Weight] = field(default_factory=dict)
    shapes: dict[Node, tuple[int, ...]] = field(default_factory=dict)
    readings: list[Reading] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    nonfinite: list[NonFinite] = field(default_factory=list)
    schedulers: list[Scheduler] = field(default_factory=list)
    mode_sets: list[ModeSet] = field(default_factory=list)
    constants: list[Constant] = field(default_factory=list)
    batch_sizes: set[int] = field(default_factory=set)
    arrivals: dict[Backward, list[Arrival]] = field(default_factory=dict)
    lacking: dict[Step, frozenset[Node]] = field(default_factory=dict)
    """The parameters whose `.grad` was None or all zeros at each step."""
    pauses: list[int] = field(default_factory=list)
    """The times at which tracing stopped. What followed is missing from the graph."""
    stateful: set[Optimizer] = field(default_factory=set)
    """The optimizers that remember something of a step, such as momentum."""
    stock: set[Optimizer] = field(default_factory=set)
    """torch's own optimizers, which keep no finer copy of the weights."""
    users_layers: set[Layer] = field(default_factory=set)
    """The modules that the user's own code built."""
    in_strict_ddp: set[Node] = field(default_factory=set)
    """The parameters of a DDP that does not look for unused ones."""
    by_library: set[Node] = field(default_factory=set)
    """The freezes that an installed library made."""
    found_freed: Backward | None = None
    """The call that ended the program because part of its graph had been freed."""
    inputs_are_real: bool = True
    """It is False when the arguments were made up, so that their values prove nothing."""

    @cached_property
    def fed(self) -> set[Node]:
        """The leaves that ever got a gradient, in traced steps or in others."""
        return {leaf for sample in self.samples for leaf in sample.fed}

    @property
    def given(self) -> set[Node]:
        return {leaf for leaf, weight in self.weights.items() if weight.start is Start.GIVEN}
