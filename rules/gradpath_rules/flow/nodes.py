"""Values, and what happens to gradient between them."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from gradpath_rules.flow.moment import ALWAYS, Guard, Moment
from gradpath_rules.span import Span


class Fact(IntEnum):
    """Ordered so that `max` is "or" and `min` is "and"."""

    NO = 0
    MAY = 1
    MUST = 2


class Flow(Enum):
    GRADIENT = auto()
    """It is differentiable, whether or not the source has a graph."""
    OPAQUE = auto()
    """It leads through code that was not followed, so gradient may pass."""
    CUT = auto()
    """The value passes and the graph does not."""
    ZERO = auto()
    """The graph passes, but its gradient is zero everywhere (`round`, `sign`)."""
    SHAPE = auto()
    """The source only lends a shape, a type or an index."""


class Cut(Enum):
    """Why a node's `CUT` or `ZERO` edges lose the gradient."""

    DATA = auto()
    REWRAP = auto()
    """`nn.Parameter(t)`, `Variable(t)`, `torch.tensor(t)`, or any tensor constructor given a list of tensors."""
    FORCED_FLAG = auto()
    """`requires_grad` switched on for a computed value that had no graph, which starts a new one."""
    TO_PYTHON = auto()
    """The value goes into Python or numpy: `.item()`, `float()`, `.tolist()`, `.numpy()`, `math.*`."""
    NON_DIFFERENTIABLE = auto()
    DETACH = auto()
    NO_GRAD = auto()
    FROZEN = auto()
    """The node stands for its one source, a leaf, while that has `requires_grad=False`."""
    STATE_DICT = auto()
    SAMPLE = auto()
    CHECKPOINT = auto()
    """Reentrant `checkpoint` with no input that requires grad."""
    FIRST_ORDER = auto()
    """`autograd.grad` without `create_graph`."""


class Origin(Enum):
    LEAF = auto()
    """It accumulates a gradient: a parameter, or a tensor made to require one."""
    INPUT = auto()
    """An argument from a caller that is out of sight. It may have a graph."""
    UNKNOWN = auto()
    """It comes from code that was not followed. It may have a graph, and parameters of its own."""
    COMPUTED = auto()
    """It is determined by its edges. With none, it is a constant."""
    MERGE = auto()
    """It is exactly one of its sources, chosen by the edges' guards."""


class Arithmetic(Enum):
    """What is needed to split a loss into its additive terms."""

    SUM = auto()
    DIFFERENCE = auto()
    PRODUCT = auto()
    QUOTIENT = auto()
    REDUCTION = auto()
    """`sum` or `mean` over elements."""
    COLLECTION = auto()
    """`stack` or `cat`."""
    SAME = auto()
    """The same numbers up to sign: a negation, a copy, a cast or a reshape."""


class Edge(NamedTuple):
    source: Node
    flow: Flow = Flow.GRADIENT
    guard: Guard = ALWAYS
    is_target: bool = False
    """The source is the `target` of a loss function, where a cut is usual."""
    saved: bool = False
    """Backward needs the source's value as it is now."""
    position: int | str | None = None
    """The source's place among the operator's parameters. It is a keyword only if the parameter has no place."""
    is_repeat: bool = False
    """The source is the result of an earlier call, which stands for how this one was computed."""

    def saving(self, saved: bool) -> Edge:
        """Returns what `_replace(saved=saved)` does, in a third of the time."""
        if saved == self.saved:
            return self
        return Edge(self.source, self.flow, self.guard, self.is_target, saved, self.position, self.is_repeat)


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """One version of one value. An in-place write or a change of flag makes a new node."""

    time: int
    """It orders nodes and events together. A node's sources are always earlier."""
    span: Span
    moment: Moment
    operation: str
    """A short label, such as `matmul`, `data` or `Linear`."""
    origin: Origin
    edges: tuple[Edge, ...]
    requires_grad: Fact
    cut: Cut | None = None
    cause: Span | None = None
    """Where the cut was set up, when that is elsewhere: the `no_grad()` that covers this node."""
    arithmetic: Arithmetic | None = None
    name: str | None = None
    """What the user calls it: `G`, `self.loss`, `model.fc.weight`."""
    layer: Layer | None = None
    """The module that holds it, if it is a parameter."""
    saves_inputs: bool = False
    """Backward needs the values of its sources, and frees them."""
    saves_result: bool = False
    is_tensor: bool = False
    """It is known to be a tensor, not a number, an array or something unknown."""
    leaf: Node | None = None
    """The leaf that this is a later state of, such as a parameter while it is frozen."""
    base: Node | None = None
    """The tensor whose memory this one views."""
    operator: str | None = None
    """The canonical name of the torch operator that made it: `softmax`, also for `F.softmax` and `nn.Softmax`."""
    constants: tuple[tuple[int | str, object], ...] = ()
    """The operator's arguments that are known numbers, flags or strings, each under its parameter's name or place."""
    applied: Layer | None = None
    """The layer of `torch.nn` whose call made it."""

    def __repr__(self) -> str:
        return f"<{self.name or self.operation} #{self.time} line {self.span.line}>"


class Load(NamedTuple):
    """A call of `load_state_dict`."""

    time: int
    guard: Guard | None
    """It is None for one that does not run here, but may with other settings."""
    is_partial: bool
    """It may leave some of the module's weights as they were."""


@dataclass(slots=True, eq=False)
class Layer:
    """A module instance."""

    kind: str
    span: Span
    """Where it is constructed."""
    name: str | None = None
    parent: Layer | None = None
    """The module that has it as an attribute, whose `name` for it this is."""
    is_prepared: bool = False
    """It was given weights from elsewhere, other than by `load_state_dict`, and may well be meant to rest."""
    loads: tuple[Load, ...] = ()
    is_evaluating: bool = False
    """It was put in evaluation mode before any training, and left so."""

    is_outside: bool = False
    """It is a library's model, all of whose weights one node stands for."""

    @property
    def root(self) -> Layer:
        return self.parent.root if self.parent else self

    @property
    def may_rest(self) -> bool:
        """There is some sign that it is not meant to learn."""
        return self.is_prepared or self.is_evaluating or bool(self.loads)

    @property
    def lineage(self) -> list[Layer]:
        """It, and the modules that hold it."""
        return [self, *self.parent.lineage] if self.parent else [self]

    @property
    def full_name(self) -> str:
        own = self.name or self.kind
        if self.parent is None:
            return own
        return f"{self.parent.full_name}[{own}]" if own.isdigit() else f"{self.parent.full_name}.{own}"
