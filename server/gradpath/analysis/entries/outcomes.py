"""What the rules make of a session's graphs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from gradpath.analysis.entries.session import Session
from gradpath.analysis.entries.units import Unit
from gradpath.analysis.state.budget import Cancelled
from gradpath_rules.diagnostic import Diagnostic
from gradpath_rules.flow.events import Backward
from gradpath_rules.queries.coverage import TrainingLoop, cleared_places, training_loops
from gradpath_rules.registry import diagnose, distinct
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


class Failure(NamedTuple):
    entry: str
    span: Span
    error: Exception


@dataclass
class Outcome:
    diagnostics: list[Diagnostic] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    truncated: list[str] = field(default_factory=list)
    """The entries that a work budget cut short."""
    loops: list[TrainingLoop] = field(default_factory=list)
    cleared: set[Span] = field(default_factory=set)
    """The places that a real program has judged, where what a synthetic caller presumes does not count."""
    is_partial: bool = False
    """Some units were left to a later check."""
    trains: bool = False
    """A program reached a backward pass."""

    @classmethod
    def of(cls, parts: Iterable[Outcome]) -> Outcome:
        whole = cls()
        for part in parts:
            whole.diagnostics += part.diagnostics
            whole.failures += part.failures
            whole.truncated += [entry for entry in part.truncated if entry not in whole.truncated]
            whole.loops += part.loops
            whole.cleared |= part.cleared
            whole.is_partial |= part.is_partial
            whole.trains |= part.trains
        whole.diagnostics = distinct(whole.diagnostics)
        return whole

    @property
    def has_places(self) -> bool:
        return bool(self.diagnostics or self.failures or self.loops or self.cleared)


def judged(session: Session, unit: Unit, code: Code, run: Callable[[], object]) -> Outcome:
    """Runs the unit, and the rules on its graphs. A fault of gradpath's own costs this unit alone."""
    outcome = Outcome(truncated=session.truncated)
    try:
        run()
        graphs = [graph for graph in session.graphs if graph.events]
        poll = session.machine.budget.poll
        outcome.diagnostics = distinct(diagnostic for graph in graphs for diagnostic in diagnose(graph, code, poll))
        outcome.loops = [loop for graph in graphs for loop in training_loops(graph)]
        if session.machine.world:
            outcome.cleared = {span for graph in graphs for span in cleared_places(graph)}
            outcome.trains = any(graph.is_program and graph.has(Backward) for graph in graphs)
    except Cancelled:
        raise
    except Exception as error:
        path, first = session.machine.files.source.path, unit.statements[0].lineno if unit.statements else 1
        outcome.failures.append(Failure(unit.name, Span(path, first, 0, first, 0), error))
    return outcome
