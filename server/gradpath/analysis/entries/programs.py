"""The second tier: a file's programs and training code, followed through the whole project."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from functools import partial

from gradpath.analysis.entries.outcomes import Outcome, judged
from gradpath.analysis.entries.outputs import is_sink
from gradpath.analysis.entries.plan import Plan
from gradpath.analysis.entries.running import run_unit
from gradpath.analysis.entries.session import Session
from gradpath.analysis.entries.units import TOP_LEVEL, Unit
from gradpath.analysis.entries.worlds import Visit, explore
from gradpath.analysis.state.files import Files
from gradpath.analysis.state.world import World
from gradpath.index import Index
from gradpath.index.summaries import summary_of
from gradpath.project import Project
from gradpath.source import SourceFile
from gradpath_rules import guesses
from gradpath_rules.flow.events import Backward
from gradpath_rules.queries.coverage import cleared_places
from gradpath_rules.syntax import Code


class Programs:
    def __init__(
        self, plan: Plan, source: SourceFile, project: Project, code: Code, cancelled: Callable[[], bool]
    ) -> None:
        self._source, self._project, self._code, self._cancelled = source, project, code, cancelled
        self._plan = plan
        self._reached: set[ast.AST] = set()
        self._has_trained = False
        self.entries: set[str] = set()
        """The names of those that have been run."""

    def outcomes(self, needing_caller: set[Unit]) -> Iterator[Outcome]:
        for unit in self._plan.units:
            if wanted := self._wanted(unit) | (_under_synthetic_caller(unit) if unit in needing_caller else set()):
                outcomes: list[Outcome] = []
                visit = partial(self._visit, unit, wanted, outcomes)
                explore(Index(self._project, self._source.path), visit, is_program=not unit.is_class)
                yield from outcomes

    def _wanted(self, unit: Unit) -> set[ast.AST]:
        """The top level of a script, and whatever may train that no program of this file has reached."""
        is_script = self._source.cell_starts is not None or summary_of(self._source.text).is_script
        if unit.name == TOP_LEVEL:
            return {self._source.tree} if is_script else set()
        if guesses.TEST_OR_BENCHMARK.search(unit.name.lower()):
            return set()
        wanted: set[ast.AST] = {node for node in unit.definitions if node in self._plan.training}
        if is_script and not self._has_trained:
            # A launcher or a decorator that is not followed may be what calls it.
            loose = "".join(self._plan.texts.passage(each).code for each in self._plan.units[0].statements)
            functions = (each for each in unit.statements if isinstance(each, ast.FunctionDef))
            wanted.update(each for each in functions if each.decorator_list or each.name in loose)
        return wanted - self._reached

    def _visit(self, unit: Unit, wanted: set[ast.AST], outcomes: list[Outcome], world: World) -> Visit:
        session = self._plan.session(unit, Files(self._source, self._project, world), self._cancelled)
        outcome = judged(session, unit, self._code, lambda: run_unit(session, unit, wanted.__contains__))
        outcome.cleared = {span for graph in session.graphs for span in cleared_places(graph)}
        outcomes.append(outcome)
        visit = _summarised(session)
        self._reached |= session.machine.worklist.reached
        self.entries.update(graph.entry for graph in session.graphs)
        self._has_trained |= visit.trains
        return visit


def _under_synthetic_caller(unit: Unit) -> set[ast.AST]:
    sinks: set[ast.AST] = {each for each in unit.definitions if is_sink(each.name)}
    return sinks or set(list(unit.definitions)[:1])


def _summarised(session: Session) -> Visit:
    nodes = [node for graph in session.graphs for node in graph.nodes]
    return Visit(
        session.machine.budget.steps,
        trains=any(graph.has(Backward) for graph in session.graphs),
        seen={node.span for node in nodes if node.is_tensor and node.requires_grad},
        loaded=session.machine.worklist.loaded,
    )
