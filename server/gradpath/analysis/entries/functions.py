"""Running a function for a caller that is out of sight."""

from __future__ import annotations

import ast

from gradpath.analysis.entries.outputs import note_outputs
from gradpath.analysis.entries.session import Session
from gradpath.analysis.python.calls.escapes import escape
from gradpath.analysis.python.calls.functions import run_body
from gradpath.analysis.python.names.bindings import flattened
from gradpath.analysis.state.values import Function, Value


def enter_function(session: Session, function: Function, receiver: Value | None = None) -> Value | None:
    m = session.machine
    m.builder.graph.began = m.builder.tick()
    if m.budget.is_glance and not isinstance(function.node, ast.Lambda):
        # Its own statements are run in any case, so a long function has nothing left for following calls.
        m.budget.charge(sum(1 for _ in flattened(function.node.body)))
    return run_body(m, function, session.scope_for(function, receiver), receiver)


def run_function(session: Session, function: Function, receiver: Value | None = None) -> None:
    m = session.machine
    mark, backward_calls = len(m.heap.trail), m.builder.backward_calls
    result = enter_function(session, function, receiver)
    if result is not None and m.builder.backward_calls == backward_calls:
        note_outputs(m, function, result, mark)
    elif result is not None:
        escape(m, [result], function.node)
