"""All that the probe can tell, and how it travels. Both ends import this module, so it must not import torch."""

from __future__ import annotations

import io
import pickle
import struct
import zlib
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import Any, NamedTuple, get_args


class Status(Enum):
    FINISHED = "finished"
    STOPPED = "stopped"
    """gradpath ended the program, because it had seen enough or to protect a file."""
    RAISED = "raised"
    """The program raised an exception, exited with an error or crashed."""
    TIMEOUT = "timeout"
    CANCELLED = "cancelled"
    NEEDS_ARGUMENTS = "needs-arguments"
    """The user must complete `RunResult.call`, to run again with it."""


class Arguments(Enum):
    """Where the arguments of the function came from."""

    GIVEN = "given"
    NONE_NEEDED = "none-needed"
    CAPTURED = "captured"
    SYNTHESISED = "synthesised"


class Role(Enum):
    """How a node came to be."""

    CALL = auto()
    FUNCTION = auto()
    """A custom `autograd.Function` returned it."""
    CONSTANT = auto()
    LEAF = auto()
    TO_PYTHON = auto()
    REWRAP = auto()
    FLAG = auto()
    """`requires_grad` was switched on."""
    FROZEN = auto()
    FIRST_ORDER = auto()
    AUTOGRAD = auto()
    """Its inputs come from autograd's own graph, or from a write through a view."""
    UNSEEN = auto()
    """It has no graph, and was made out of sight."""


class DeviceFault(Enum):
    OUT_OF_MEMORY = auto()
    MISPLACED = auto()


class Start(Enum):
    """Where a parameter's values came from."""

    UNKNOWN = auto()
    """It was made before the probe was in place."""
    FRESH = auto()
    GIVEN = auto()
    """They were loaded, or copied from another tensor."""


class Input(NamedTuple):
    node: int
    slot: int | str
    """The position or keyword of the argument that held it."""
    is_continuous: bool = True


class Assignment(NamedTuple):
    name: str
    path: str
    position: tuple[int, int, int, int]


class Facts(NamedTuple):
    """What was noticed about a node."""

    graph: bool = False
    leaf: bool = False
    foreign: bool = False
    """It was given a float or an array, which may once have been a tensor."""
    rounds: bool = False
    discrete: bool = False
    within: str | None = None
    """The function through which the user's line led to the operation."""
    library: tuple[str, int] | None = None
    """The line of an installed library that asked for the operation."""
    no_grad: int | None = None
    """The site that had switched gradients off."""
    assigned: Assignment | None = None
    """Where a tensor that was made out of sight was first seen under a name."""
    passed: int | None = None
    """The stack at which such a tensor was first seen as an argument."""


class Description(NamedTuple):
    shape: tuple[int, ...]
    dtype: str
    device: str
    grad_fn: str | None


class Failure(NamedTuple):
    message: str
    sites: tuple[int, ...] = ()
    """The user's frames, outermost first."""
    device_fault: DeviceFault | None = None
    time: float = 0.0
    """The first of several processes to fail is the cause."""
    in_backward: bool = False
    """The last backward call to fail raised it."""


# The graph.


class Site(NamedTuple):
    id: int
    path: str
    position: tuple[int, ...]
    """A line, then the column, last line and end column where they are known."""


class Stack(NamedTuple):
    id: int
    sites: tuple[int, ...]


class Node(NamedTuple):
    id: int
    stack: int
    role: Role
    operation: str
    inputs: tuple[Input, ...]
    facts: Facts
    constants: tuple[tuple[int | str, object], ...] = ()
    """The arguments that are numbers, flags or strings, by position or keyword."""
    shape: tuple[int, ...] | None = None


class Named(NamedTuple):
    node: int
    assignment: Assignment
    description: Description


class Gradient(NamedTuple):
    node: int
    norm: float | None
    """It is None where it cannot be read."""
    adds: bool | None = None
    """Whether it was added to a leaf's earlier gradient, which was not zero."""


class Gap(NamedTuple):
    """The probe failed to follow an operation."""

    stack: int


class Begin(NamedTuple):
    """The call that was asked for starts here. Earlier records only set the stage."""


