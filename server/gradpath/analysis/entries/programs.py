"""The second tier: a file's programs and training code, followed through the whole project."""

from __future__ import annotations

import ast
from collections.abc import Callable, Container, Iterator

from gradpath.analysis.entries.outputs import is_sink
from gradpath.analysis.entries.plan import Plan
from gradpath.analysis.entries.session import Session
from gradpath.analysis.entries.units import Unit
from gradpath.analysis.entries.worlds import Visit, Worlds
from gradpath.analysis.state.syntax import last_name
from gradpath.analysis.state.world import World
from gradpath.index import Index, summaries
from gradpath.project import Project
from gradpath.source import SourceFile
from gradpath_rules import guesses
from gradpath_rules.flow.events import Backward
from gradpath_rules.flow.graph import TOP_LEVEL

_MOST_STEPS = 200_000
"""No further entry of a file is started after so many."""

Runner = Callable[[Unit, set[ast.AST], World], Session]
"""It runs these definitions of the unit in the world."""


def program_sessions(
    plan: Plan, source: SourceFile, project: Project, run: Runner, needing_caller: Container[Unit] = ()
) -> Iterator[Session]:
    """Runs each entry of the second tier in each of its worlds, as far as the caller goes on asking."""
    is_script = source.cell_starts is not None or (
        summaries.acts_at_top_level(source.text) and not _only_registers(plan)
    )
    reached: set[ast.AST] = set()
    has_trained, steps = False, 0
    has_main = is_script and "__main__" in source.text
    loose = "".join(plan.texts.passage(each).code for each in plan.units[0].statements) if has_main else ""
    for unit in plan.units:
        if unit.name == TOP_LEVEL:
            wanted: set[ast.AST] = {source.tree} if is_script else set()
        else:
            wanted = _may_train(plan, unit, launcher=loose if has_main and not has_trained else None) - reached
        wanted |= _sinks(unit) if unit in needing_caller else set()
        if steps > _MOST_STEPS:
            return
        worlds = Worlds(Index(project, source.path), is_program=not unit.is_class)
        for world in worlds if wanted else ():
            session = run(unit, wanted, world)
            worlds.last = _summarised(session)
            reached |= session.machine.worklist.reached
            has_trained, steps = has_trained or worlds.last.trains, steps + worlds.last.steps
            yield session


def _only_registers(plan: Plan) -> bool:
    """A library's module often ends in calls such as `register(...)`, which make no program of it."""
    loose = plan.units[0].statements
    if plan.may_train(plan.units[0]) or not any(isinstance(each, ast.ImportFrom) and each.level for each in loose):
        return False
    return not any("__main__" in plan.texts.passage(each).text for each in loose)


def _may_train(plan: Plan, unit: Unit, launcher: str | None) -> set[ast.AST]:
    """`launcher` is a script's top level, where a call or a decorator that is not followed may start the training."""
    if guesses.TEST_OR_BENCHMARK.search(unit.name.lower()):
        return set()
    found: set[ast.AST] = {node for node in unit.definitions if node in plan.training}
    if launcher is not None:
        functions = (each for each in unit.statements if isinstance(each, ast.FunctionDef))
        found.update(each for each in functions if each.name in launcher or any(map(_is_command, each.decorator_list)))
    return found


def _is_command(decorator: ast.expr) -> bool:
    return guesses.COMMAND_DECORATOR.search(last_name(decorator)) is not None


def _sinks(unit: Unit) -> set[ast.AST]:
    """What a synthetic caller calls. A class that inherits it all is built for any one of its methods."""
    sinks: set[ast.AST] = {each for each in unit.definitions if is_sink(each.name)}
    return sinks or set(list(unit.definitions)[:1])


def _summarised(session: Session) -> Visit:
    nodes = (node for graph in session.graphs for node in graph.nodes)
    return Visit(
        session.machine.budget.steps,
        trains=any(graph.has(Backward) for graph in session.graphs),
        seen={node.span for node in nodes if node.is_tensor and node.requires_grad},
        loaded=session.machine.worklist.loaded,
    )
