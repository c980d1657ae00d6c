"""Running one unit, and then the closures that it defined and never called."""

from __future__ import annotations

import ast

from gradpath.analysis.entries.classes import Wanted, run_class, run_closure
from gradpath.analysis.entries.functions import run_function
from gradpath.analysis.entries.session import Session
from gradpath.analysis.entries.units import PASTED_METHODS, FunctionNode, Unit
from gradpath.analysis.python.calls.definitions import function_of
from gradpath.analysis.state.values import Class, Instance, Value
from gradpath.analysis.torch.modules.holdings import record_attributes
from gradpath_rules import guesses
from gradpath_rules.flow.graph import TOP_LEVEL


def run_unit(session: Session, unit: Unit, is_wanted: Wanted) -> None:
    m = session.machine
    if unit.name == TOP_LEVEL:
        with session.run(TOP_LEVEL, is_program=True):
            m.execute(m.files.source.tree.body)
            _record_modules(session)
    else:
        receiver = Instance(0, m.conditions.guard, None) if unit.name == PASTED_METHODS else None
        for statement in unit.statements:
            if isinstance(statement, ast.ClassDef):
                run_class(session, Class(statement, m.files.globals), is_wanted)
            elif isinstance(statement, FunctionNode) and is_wanted(statement):
                _run_free_function(session, statement, receiver)
    for closure in list(session.unreached_closures()):
        run_closure(session, closure)


def _run_free_function(session: Session, node: FunctionNode, receiver: Value | None) -> None:
    m = session.machine
    function = function_of(m, node, m.files.globals, None)
    with session.run(node.name, m.builder.graph, is_program=not node.args.args or node.name == guesses.MAIN):
        run_function(session, function, receiver)
        _record_modules(session)


def _record_modules(session: Session) -> None:
    m = session.machine
    modules, m.worklist.modules = m.worklist.modules, []
    if m.builder.backward_calls and m.builder.graph.complete:
        for module in modules:
            record_attributes(m, module)