# Models and optimizers. A later record replaces an earlier one about the same thing.


class Parameter(NamedTuple):
    node: int
    frozen: int | None
    description: Description
    start: Start = Start.UNKNOWN
    filled: int | None = None
    """The stack that last initialised it."""
    was_loaded: bool = False
    """It held loaded weights before that."""


class Module(NamedTuple):
    id: int
    kind: str
    stack: int
    name: str | None
    children: dict[str, int]
    parameters: dict[str, int]
    is_loaded: bool
    is_evaluating: bool = False
    """It was never seen in training mode."""
    is_users: bool = False
    """The user's own code called its class."""
    needs_every_gradient: bool = False
    """It is a DDP that does not look for unused parameters."""


class Optimizer(NamedTuple):
    id: int
    kind: str
    stack: int
    name: str | None
    groups: tuple[tuple[int, ...], ...]
    is_stock: bool = False
    """It is one of torch's own, which keep no finer copy of the weights."""


class Scheduler(NamedTuple):
    id: int
    kind: str
    stack: int
    optimizer: int | None
    horizon: int | None
    """The number of steps that it was built for."""
    mode: str | None
    """Whether it wants its metric at a `min` or a `max`."""


# Measurements.


class Extent(NamedTuple):
    """An operand's shape and, where they were read, its least and greatest values."""

    shape: tuple[int, ...] | None
    """It is None for a Python number."""
    low: float | None = None
    high: float | None = None


class Inspected(NamedTuple):
    """What the values showed at an activation, a loss, a broadcast or a layer that depends on a mode or an axis."""

    node: int
    module: int | None
    """The innermost module that was running."""
    operands: tuple[Extent, ...]
    flat: float | None
    """The share of an activation's units that pass no gradient for any sample, or of its saturated elements."""
    grad_enabled: bool
    module_trains: bool | None
    model_trains: bool | None
    """The mode of the outermost module that was running."""


class Update(NamedTuple):
    """What a step did to a sample of one parameter's elements."""

    moved: float | None
    """The share that changed, of those with a gradient. It is None if none had one."""
    size: float
    """The length of the change, against that of the weights."""
    is_symmetric: bool
    """All its units have the same weights and the same gradient."""


class Sample(NamedTuple):
    """One step of training, in which each optimizer has at most one turn."""

    step: int
    gradients: dict[int, float | None]
    updates: dict[int, Update]
    losses: dict[int, float]
    """They go by the stack of the backward call."""
    rates: dict[int, tuple[float, ...]]
    """Those of each group, for the optimizers that stepped."""
    fed: set[int]
    """The leaves that got a gradient at any time since the last sample."""


class Source(Enum):
    """What held a NaN or an infinity before the first operation that was seen to."""

    DATA = auto()
    WEIGHT = auto()
    UNTRACED = auto()


class Origin(NamedTuple):
    """The operation at which a NaN or an infinity first appeared."""

    stack: int
    operation: str
    in_backward: bool
    is_nan: bool
    elements: int
    total: int
    operands: tuple[Extent, ...]
    """Their values at the elements that went wrong."""
    source: Source | None = None


class NonFinite(NamedTuple):
    """The gradients of these leaves have stopped being finite. With none, only the loss is NaN."""

    stack: int
    step: int
    leaves: tuple[int, ...]
    origin: Origin | None
    loss_is_finite: bool


class Tracing(NamedTuple):
    """Tracing stops, or starts again. In between there are only samples."""

    is_on: bool
    step: int


class Counted(NamedTuple):
    """The steps so far, of which the last may not have been sampled."""

    steps: int


# Events.


class Backward(NamedTuple):
    stack: int
    roots: tuple[int, ...]
    retains: bool
    accumulates: bool
    """It is False for `autograd.grad`."""
    inputs: tuple[int, ...]


class BackwardEnded(NamedTuple):
    raised: bool
    accumulates: bool


class UnwatchedBackward(NamedTuple):
    """Gradients arrived from a backward call that the probe did not see."""


class Output(NamedTuple):
    """A result that stands in for a loss."""

    node: int
    is_loss: bool


