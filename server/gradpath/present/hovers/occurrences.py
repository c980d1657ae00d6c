"""Interpreting the code that leads to a subject, and noting each value that it has.

A flow graph does not record which variable was read where. Doing so would slow every check, so it is asked afresh.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from gradpath.analysis.entries.plan import Plan
from gradpath.analysis.entries.programs import program_sessions
from gradpath.analysis.entries.running import run_unit
from gradpath.analysis.entries.session import Session
from gradpath.analysis.entries.units import Unit
from gradpath.analysis.interpreter import Interpreter
from gradpath.analysis.state.budget import Budget
from gradpath.analysis.state.files import Files
from gradpath.analysis.state.parameters import leaves_in
from gradpath.analysis.state.values import Instance, Module, Value
from gradpath.analysis.state.world import World
from gradpath.index import Callers
from gradpath.present.hovers.subject import Subject
from gradpath.project import Project
from gradpath.source import SourceFile
from gradpath_rules.flow.events import Backward
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Fact, Layer, Node
from gradpath_rules.queries.coverage import training_loops
from gradpath_rules.span import Span

_MOST_TRAINERS = 3
_MOST_PROGRAMS = 2
_MOST_TRIED = 5
_MOST_OCCURRENCES = 2000
"""A loop over a model's parameters has one for each."""


class Occurrence(NamedTuple):
    nodes: tuple[Node, ...]
    """The tensor, or the parameters of `layer`."""
    layer: Layer | None
    graph: FlowGraph
    calls: tuple[Span, ...]


class Occurrences(NamedTuple):
    found: list[Occurrence]
    graphs: list[FlowGraph]
    """Every graph of the code that was run, since a constructor's values go on in the graph of each method."""


def occurrences(
    subject: Subject, source: SourceFile, project: Project, cancelled: Callable[[], bool], users: Sequence[str] | None
) -> Occurrences:
    """The subject's values under the callers that a check uses, and otherwise with unknown arguments."""
    own = _in_own_file(subject, source, project, cancelled)
    if any(loop.lost is None for graph in own.graphs if graph.is_program for loop in training_loops(graph)):
        return own
    users = Callers(project).programs_using(source.path) if users is None else users
    programs = [source, *filter(None, map(project.read, users))]
    trained = filter(None, (_in_program(subject, source, each, project, cancelled) for each in programs[:_MOST_TRIED]))
    real = list(islice(trained, _MOST_PROGRAMS))
    found, graphs = [each for one in real for each in one.found], [each for one in real for each in one.graphs]
    return Occurrences(found, graphs) if real else own


def _in_program(
    subject: Subject, source: SourceFile, program: SourceFile, project: Project, cancelled: Callable[[], bool]
) -> Occurrences | None:
    """The subject's values in the first world in which the program trains through it."""
    plan = Plan(program)
    found: list[Occurrence] = []

    def run(unit: Unit, wanted: set[ast.AST], world: World) -> Session:
        found.clear()
        files = Files(program, project, world)
        files.watched = project.read(source.path)
        session = plan.session(unit, files, cancelled, partial(_Watcher, subject, found))
        run_unit(session, unit, wanted.__contains__)
        return session

    for session in program_sessions(plan, program, project, run):
        if found and any(graph.is_program and graph.has(Backward) for graph in session.graphs):
            return Occurrences(found, session.graphs)
    return None


def _in_own_file(subject: Subject, source: SourceFile, project: Project, cancelled: Callable[[], bool]) -> Occurrences:
    best, plan = Occurrences([], []), Plan(source)
    for unit in _units_leading_to(subject.span, plan):
        found: list[Occurrence] = []
        session = plan.session(unit, Files(source, project), cancelled, partial(_Watcher, subject, found))
        run_unit(session, unit, lambda _: True)
        if found:
            best = Occurrences(found, session.graphs)
            if any(graph.all(Backward) for graph in session.graphs):
                break
    return best


def _units_leading_to(span: Span, plan: Plan) -> list[Unit]:
    """The top level, a few definitions that train and mention the span's own, at any remove, and then that one."""
    top_level, *others = plan.units
    own = next((unit for unit in others if any(Span.of(span.path, s).contains(span) for s in unit.statements)), None)
    if own is None:
        return [top_level]
    leading, added = [], [own]
    while added and any(map(plan.may_train, others)):
        mention = re.compile(rf"\b(?:{'|'.join(unit.name for unit in added)})\b")
        others = [unit for unit in others if unit not in added]
        added = [unit for unit in others if any(map(mention.search, plan.texts.of(unit.statements)))]
        leading += added
    return [top_level, *[unit for unit in reversed(leading) if plan.may_train(unit)][:_MOST_TRAINERS], own]


class _Watcher(Interpreter):
    def __init__(self, subject: Subject, found: list[Occurrence], files: Files, budget: Budget) -> None:
        super().__init__(files, budget)
        self.found = found
        self._subject = subject
        expression = subject.expression
        self._read = None if subject.before or subject.after else expression
        # The interpreter calls `self.fc(x)` as a method of `self`, and never evaluates `self.fc`.
        self._member = expression if subject.is_callee and isinstance(expression, ast.Attribute) else None

    def evaluate(self, node: ast.expr) -> Value:
        value = super().evaluate(node)
        if node is self._read:
            self._record(value)
        elif self._member and node is self._member.value and isinstance(value, Instance):
            self._record(value.fields.get(self._member.attr))
        return value

    def execute(self, statements: Sequence[ast.stmt]) -> bool:
        for statement in statements:
            if statement is self._subject.before:
                self._record(self.evaluate(self._subject.expression))
            if not super().execute((statement,)):
                return False
            if statement is self._subject.after:
                self._record(self.evaluate(self._subject.expression))
        return True

    def _record(self, value: Value | None) -> None:
        if value is None or self.builder.is_dry_run or len(self.found) == _MOST_OCCURRENCES:
            return
        if isinstance(value, Module):
            if leaves := leaves_in(self, value):
                self.found.append(Occurrence(tuple(leaves), value.layer, self.builder.graph, self.stack.calls))
        elif symbol := self.values.as_symbol(value):
            node = self.values.node_of(symbol)
            if symbol.is_tensor or node.requires_grad is Fact.MUST or node.cut is Cut.TO_PYTHON:
                self.found.append(Occurrence((node,), None, self.builder.graph, self.stack.calls))
