"""The flow graph of one entry point, or of one run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from gradpath_rules.flow.events import Event, Optimizer
from gradpath_rules.flow.measurements import Measurements
from gradpath_rules.flow.nodes import Node
from gradpath_rules.span import Span

E = TypeVar("E", bound=Event)
T = TypeVar("T")

TOP_LEVEL = "<module>"


@dataclass(eq=False)
class FlowGraph:
    entry: str
    """The qualified name of the function or class that was followed, or `TOP_LEVEL`."""
    nodes: list[Node] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    optimizers: list[Optimizer] = field(default_factory=list)
    complete: bool = True
    """It is False when part of the program was skipped, so that nothing can be said never to happen."""
    observed: bool = False
    """It is recorded from a real run, rather than predicted."""
    is_program: bool = True
    """It is False for a function or method whose caller is out of sight."""
    is_synthetic: bool = False
    """Its caller is made up, but all its submodules were built and its own code was followed in full."""
    rests_on_guess: bool = False
    """The class of some object was guessed."""
    is_constructor: bool = False
    """The entry is a class being built."""
    periodic: set[int] = field(default_factory=set)
    """The conditions that hold once in so many rounds: `step % 4 == 0`."""
    selections: set[int] = field(default_factory=set)
    """The conditions that ask whether a key is in a table: `name in weights`."""
    undefined: set[Node] = field(default_factory=set)
    """The variables that are read, and that no code in sight defines."""
    inference_tensors: dict[Node, Span] = field(default_factory=dict)
    """The nodes that were made under `inference_mode()`, with the place of that block."""
    began: int = 0
    """When the entry was called. What is earlier was done by a constructor."""
    dormant: set[type[Event]] = field(default_factory=set)
    """The kinds of event met in code that did not run here, but may with other arguments or more rounds."""
    unrun: set[Node] = field(default_factory=set)
    """The nodes of such code."""
    norms: dict[Node, list[float | None]] = field(default_factory=dict)
    """In a run, the norm of each gradient that really arrived, in order. It is None where it cannot be read."""
    measured: Measurements = field(default_factory=Measurements)
    """It is empty unless the graph is observed."""
    _answers: dict[Callable[[FlowGraph], Any], Any] = field(default_factory=dict, repr=False)

    @property
    def shows_every_flow(self) -> bool:
        """A gradient that does not arrive here arrives nowhere: nothing was skipped, or this is what ran."""
        return self.complete or self.observed

    def all(self, kind: type[E]) -> list[E]:
        events: list[Any] = self.ask(_events_by_kind).get(kind, [])
        return events

    def has(self, *kinds: type[Event]) -> bool:
        return not self.ask(_events_by_kind).keys().isdisjoint(kinds)

    def ask(self, query: Callable[[FlowGraph], T]) -> T:
        """Answer a query once, however many rules need it. The graph must be finished."""
        if query not in self._answers:
            self._answers[query] = query(self)
        answer: T = self._answers[query]
        return answer


def _events_by_kind(graph: FlowGraph) -> dict[type[Event], list[Event]]:
    kinds: dict[type[Event], list[Event]] = {}
    for event in graph.events:
        kinds.setdefault(type(event), []).append(event)
    return kinds