class Projected(NamedTuple):
    """A random projection of the outputs was backpropagated."""

    of_result: bool
    """It is False if they were only the last tensors that the code computed."""


class Step(NamedTuple):
    stack: int
    optimizer: int
    is_real: bool
    """It is False if it had no gradient to apply, or a GradScaler had it skipped."""
    lacking: tuple[int, ...] = ()
    """The parameters whose `.grad` was None or all zeros."""
    has_state: bool = False
    """The optimizer remembers something of this step, such as momentum."""


class SchedulerSteps(NamedTuple):
    """A later record replaces an earlier one about the same scheduler."""

    scheduler: int
    stack: int
    calls: int
    steps: int
    """The steps of training since just before its first call."""
    metrics: tuple[float, ...]
    """The first few that it was given."""


class ModeSet(NamedTuple):
    """A call of `train()` or `eval()`."""

    stack: int
    module: int
    trains: bool


class Batches(NamedTuple):
    """A DataLoader with this batch size is read."""

    size: int


class ZeroGrad(NamedTuple):
    stack: int
    leaves: tuple[int, ...] | None
    """It is None where it is not known whose gradients they were."""
    optimizer: int | None


class RetainGrad(NamedTuple):
    stack: int
    node: int


class Unfreeze(NamedTuple):
    stack: int
    node: int


class GradRead(NamedTuple):
    stack: int
    node: int


# The process.


class Started(NamedTuple):
    """torch is imported, and the probe is in place."""

    device: str
    is_first: bool
    """The launcher started this process, and the program started the others."""
    pid: int
    parent_pid: int


class Forked(NamedTuple):
    """This process carries on from the first records of another."""

    channel: str
    records: int


class Rank(NamedTuple):
    rank: int
    world_size: int


class Heartbeat(NamedTuple):
    operations: int
    line: tuple[str, int] | None
    """The user's innermost line."""


class Called(NamedTuple):
    arguments: Arguments
    call: str | None


class Note(NamedTuple):
    text: str


class Refused(NamedTuple):
    reason: str


class Ended(NamedTuple):
    status: Status
    seconds: float
    reason: str | None = None
    failure: Failure | None = None
    call: str | None = None
    """The expression for the user to complete."""


Record = (
    Site | Stack | Node | Named | Gradient | Gap | Begin
    | Parameter | Module | Optimizer | Scheduler
    | Inspected | Sample | NonFinite | Tracing | Counted | SchedulerSteps | ModeSet | Batches
    | Backward | BackwardEnded | UnwatchedBackward
    | Output | Projected | Step | ZeroGrad | RetainGrad | Unfreeze | GradRead
    | Started | Forked | Rank | Heartbeat | Called | Note | Refused | Ended
)  # fmt: skip
Sink = Callable[[Record], None]

_PARTS = (
    *(Status, Arguments, Role, DeviceFault, Start, Source),
    *(Input, Assignment, Facts, Description, Failure, Extent, Update, Origin),
)
_CLASSES = {kind.__name__: kind for kind in (*get_args(Record), *_PARTS)}
_HEADER = struct.Struct("<II")
"""A batch's length and checksum. A write that a full disk cut short may be followed by whole ones."""


def encode(batch: list[Record]) -> bytes:
    body = pickle.dumps(batch, protocol=5)
    return _HEADER.pack(len(body), zlib.crc32(body)) + body


class Decoder:
    """Takes a stream in pieces of any size. A batch that a killed process left unfinished is never read."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[Record]:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= _HEADER.size and len(buffer) >= (end := _HEADER.size + _HEADER.unpack_from(buffer)[0]):
            body = buffer[_HEADER.size : end]
            if not body or zlib.crc32(body) != _HEADER.unpack_from(buffer)[1]:
                raise pickle.UnpicklingError("a batch does not match its checksum")
            batch = _Unpickler(io.BytesIO(body)).load()
            del buffer[:end]
            yield from batch


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """The two ends know this module under different names, and nothing else may be loaded."""
        if name not in _CLASSES:
            raise pickle.UnpicklingError(f"{name} is no part of a record")
        return _CLASSES[name]
