"""One machine, and the flow graphs of the runs that start from its state."""

from __future__ import annotations

import ast
from collections.abc import Container, Iterator
from contextlib import contextmanager

from gradpath.analysis import language, library  # noqa: F401  They fill the machine's tables.
from gradpath.analysis.core.machine import Machine
from gradpath.analysis.core.values import Class, Function, Kind, Scope, Value
from gradpath.analysis.entries.outputs import is_sink
from gradpath.analysis.language.guesses import annotated_kind, outsider
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.slips import Slip

_DEEP_STEPS = 20_000
_SINK_STEPS = 4_000
_OTHER_STEPS = 800
_GENEROUS_TOTAL = 30_000
"""Past this many steps for one class, its remaining methods all get the smallest budget."""


class Session:
    def __init__(self, machine: Machine, training: Container[ast.AST]) -> None:
        self.machine = machine
        self.training = training
        """The definitions that may train something."""
        self.graphs: list[FlowGraph] = []
        self.truncated: list[str] = []

    @contextmanager
    def run(self, entry: str, after: FlowGraph | None = None, is_program: bool = False) -> Iterator[FlowGraph]:
        """Record one graph, which continues an earlier one if that is given."""
        m = self.machine
        graph = m.graph = FlowGraph(entry, is_program=is_program, periodic=m.periodic)
        if after:
            graph.nodes, graph.optimizers, graph.complete = after.nodes.copy(), after.optimizers.copy(), after.complete
            graph.events = [event for event in after.events if not isinstance(event, Slip)]
        m.last_backward, m.foreign_steps = None, 0
        m.step_limit, m.ran_out = m.steps + self._budget(entry), False
        yield graph
        while m.postponed:
            m.postponed.pop(0)()
        self.graphs.append(graph)
        if m.ran_out:
            self.truncated.append(entry)

    def _budget(self, entry: str) -> int:
        if self.machine.steps > _GENEROUS_TOTAL:
            return _OTHER_STEPS
        if self.machine.is_deep:
            return _DEEP_STEPS
        name = entry.rpartition(".")[2]
        return _SINK_STEPS if is_sink(name) or name[:1].isupper() else _OTHER_STEPS

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Leave the machine's state as it was."""
        m = self.machine
        mark, guard = len(m.heap.trail), m.guard
        yield
        m.heap.undo(mark)
        m.guard = guard
        m.unread_losses.clear()

    def scope_for(self, function: Function, receiver: Value | None = None) -> Scope:
        """The function's variables, as a caller that is out of sight would set them."""
        m, signature = self.machine, function.node.args
        scope = Scope(function.scope.source, function.scope, m.tick())
        positional = signature.posonlyargs + signature.args
        if receiver and positional:
            scope.fields[positional.pop(0).arg] = receiver
        defaults = [None] * (len(positional) - len(signature.defaults)) + signature.defaults[-len(positional) :]
        parameters = zip(positional + signature.kwonlyargs, [*defaults, *signature.kw_defaults], strict=False)
        for index, (parameter, default) in enumerate(parameters):
            kind = annotated_kind(parameter.annotation)
            if kind is Kind.UNKNOWN and _is_number(default):
                kind = Kind.PLAIN
            elif not parameter.annotation and index == 0 and function.name == "forward":
                kind = Kind.LIKELY_TENSOR
            scope.fields[parameter.arg] = outsider(m, parameter.arg, m.span(parameter), kind)
        for rest in filter(None, (signature.vararg, signature.kwarg)):
            is_settings = function.name == "__init__"
            scope.fields[rest.arg] = m.datum() if is_settings else outsider(m, rest.arg, m.span(rest))
        return scope

    def unreached_closures(self) -> Iterator[Function | Class]:
        m = self.machine
        while m.closures:
            closure = m.closures.pop(0)
            assert isinstance(closure, (Function, Class))
            if closure.node not in m.reached and closure.scope.source is m.source:
                m.reached.add(closure.node)
                yield closure


def _is_number(default: ast.expr | None) -> bool:
    if isinstance(default, ast.UnaryOp):
        default = default.operand
    return isinstance(default, ast.Constant) and default.value is not None
