"""Which units of a file are run, in what order, and how deeply."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator

from gradpath.analysis.core.machine import Cancelled, Machine
from gradpath.analysis.entries.depth import top_level_may_train, training_definitions
from gradpath.analysis.entries.outputs import is_sink
from gradpath.analysis.entries.session import Session
from gradpath.analysis.entries.texts import Texts
from gradpath.analysis.entries.units import TOP_LEVEL, Unit, units_of
from gradpath.source import SourceFile
from gradpath_rules.flow.events import Step


class Plan:
    def __init__(self, source: SourceFile) -> None:
        self.texts = Texts(source)
        self.units = units_of(source, self.texts)
        self.covered: set[str] = set()
        """The definitions that an earlier unit has run, so that they need no run of their own."""
        self._training = training_definitions(self.units, self.texts)
        self._names = {node: name for unit in self.units for node, name in unit.definitions.items()}

    def pending(self, cancelled: Callable[[], bool]) -> Iterator[tuple[Unit, dict[ast.AST, str]]]:
        """Each unit that still needs a run, with those of its definitions that do."""
        for unit in self.units:
            if cancelled():
                raise Cancelled
            wanted: dict[ast.AST, str] = {
                node: name for node, name in unit.definitions.items() if name not in self.covered
            }
            if wanted or unit.name == TOP_LEVEL:
                yield unit, wanted

    def depths(self, unit: Unit) -> tuple[bool, ...]:
        """For each of its entries, whether it may train something."""
        if unit.name == TOP_LEVEL:
            return (top_level_may_train(self.units, self.texts),)
        return tuple([node in self._training for node in unit.definitions])

    def may_train(self, unit: Unit) -> bool:
        return any(self.depths(unit))

    def session(self, unit: Unit, machine: Machine) -> Session:
        machine.is_deep = self.may_train(unit)
        return Session(machine, self._training)

    def covered_by(self, session: Session) -> frozenset[str]:
        """Only a whole training run says all that a constructor's or a `forward`'s own entry would."""
        trained = any(
            graph.complete and any(step.optimizer.known for step in graph.all(Step)) for graph in session.graphs
        )
        reached = (node for node in session.machine.reached if node in self._names)
        return frozenset(self._names[node] for node in reached if trained or not _is_own_witness(node.name))


def _is_own_witness(name: str) -> bool:
    return is_sink(name) or name == "__init__"
