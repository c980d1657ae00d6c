"""All that the probe can tell, and how it travels. Both ends import this module, so it must not import torch."""

from __future__ import annotations

import io
import pickle
import struct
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


class Named(NamedTuple):
    node: int
    assignment: Assignment
    description: Description


class Gradient(NamedTuple):
    node: int
    norm: float | None
    """It is None where it cannot be read."""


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


class Module(NamedTuple):
    id: int
    kind: str
    stack: int
    name: str | None
    children: dict[str, int]
    parameters: dict[str, int]
    is_prepared: bool
    """It was given weights, or never seen in training mode."""


class Optimizer(NamedTuple):
    id: int
    kind: str
    stack: int
    name: str | None
    groups: tuple[tuple[int, ...], ...]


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
    | Parameter | Module | Optimizer
    | Backward | BackwardEnded | UnwatchedBackward
    | Output | Projected | Step | ZeroGrad | RetainGrad | Unfreeze | GradRead
    | Started | Forked | Rank | Heartbeat | Called | Note | Refused | Ended
)  # fmt: skip
Sink = Callable[[Record], None]

_PARTS = (Status, Arguments, Role, DeviceFault, Input, Assignment, Facts, Description, Failure)
_CLASSES = {kind.__name__: kind for kind in (*get_args(Record), *_PARTS)}
_LENGTH = struct.Struct("<I")


def encode(batch: list[Record]) -> bytes:
    body = pickle.dumps(batch, protocol=5)
    return _LENGTH.pack(len(body)) + body


class Decoder:
    """Takes a stream in pieces of any size. A batch that a killed process left unfinished is never read."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[Record]:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= _LENGTH.size and len(buffer) >= (end := _LENGTH.size + _LENGTH.unpack_from(buffer)[0]):
            batch = _Unpickler(io.BytesIO(buffer[_LENGTH.size : end])).load()
            del buffer[:end]
            yield from batch


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """The two ends know this module under different names, and nothing else may be loaded."""
        if name not in _CLASSES:
            raise pickle.UnpicklingError(f"{name} is no part of a record")
        return _CLASSES[name]
