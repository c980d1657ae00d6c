"""What a run found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from gradpath.runtime.probe.records import Arguments as Arguments
from gradpath.runtime.probe.records import Status as Status
from gradpath.source import SourceFile
from gradpath_rules.diagnostic import Diagnostic, Severity
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Layer, Node
from gradpath_rules.queries.gradient_states import Gradient
from gradpath_rules.queries.gradient_states import State as State
from gradpath_rules.span import Span


class Verdict(Enum):
    """The members are in the order of their exit statuses."""

    HEALTHY = "healthy"
    FAULTY = "faulty"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class TensorResult:
    name: str
    """`hidden`, `self.loss`, or `model.fc.weight` for a parameter."""
    span: Span
    """The name where it is assigned. For a parameter that the user's code never assigns, its layer's span."""
    state: State
    grad_norm: float | None
    """It is from the last backward call that gave one. It may be NaN or infinite."""
    shape: tuple[int, ...]
    dtype: str
    device: str
    grad_fn: str | None
    cause: Span | None
    """Where the gradient was cut, zeroed or frozen."""
    node: Node
    is_parameter: bool = False
    """It is held by a module or an optimizer."""
    is_assigned: bool = True
    """It is False when `span` is borrowed from its layer, so that the layer's hint speaks for it."""
    ranks: tuple[tuple[int, State], ...] = ()
    """Its state in each process, if they differ."""
    since: int | None = None
    """The step at which a parameter's state replaced another."""
    optimizer: str | None = None
    """The name, or else the class, of the optimizer that holds it."""
    has_moved: bool | None = None
    """Whether the latest steps changed it. It is None where that was not seen."""

    @property
    def gradient(self) -> Gradient:
        return Gradient(self.state, self.grad_norm, self.cause)


@dataclass(frozen=True)
class LayerResult:
    """A module that has parameters, its submodules' included."""

    name: str
    kind: str
    span: Span
    """The constructor call. The layers inside a library's model all share the user's one call."""
    state: State
    """`CUT` if any parameter is cut, otherwise the first state that any of them has."""
    grad_norm: float | None
    cause: Span | None
    parameters: tuple[TensorResult, ...]
    layer: Layer


@dataclass(frozen=True)
class RunResult:
    status: Status
    device: str
    """The device that was really used."""
    seconds: float
    """The time spent in the user's program, without the start of Python and torch."""
    notes: tuple[str, ...] = ()
    """Sentences for the user: why it stopped, a fallback, synthesised arguments, a redirected file."""
    tensors: tuple[TensorResult, ...] = ()
    layers: tuple[LayerResult, ...] = ()
    """They are in order of construction, so a model comes before its parts."""
    diagnostics: tuple[Diagnostic, ...] = ()
    graph: FlowGraph = field(default_factory=lambda: FlowGraph("<module>", complete=False, observed=True))
    arguments: Arguments | None = None
    """It is None for a whole file."""
    call: str | None = None
    """The expression that was evaluated or, with `NEEDS_ARGUMENTS`, the one to pre-fill."""
    sources: Mapping[str, SourceFile] = field(default_factory=dict)
    """The user's files as they were run, which is the text that every span refers to."""
    is_inconclusive: bool = False
    """It saw too little to call the training healthy. The last note says why."""
    saw_training: bool = True
    steps: int = 0
    """The steps of training that were seen."""

    def verdict(self, has_faults: bool) -> Verdict:
        """`has_faults` is whether a warning or an error is left, after the user's settings and comments."""
        if has_faults or self.status is Status.RAISED:
            return Verdict.FAULTY
        return Verdict.INCONCLUSIVE if self.is_inconclusive else Verdict.HEALTHY

    @property
    def parameters(self) -> tuple[TensorResult, ...]:
        return tuple(tensor for tensor in self.tensors if tensor.is_parameter)

    @property
    def untraced_nonfinite_step(self) -> int | None:
        """The step of the first NaN, if only the weights' gradients were read at it. Other tensors' are then older."""
        was_traced = any(each.state is State.NONFINITE and each.grad_fn for each in self.tensors)
        return None if was_traced else min((each.step for each in self.graph.measured.nonfinite), default=None)

    @property
    def summary(self) -> str:
        """`4 of 6 parameters got gradients · cuda:0 · 0.8 s`."""
        if self.status is Status.NEEDS_ARGUMENTS:
            return "needs arguments"
        noun, counted = "parameter", self.parameters
        if not counted:
            noun, counted = "tensor", tuple(t for t in self.tensors if t.state is not State.CONSTANT)
        frozen = sum(tensor.state is State.FROZEN for tensor in self.parameters)
        counted = tuple(tensor for tensor in counted if not (tensor.is_parameter and tensor.state is State.FROZEN))
        reached = sum(tensor.state is State.GRADIENT for tensor in counted)
        count = f"{reached} of {len(counted)} {noun}{'' if len(counted) == 1 else 's'} got gradients"
        nonfinite = sum(tensor.state is State.NONFINITE for tensor in counted)
        count += f", {nonfinite} got NaN or infinity" if nonfinite else ""
        count += f", {frozen} frozen" if frozen else ""
        ending = [] if self.status in (Status.FINISHED, Status.STOPPED) else [self.status.value]
        if self.is_inconclusive and all(each.severity is Severity.HINT for each in self.diagnostics):
            ending, count = ["inconclusive", *ending], count if self.saw_training else "no training was seen"
        return " · ".join([*ending, count, self.device, f"{self.seconds:.1f} s"])
