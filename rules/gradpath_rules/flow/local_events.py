"""Facts about one piece of code that hold for every caller. So they are also recorded in a branch that does not run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from gradpath_rules.flow.events import Event
from gradpath_rules.flow.nodes import Layer, Node
from gradpath_rules.span import Span


@dataclass(slots=True, eq=False)
class LocalEvent(Event):
    """An event that belongs to its own entry: a graph that continues that entry leaves it out."""


class Receiver(Enum):
    """What is known of the object whose method was called."""

    TENSOR = auto()
    USED_AS_TENSOR = auto()
    LIKELY_TENSOR = auto()
    UNKNOWN = auto()
    OTHER = auto()
    """It is an array, a number or a module."""


@dataclass(slots=True, eq=False)
class UnusedResult(LocalEvent):
    """A statement applies a pure operator, or what would be one on a tensor, and keeps no result."""

    operation: str
    arguments: tuple[Node, ...]
    """The tensors among the positional arguments, of which a method's receiver is the first."""
    argument_count: int
    source: Node
    """The first argument."""
    subject: Span | None
    """The variable at the start of a chain of methods, or the first argument."""
    receiver: Receiver
    any_requires_grad: bool
    may_write: bool
    """It may have been given `inplace`, `out` or the like."""
    is_conversion: bool
    """A Module has a method of this name too, which works in place."""
    has_in_place_twin: bool
    with_grad: bool
    expects_error: bool
    function: tuple[str, Span] | None
    """The name and place of the function that it is in."""


@dataclass(slots=True, eq=False)
class BareExpression(LocalEvent):
    """A statement is only an attribute or a comparison."""

    name: str
    """The attribute, or the last name on the comparison's left."""
    is_comparison: bool
    may_be_method: bool = False
    expects_error: bool = False


@dataclass(slots=True, eq=False)
class BackwardResult(LocalEvent):
    """An expression's value is what a method named `backward` returned."""

    is_discarded: bool
    is_autograds: bool
    """The method is evidently that of a tensor."""
    is_of_tensor: bool = True
    """More than its name says that the receiver is a tensor."""


@dataclass(slots=True, eq=False)
class DataRead(LocalEvent):
    is_of_tensor: bool
    """The owner of this `.data` is certainly a tensor."""


@dataclass(slots=True, eq=False)
class Resize(LocalEvent):
    method: str
    through_data: bool


@dataclass(slots=True, eq=False)
class FlagAssignment(LocalEvent):
    """An attribute that is named like `requires_grad` is set, and no tensor that lives on has that flag changed.

    The span is the assignment's target.
    """

    attribute: str
    on_module: bool
    wanted: bool | None = None
    """The value, if it is known."""
    owner: Node | Layer | None = None
    """The tensor or module whose attribute is set, or the leaf that stands for that module."""
    is_already_so: bool = False
    """The module has no parameter whose flag differs from the value."""


@dataclass(slots=True, eq=False)
class FlagSwitched(LocalEvent):
    """A leaf's `requires_grad` is set to a known value, whatever it was before."""

    leaf: Node
    is_on: bool


@dataclass(slots=True, eq=False)
class ParametersWalked(LocalEvent):
    """An iterator from `parameters()` is consumed."""

    made_at: Span
    walked_before: Span | None


@dataclass(slots=True, eq=False)
class GivenToOptimizer(LocalEvent):
    tensors: tuple[Node, ...]
    """Those that no optimizer held before."""


class Holding(NamedTuple):
    """A layer or a tensor that a module made, and keeps inside plain containers without registering it."""

    made_at: Span
    containers: tuple[tuple[Span, str], ...]
    """Each container on the way, with the class of `torch.nn` that would register its contents."""
    is_trainable: bool
    is_optimised: bool
    is_prepared: bool


@dataclass(slots=True, eq=False)
class ModuleAttribute(LocalEvent):
    """An attribute of a module as the entry leaves it, unless it is a registered layer or parameter."""

    name: str
    owner_is_module: Callable[[], bool]
    """Settling this may read the installed packages, so it is asked last."""
    tensor: Node | None = None
    """The attribute itself, if it is a plain tensor that no optimizer holds."""
    holdings: tuple[Holding, ...] = ()
    is_container: bool = False
    """The attribute is a list or a dict, and not some other object."""
    is_drawn: bool = False
    """A random initialiser of `nn.init` filled the tensor, and no Parameter was made of it."""


@dataclass(slots=True, eq=False)
class NewLayerCalled(LocalEvent):
    """A `forward` calls a layer with weights that it has just built. The span is where it is built."""

    kind: str
    is_attached: bool
    """It has become part of the module whose `forward` this is."""
    has_chosen_weights: bool
    is_optimised: bool
    builders: tuple[Span, ...]
    """The calls that were under way when it was built."""


@dataclass(slots=True, eq=False)
class ModuleDefinesBackward(LocalEvent):
    """A subclass of `nn.Module`, with no unknown base, has a method of that name."""

    module: str
    parameters: tuple[str, ...]


@dataclass(slots=True, eq=False)
class FunctionSignature(LocalEvent):
    """How the `forward` and `backward` of a custom Function fit together. The span is `backward`'s last parameter."""

    function: str
    inputs: int
    outputs: int
    """The fewest that `forward` returns as a tuple, or 0."""
    gradients_taken: int
    gradients_returned: tuple[tuple[Span, int], ...]
    """Each `return` of `backward` whose length is known."""


@dataclass(slots=True, eq=False)
class FunctionCalled(LocalEvent):
    """A custom Function is called through an instance, or through `forward`, and not through `apply`."""

    function: str
    through_instance: bool
    is_static: bool = True
    expects_error: bool = False
    records_graph: bool = True
    """Gradients are enabled, an argument requires one, and the caller is not itself a Function."""
