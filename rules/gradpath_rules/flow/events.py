"""What a program does with its values, in order."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from gradpath_rules.flow.moment import ALWAYS, Guard, Moment
from gradpath_rules.flow.nodes import Fact, Layer, Node
from gradpath_rules.span import Span


@dataclass(slots=True, eq=False)
class Optimizer:
    span: Span
    time: int
    groups: list[list[Node]] = field(default_factory=list)
    """The parameters that each group holds, or may hold."""
    known: bool = True
    """It is False when it may also hold parameters that are not listed."""
    algorithm: str = ""
    guard: Guard = ALWAYS
    lists_known: bool = True
    """Whatever else it holds is not among the graph's own trainables."""
    name: str | None = None
    constants: list[Node] = field(default_factory=list)
    """The tensors that it holds and that do not require grad."""
    shares: list[tuple[Node, str | None]] = field(default_factory=list)
    """The library models that it holds, each with the submodule that it was given, or None for the whole."""
    moment: Moment = Moment()  # noqa: RUF009 - a tuple
    remembers: bool = False
    """It is known to keep something from step to step, such as momentum."""
    is_restored: bool = False
    """The program loads or touches what it remembers, which may so outlast it."""
    has_zero_rate: bool = False
    """It is built with a rate of zero, and nothing has been seen that could change that."""

    @property
    def parameters(self) -> list[Node]:
        return [parameter for group in self.groups for parameter in group]


@dataclass(slots=True, eq=False)
class Event:
    time: int
    span: Span
    moment: Moment

    def happens_whenever(self, other: Event) -> bool:
        """Returns whether it has no condition that the other lacks."""
        return self.moment.guard <= other.moment.guard


@dataclass(slots=True, eq=False)
class Backward(Event):
    """`backward()`, or `autograd.grad`, which walks the graph but accumulates nothing."""

    root: Node
    retains_graph: Fact = Fact.NO
    accumulates: bool = True
    inputs: tuple[Node, ...] = ()
    """The only tensors whose gradient is asked for, if there is such a list."""
    scaler: object = None
    """It identifies the GradScaler that scaled the loss."""
    is_implied: bool = False
    """No code in sight makes this call. A framework would, if it were given the module."""
    seed: Node | None = None
    """The gradient that it starts from, if one is given."""


@dataclass(slots=True, eq=False)
class Output(Event):
    """A result that stands in for the loss where the call to backward is out of sight."""

    root: Node
    is_loss: bool


@dataclass(slots=True, eq=False)
class Step(Event):
    optimizer: Optimizer
    scaler: object = None


@dataclass(slots=True, eq=False)
class ZeroGrad(Event):
    leaves: frozenset[Node] | None
    """It is None when it is not known whose gradients are cleared."""
    optimizer: Optimizer | None = None


@dataclass(slots=True, eq=False)
class Clip(Event):
    leaves: frozenset[Node] | None


@dataclass(slots=True, eq=False)
class Unscale(Event):
    """A call to `unscale_`, or any other way of allowing for the scale."""

    scaler: object
    optimizer: Optimizer | None = None


@dataclass(slots=True, eq=False)
class ScalerUpdate(Event):
    scaler: object


@dataclass(slots=True, eq=False)
class Write(Event):
    """An in-place change that autograd's version counter sees."""

    overwritten: tuple[Node, ...]
    """The tensor as it was, then the one that it views."""
    with_grad: bool
    """Gradients are known to be enabled."""
    adds_graph: bool = False
    """What is written has a graph of its own."""


@dataclass(slots=True, eq=False)
class RetainGrad(Event):
    tensor: Node


@dataclass(slots=True, eq=False)
class Carry(Event):
    """A variable or container that still holds these tensors when a training loop comes round."""

    nodes: tuple[Node, ...]
    is_collection: bool
    """They were added to a container, rather than assigned."""
    is_tuple: bool = False
    name: str | None = None
    """The name of the variable or attribute."""
    packing: Literal["dict", "object"] | None = None
    """What the tensors are stored inside, if that is neither a tensor nor a tuple."""


@dataclass(slots=True, eq=False)
class NamedLoss(Event):
    """A tensor assigned to a variable whose name says that it is a loss."""

    node: Node
    name: str
    overwritten_at: Span | None = None
    """Where the variable is given another value, if it was not read before that."""


@dataclass(slots=True, eq=False)
class Rebind(Event):
    """A variable or attribute that held trainables is given others."""

    name: str
    old: tuple[Node, ...]
    new: tuple[Node, ...]


@dataclass(slots=True, eq=False)
class Displace(Event):
    """A variable, attribute or item that held a leaf is given a tensor that shares no memory with it."""

    name: str
    leaf: Node
    copy: Node
    is_local: bool = False
    """The place is a variable of a function, whose caller keeps the leaf."""
    outlasts_entry: bool = False
    """It is an attribute of an object from before the entry, which ends without putting the leaf back."""


@dataclass(slots=True, eq=False)
class Attach(Event):
    """Parameters become part of a module that is already built."""

    leaves: tuple[Node, ...]
    owner: Layer


@dataclass(slots=True, eq=False)
class PartListed(Event):
    """`parameters()` of a submodule."""

    layer: Layer


@dataclass(slots=True, eq=False)
class Unfreeze(Event):
    """An explicit `requires_grad = True` on existing parameters."""

    leaves: tuple[Node, ...]


@dataclass(slots=True, eq=False)
class GradRead(Event):
    tensor: Node
    is_tested: bool = False
    """The code checks it against None."""


@dataclass(slots=True, eq=False)
class Escape(Event):
    """Values handed to code that was not followed, which may do anything with them."""

    nodes: tuple[Node, ...]
    optimizers: tuple[Optimizer, ...] = ()
    everything: bool = False
    """The code can reach any model or optimizer, as an inherited method can through `self`."""
    only_wraps: bool = False
    """The code makes an object of what it is given, which does nothing until it is called."""


@dataclass(slots=True, eq=False)
class ModeSet(Event):
    """A call of `train()` or `eval()`."""

    layer: Layer | None
    """It is None when it is not known whose mode is set."""
    trains: bool | None
    weights: Node | None = None
    """The leaf that stands for a module whose code is not followed."""


@dataclass(slots=True, eq=False)
class SchedulerMade(Event):
    kind: str
    optimizer: Optimizer
    constants: dict[str, object]


@dataclass(slots=True, eq=False)
class SchedulerStep(Event):
    scheduler: SchedulerMade


@dataclass(slots=True, eq=False)
class Fill(Event):
    """An initialiser overwrites a parameter."""

    leaf: Node
    is_random: bool


@dataclass(slots=True, eq=False)
class Batched(Event):
    """A tensor is put in a dataset, of which each batch will be a slice."""

    tensor: Node


@dataclass(slots=True, eq=False)
class ManualUpdate(Event):
    """A leaf is changed in place by its own gradient, with no optimizer."""

    leaf: Node


@dataclass(slots=True, eq=False)
class GradAssigned(Event):
    """`.grad` is set to a tensor, through which other code may read and clear it."""
