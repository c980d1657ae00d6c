"""One machine, and the flow graphs of the runs that start from its state."""

from __future__ import annotations

import ast
from collections.abc import Container, Iterator
from contextlib import contextmanager

from gradpath.analysis.entries.outputs import is_sink
from gradpath.analysis.python.calls.definitions import evaluate_in
from gradpath.analysis.python.classes.resolution import of_declared_type
from gradpath.analysis.python.names.unknowns import annotated_kind, mentions_tensors, unknown_input
from gradpath.analysis.state.budget import OTHER_STEPS, SINK_STEPS
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.values import Class, External, Function, Instance, Kind, Scope, Value
from gradpath_rules import guesses
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import LocalEvent


class Session:
    def __init__(self, machine: Machine, training: Container[ast.AST]) -> None:
        self.machine = machine
        self.training = training
        """The definitions that may train something."""
        self.graphs: list[FlowGraph] = []
        self.truncated: list[str] = []
        self.inherits_wiring = False
        """A class was met whose bases, which only the second tier follows, decide what it does."""

    @contextmanager
    def run(self, entry: str, after: FlowGraph | None = None, is_program: bool = False) -> Iterator[FlowGraph]:
        """Record one graph, which continues an earlier one if that is given."""
        m = self.machine
        graph = m.builder.graph = FlowGraph(entry, is_program=is_program, periodic=m.conditions.periodic)
        graph.selections = m.conditions.selections
        graph.is_synthetic = m.world is not None and not is_program
        if after:
            graph.rests_on_guess = after.rests_on_guess
            graph.nodes, graph.optimizers, graph.complete = after.nodes.copy(), after.optimizers.copy(), after.complete
            graph.events = [event for event in after.events if not isinstance(event, LocalEvent)]
        graph.complete &= not m.budget.is_glance
        m.builder.last_backward, name = None, entry.rpartition(".")[2]
        m.budget.start(SINK_STEPS if is_sink(name) or guesses.CLASS.match(name) else OTHER_STEPS)
        yield graph
        while m.worklist.postponed:
            m.worklist.postponed.pop(0)()
        self.graphs.append(graph)
        if m.budget.ran_out:
            self.truncated.append(entry)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Leave the machine's state as it was."""
        m = self.machine
        mark, guard = len(m.heap.trail), m.conditions.guard
        yield
        m.heap.undo(mark)
        m.conditions.guard = guard

    def release(self) -> None:
        """Breaks the main cycles, so that the graphs are freed at once and the collector need not search them."""
        m = self.machine
        for store, *_ in m.heap.trail:
            store.fields.clear()
        m.files.globals.fields.clear()
        m.files.lazy.clear()
        for graph in self.graphs:
            vars(graph).clear()
        vars(m).clear()

    def scope_for(self, function: Function, receiver: Value | None = None) -> Scope:
        """The function's variables, as a caller that is out of sight would set them."""
        m, signature = self.machine, function.node.args
        scope = Scope(function.scope.source, function.scope, m.builder.tick())
        positional = signature.posonlyargs + signature.args
        if receiver and positional:
            scope.fields[positional.pop(0).arg] = receiver
        defaults = [None] * (len(positional) - len(signature.defaults)) + signature.defaults[-len(positional) :]
        parameters = zip(positional + signature.kwonlyargs, [*defaults, *signature.kw_defaults], strict=False)
        for index, (parameter, default) in enumerate(parameters):
            kind = annotated_kind(parameter.annotation)
            if kind is Kind.UNKNOWN and _is_number(default) and not mentions_tensors(parameter.annotation):
                kind = Kind.PLAIN
            elif not parameter.annotation and index == 0 and function.name == guesses.TAKES_TENSOR_FIRST:
                kind = Kind.LIKELY_TENSOR
            declared = self._declared(function, parameter, default) if m.world else None
            scope.fields[parameter.arg] = declared or unknown_input(m, parameter.arg, m.span(parameter), kind)
        for rest in filter(None, (signature.vararg, signature.kwarg)):
            is_settings = function.name == guesses.TAKES_SETTINGS
            scope.fields[rest.arg] = m.values.untracked() if is_settings else unknown_input(m, rest.arg, m.span(rest))
        return scope

    def _declared(self, function: Function, parameter: ast.arg, default: ast.expr | None) -> Value | None:
        """The layer or class that is its default, or else an instance of the class that it is annotated with."""
        m = self.machine
        if isinstance(default, (ast.Call, ast.Name, ast.Attribute)):
            value = evaluate_in(m, function.scope, default)
            if isinstance(value, (Class, Instance, Function, External)):
                return value
        return of_declared_type(m, parameter.annotation, function.scope, function.node)

    def unreached_closures(self) -> Iterator[Function | Class]:
        m = self.machine
        while m.worklist.closures:
            closure = m.worklist.closures.pop(0)
            assert isinstance(closure, (Function, Class))
            if closure.node not in m.worklist.reached and closure.scope.source is m.files.source:
                m.worklist.reached.add(closure.node)
                yield closure


def _is_number(default: ast.expr | None) -> bool:
    if isinstance(default, ast.UnaryOp):
        default = default.operand
    return isinstance(default, ast.Constant) and default.value is not None
