"""The calls and loops that are in progress."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field

from gradpath.analysis.state.heap import Arm
from gradpath.analysis.state.values import Function, Scope, Value
from gradpath_rules.flow.moment import Round
from gradpath_rules.span import Span

STUB_MARK = "<"
"""The first character of a stub's path."""


@dataclass(slots=True)
class Loop:
    mark: int
    round_mark: int = 0
    breaks: list[Arm] = field(default_factory=list)
    continues: list[Arm] = field(default_factory=list)


@dataclass(slots=True)
class Cleanup:
    """The `finally` block of a `try` that is in progress."""

    block: list[ast.stmt]
    grad_mode: Value | None
    loops: int
    """How many of the frame's loops are round it."""
    has_run: bool = False


@dataclass(slots=True)
class Frame:
    scope: Scope
    function: Function | None = None
    receiver: Value | None = None
    mark: int = 0
    open_forks: int = 0
    returns: list[Arm] = field(default_factory=list)
    result: Value | None = None
    """A `return` that is the only way out sets it, and needs no join."""
    yields: list[Value] | None = None
    on_yield: Callable[[Value], None] | None = None
    """It runs the block of the `with` statement that this function manages."""
    loops: list[Loop] = field(default_factory=list)
    expects_errors: int = 0
    cleanups: tuple[Cleanup, ...] = ()
    """Innermost first."""


class CallStack:
    def __init__(self, scope: Scope) -> None:
        self.frame = Frame(scope)
        """The innermost of `frames`."""
        self.frames = [self.frame]
        self.scope = scope
        self.path = scope.source.path
        self.stand_in: Span | None = None
        """Inside a stub, the user's call, which is the place of all that the stub does."""
        self.calls: tuple[Span, ...] = ()
        self.context: object = None
        """It stands for the calls in progress, with the objects and the kinds of value that they were given."""
        self.rounds: tuple[Round, ...] = ()
        self.unbounded_loops = 0
        """How many of the loops in progress run an unknown number of times."""
        self.consumer: tuple[ast.expr, Callable[[Value], None]] | None = None
        """The iterable of the `for` that is being started, and what to do with each value that it yields."""

    def enter(self, frame: Frame) -> None:
        self.frames.append(frame)
        self.frame, self.scope, self.path = frame, frame.scope, frame.scope.source.path
        self.stand_in = self.calls[-1] if self.path[0] == STUB_MARK and self.calls else None

    def leave(self) -> None:
        self.frames.pop()
        frame = self.frames[-1]
        self.frame, self.scope, self.path = frame, frame.scope, frame.scope.source.path
        self.stand_in = self.calls[-1] if self.path[0] == STUB_MARK and self.calls else None

    def is_within(self, function_name: str) -> bool:
        return any(frame.function and frame.function.name == function_name for frame in self.frames)
