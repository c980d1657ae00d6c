"""Which units of a file are run, in what order, and how deeply."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator

from gradpath.analysis.entries.outputs import is_sink
from gradpath.analysis.entries.session import Session
from gradpath.analysis.entries.texts import Texts
from gradpath.analysis.entries.units import Unit, units_of
from gradpath.analysis.interpreter import Interpreter
from gradpath.analysis.state.budget import Budget, Cancelled
from gradpath.analysis.state.files import Files
from gradpath.analysis.state.machine import Machine
from gradpath.source import SourceFile
from gradpath_rules import guesses
from gradpath_rules.flow.events import Step
from gradpath_rules.flow.graph import TOP_LEVEL
from gradpath_rules.guesses import TRAINING_CALL

_LONGEST_CHAIN = 4
_CALLED_EVERYWHERE = frozenset({"__init__", "forward", "backward"})


class Plan:
    def __init__(self, source: SourceFile) -> None:
        self.texts = Texts(source)
        self.units = units_of(source, self.texts)
        self.covered: set[str] = set()
        """The definitions that an earlier unit has run, so that they need no run of their own."""
        self.training = training_definitions(self.units, self.texts)
        self._names = {node: name for unit in self.units for node, name in unit.definitions.items()}

    def pending(self, cancelled: Callable[[], bool]) -> Iterator[tuple[Unit, dict[ast.AST, str]]]:
        """Yields each unit that still needs a run, with those of its definitions that do."""
        for unit in self.units:
            if cancelled():
                raise Cancelled
            wanted: dict[ast.AST, str] = {
                node: name for node, name in unit.definitions.items() if name not in self.covered
            }
            if wanted or unit.name == TOP_LEVEL:
                yield unit, wanted

    def depths(self, unit: Unit) -> tuple[bool, ...]:
        """Returns, for each of the unit's entries, whether it may train something."""
        if unit.name == TOP_LEVEL:
            return (top_level_may_train(self.units, self.texts),)
        return tuple([node in self.training for node in unit.definitions])

    def may_train(self, unit: Unit) -> bool:
        return any(self.depths(unit))

    def session(
        self,
        unit: Unit,
        files: Files,
        cancelled: Callable[[], bool],
        make: Callable[[Files, Budget], Machine] = Interpreter,
    ) -> Session:
        return Session(make(files, Budget(cancelled, self.may_train(unit), files.world is not None)), self.training)

    def glance(self, files: Files, cancelled: Callable[[], bool]) -> Session:
        """A session that follows next to nothing."""
        return Session(Interpreter(files, Budget(cancelled, is_deep=False, is_glance=True)), self.training)

    def covered_by(self, session: Session) -> frozenset[str]:
        """Only a whole training run says all that a constructor's or a `forward`'s own entry would."""
        trained = any(
            graph.complete and any(step.optimizer.known for step in graph.all(Step)) for graph in session.graphs
        )
        reached = (node for node in session.machine.worklist.reached if node in self._names)
        return frozenset(self._names[node] for node in reached if trained or not _is_own_witness(node.name))


def _is_own_witness(name: str) -> bool:
    return is_sink(name) or name == "__init__"


def top_level_may_train(units: list[Unit], texts: Texts) -> bool:
    """Returns whether any code in the file trains, or its loose statements start something like `main()`."""
    called = (name for statement in units[0].statements for name in texts.passage(statement).called_names)
    return _any_trains(units, texts) or any(map(TRAINING_CALL.match, called))


def training_definitions(units: list[Unit], texts: Texts) -> set[ast.AST]:
    """`main`, the functions and methods whose own text trains, and those that call them."""
    found: set[ast.AST] = {
        each for unit in units for each in unit.statements if getattr(each, "name", "") == guesses.MAIN
    }
    if not _any_trains(units, texts):
        return found
    owners = {node: unit.name for unit in units for node in unit.definitions}
    found.update(node for node in owners if texts.passage(node).trains)
    added = [node for node in owners if node in found]
    for _ in range(_LONGEST_CHAIN):
        names = {name for node in added for name in (node.name, owners[node])} - _CALLED_EVERYWHERE
        added = [
            node for node in owners if node not in found and not names.isdisjoint(texts.passage(node).called_names)
        ]
        found.update(added)
    return found


def _any_trains(units: list[Unit], texts: Texts) -> bool:
    return any(texts.passage(statement).trains for unit in units for statement in unit.statements)
