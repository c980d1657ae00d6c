"""The state that every hook shares, and the guard under which the probe does its own work."""

from __future__ import annotations

import pkgutil
import threading
from collections.abc import Callable
from types import TracebackType
from typing import Any

import torch
from torch.utils.data import get_worker_info

from ..identity import IdentityMap
from ..locating.grad_mode import GradMode
from ..locating.names import Names
from ..locating.scopes import Target
from ..locating.sites import Frames, Sites
from ..measuring.nonfinite import NonFinites
from ..measuring.pace import Pace
from ..measuring.sampling import Sampler
from ..notes import Notes
from ..records import Assignment, Begin, Facts, Gap, Input, Named, Record, Role, Sink
from ..tensors import describe_tensor, grad_fn, without_modes
from .exports import Exports
from .gradients import Gradients
from .inventory import Inventory
from .values import NO_FACTS, Values


class Pause(threading.local):
    """`with recorder.pause:` runs the program's own work without recording it. Each thread has its own depth."""

    def __init__(self) -> None:
        self.depth = 0
        self.guards: list[Any] = []

    def __enter__(self) -> None:
        self.depth += 1

    def __exit__(self, *exception: object) -> None:
        self.depth -= 1


class Recorder:
    """`with recorder:` hides the probe's own operations from torch's modes, and its failures from the program."""

    def __init__(self, sink: Sink, sites: Sites) -> None:
        self.sink = sink
        self.notes = Notes(sink)
        self.sites = sites
        self.pace = Pace(sink)
        self.pace.on_suspend = self._let_go
        self.gradients = Gradients(sink, self.pace)
        self.nonfinites = NonFinites(self._present_stack, self.gradients.suspect)
        self.values = Values(sink, self.gradients)
        self.inventory = Inventory(sink, self.values, sites)
        self.sampler = Sampler(sink, self.pace, self.inventory.awaits_optimizer)
        self.exports = Exports()
        self.grad_mode = GradMode(self.sites)
        self.names = Names(self._bind)
        self.named: IdentityMap[torch.Tensor, int] = IdentityMap()
        """The named tensors that have a graph."""
        self.pause = Pause()
        self.thread: int | None = None
        """The one thread that is recorded."""
        self.values.stack = self._next_stack = self.sites.number([])
        self._said: set[object] = set()
        self._transform: Callable[[], object] = lambda: None
        with self.notes.feature("`torch.func` transforms may hide operations"):
            peek = pkgutil.resolve_name("torch._C:_functorch.peek_interpreter_stack")
            peek()
            self._transform = peek

    @property
    def active(self) -> bool:
        return self.pace.traces and self.is_present

    @property
    def is_present(self) -> bool:
        """Inside `vmap` and the like, tensors are wrappers; what comes out is adopted by its autograd graph."""
        return (
            not self.pause.depth
            and threading.get_ident() == self.thread
            and self._transform() is None
            and get_worker_info() is None
        )

    def __enter__(self) -> None:
        self.pause.depth += 1
        self.pause.guards.append(guard := without_modes())
        guard.__enter__()

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        self.pause.guards.pop().__exit__(None, None, None)
        self.pause.depth -= 1
        if isinstance(error, Exception):
            self._say_once(Gap(self.values.stack))
        return isinstance(error, Exception)

    def begin(self) -> None:
        """Forgets the names so far. The values stay, for what follows may be computed from them."""
        self.named = IdentityMap()
        self._said.clear()
        self.values.folding.restart()
        self.sampler.restart()
        self.sink(Begin())

    def glance(self) -> int:
        """Returns the present stack, in a step that may not be traced."""
        if self.pace.traces:
            return self.locate()
        self.values.stack = self.sites.number(self.sites.frames())
        self.sites.release()
        return self.values.stack

    def locate(self, frames: Frames | None = None) -> int:
        """Names what has been assigned since the last operation, and returns the program's present stack."""
        frames = self.sites.frames() if frames is None else frames
        self._next_stack = self.sites.number(frames)
        self.names.advance(frames)
        self.values.stack = self._next_stack
        return self._next_stack

    def node_of(self, tensor: torch.Tensor, facts: Facts = NO_FACTS) -> int:
        if (node := self.values.known(tensor)) is None:
            converted = [Input(source, 0) for source in self.exports.conversions_in(tensor)]
            if converted or self.exports.any:
                node = self.values.add(Role.UNSEEN, "Tensor", converted, facts._replace(foreign=True))
            else:
                node = self.values.constant("Tensor")
            self.values.assign(tensor, node)
        return node

    def event(self, record: Record) -> None:
        if self.values.folding.active:
            self._say_once(record)
        else:
            self.sink(record)

    def _present_stack(self) -> int:
        return self.values.stack if self.pace.traces else self.glance()

    def _let_go(self) -> None:
        self.locate()
        self.names.release()
        self.sites.release()

    def _say_once(self, record: Record) -> None:
        if (key := (type(record), record)) not in self._said:
            self._said.add(key)
            self.sink(record)

    def _bind(self, value: object, path: str, target: Target) -> None:
        kind = type(value)
        if issubclass(kind, torch.Tensor):
            assert isinstance(value, torch.Tensor)
            self._bind_tensor(value, path, target)
        elif issubclass(kind, (torch.nn.Module, torch.optim.Optimizer)):
            self.inventory.label(value, target.name, target.is_alias, self._next_stack)

    def _bind_tensor(self, tensor: torch.Tensor, path: str, target: Target) -> None:
        if target.is_alias and isinstance(tensor, torch.nn.Parameter):
            return
        assignment = Assignment(target.name, self.sites.absolute(path), target.position)
        node = self.node_of(tensor, Facts(passed=self._next_stack) if target.is_alias else Facts(assigned=assignment))
        if grad_fn(tensor) is not None:
            self.gradients.watch(tensor, node)
            self.named.set(tensor, node)
        if (key := (node, assignment)) not in self._said:
            self._said.add(key)
            self.sink(Named(node, assignment, describe_tensor(tensor)))
