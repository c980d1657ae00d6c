"""Analysing a file unit by unit, reusing what an edit has not touched."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from gradpath.analysis.entries.edits import Edits, Keystroke, LastRun
from gradpath.analysis.entries.needs import turns_on_submodules
from gradpath.analysis.entries.outcomes import Outcome, judged
from gradpath.analysis.entries.plan import Plan
from gradpath.analysis.entries.programs import program_sessions
from gradpath.analysis.entries.results import UnitResult, still_holds
from gradpath.analysis.entries.running import run_unit
from gradpath.analysis.entries.session import Session
from gradpath.analysis.entries.units import Unit
from gradpath.analysis.state.files import Files
from gradpath.analysis.state.world import World
from gradpath.project import Project
from gradpath.source import SourceFile
from gradpath_rules import guesses
from gradpath_rules.flow.graph import TOP_LEVEL, FlowGraph
from gradpath_rules.syntax import Code

_REMEMBERED_FILES = 64


@dataclass
class _Memory:
    results: dict[object, UnitResult] = field(default_factory=dict)
    """The key is all that a unit's run is given."""
    edits: Edits = field(default_factory=Edits)


def diagnose_file(
    source: SourceFile,
    project: Project,
    cancelled: Callable[[], bool] = lambda: False,
    *,
    whole: bool = True,
    only_edits: bool = False,
) -> Outcome:
    """The quick tier runs each unit by itself. With `whole`, programs and synthetic callers add to its findings.

    With `only_edits`, a unit that would take long is deferred, and only its edited definitions get a glance.
    """
    plan = Plan(source)
    code = Code(lambda path: source if path == source.path else project.read(path))
    results = _quick_results(plan, source, project, code, cancelled, only_edits)
    outcomes = [result.outcome for result in results.values()]
    if not whole:
        return Outcome.of(outcomes)
    deeper: list[Outcome] = []

    def run(unit: Unit, wanted: set[ast.AST], world: World) -> Session:
        session = plan.session(unit, Files(source, project, world), cancelled)
        deeper.append(judged(session, unit, code, lambda: run_unit(session, unit, wanted.__contains__)))
        return session

    needing_caller = {unit for unit, result in results.items() if result.needs_caller}
    rerun: set[str] = set()
    for session in program_sessions(plan, source, project, run, needing_caller):
        rerun.update(graph.entry for graph in session.graphs)
        session.release()
    # What the second tier has run in full was not cut short, though the quick one stopped in it.
    outcomes = [replace(each, truncated=[e for e in each.truncated if e not in rerun]) for each in outcomes]
    return Outcome.of([*outcomes, *deeper])


def _quick_results(
    plan: Plan, source: SourceFile, project: Project, code: Code, cancelled: Callable[[], bool], only_edits: bool
) -> dict[Unit, UnitResult]:
    memory, texts, traits = _remembered(project, source.path), plan.texts, _traits(source)
    remembered = memory.results
    keystroke = memory.edits.keystroke(plan, source.tree, len(source.lines)) if only_edits else None
    results: dict[Unit, UnitResult] = {}
    current, deferred = set(), []
    for unit, wanted in plan.pending(cancelled):
        displayed = source.displayed if unit.name == TOP_LEVEL else None
        key = unit.name, texts.of(unit.statements), frozenset(wanted.values()), plan.depths(unit), displayed, traits
        result = remembered.get(key)
        if result is None or not still_holds(result, unit.statements, texts, project):
            if keystroke and not keystroke.affords(unit):
                result = UnitResult(Outcome(is_partial=True), keystroke.covered_by(unit))
                deferred.append(unit)
            else:
                session = plan.session(unit, Files(source, project), cancelled)
                # It is remembered at once, so that it outlives the cancellation of this check.
                result = remembered[key] = _examine(plan, unit, wanted, session, code)
                memory.edits.last_runs[unit.name] = LastRun(session.machine.budget.steps, result.covered)
                session.release()
        plan.covered |= result.covered
        results[unit] = result
        current.add(key)
    for outdated in remembered.keys() - current:
        del remembered[outdated]
    for unit in plan.units if keystroke and deferred else ():
        if keystroke and keystroke.touches(unit) and (unit in deferred or unit not in results):
            results[unit] = UnitResult(_glance(plan, unit, keystroke, Files(source, project), code, cancelled))
    return results


def _glance(
    plan: Plan, unit: Unit, keystroke: Keystroke, files: Files, code: Code, cancelled: Callable[[], bool]
) -> Outcome:
    """What the unit's edited code shows by itself."""
    session = plan.glance(files, cancelled)
    outcome = judged(session, unit, code, lambda: run_unit(session, unit, keystroke.edited.__contains__))
    return Outcome(outcome.diagnostics, outcome.failures, is_partial=True)


def graphs(source: SourceFile, project: Project, cancelled: Callable[[], bool] = lambda: False) -> Iterator[FlowGraph]:
    """The graph of every entry, the top level's first."""
    plan = Plan(source)
    for unit, wanted in plan.pending(cancelled):
        session = plan.session(unit, Files(source, project), cancelled)
        run_unit(session, unit, wanted.__contains__)
        plan.covered |= plan.covered_by(session)
        yield from session.graphs


def _traits(source: SourceFile) -> tuple[bool, bool]:
    """Returns what rules guess from the text of the whole file, on which each unit's result therefore rests."""
    text = source.text
    delegates = "backward(" in text and guesses.DELEGATES_BACKWARD.search(text) is not None  # The first is quick.
    return delegates, any(mark in text for mark in guesses.TORCH_MARKS)


def _remembered(project: Project, path: str) -> _Memory:
    """The file's results. Those of the file that was checked longest ago make room."""
    files: dict[str, _Memory] = project.memo.setdefault(__name__, {})
    files[path] = files.pop(path) if path in files else _Memory()
    if len(files) > _REMEMBERED_FILES:
        del files[next(iter(files))]
    return files[path]


def _examine(plan: Plan, unit: Unit, wanted: dict[ast.AST, str], session: Session, code: Code) -> UnitResult:
    files = session.machine.files
    outcome = judged(session, unit, code, lambda: run_unit(session, unit, wanted.__contains__))
    result = UnitResult(outcome, frozenset() if outcome.failures else plan.covered_by(session), files.basis)
    result.needs_caller = not outcome.failures and (session.inherits_wiring or turns_on_submodules(session.graphs))
    result.texts = {name: plan.texts.binding(name) for name in result.basis.names}
    result.lines = plan.texts.lines(unit.statements, result.basis.names)
    return result
