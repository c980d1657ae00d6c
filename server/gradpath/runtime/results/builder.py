"""Turning the probe's records into a flow graph that the rules read like a predicted one."""

from __future__ import annotations

import ast
import re
from functools import cache, cached_property
from typing import Any, TypeVar

from gradpath.runtime.probe import records
from gradpath.runtime.probe.records import Arguments, Failure, Record, Role, Status
from gradpath.runtime.results.bridges import Bridges
from gradpath.runtime.results.edges import Operand, connect, describe_operator, short_name
from gradpath.runtime.results.layers import assemble, strictly_shared
from gradpath.runtime.results.measuring import MEASURED, Measuring
from gradpath.runtime.results.observation import Observation, Parameter, Variable
from gradpath.runtime.results.recording import Recording
from gradpath.runtime.results.spans import GRAD_SWITCH, Spans
from gradpath.semantics.canonical import canonical_operator
from gradpath_rules.flow.events import (
    Backward,
    Event,
    GradRead,
    Optimizer,
    Output,
    RetainGrad,
    Step,
    Unfreeze,
    ZeroGrad,
)
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.measurements import Arrival, Constant, Place
from gradpath_rules.flow.moment import Moment
from gradpath_rules.flow.nodes import Cut, Fact, Node, Origin
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

E = TypeVar("E", bound=Event)
_CHECKPOINTING = re.compile(r"use_reentrant|grad(ient)?_checkpointing")


def observe(
    recording: Recording, failure: Failure | None, entry: str, spans: Spans, code: Code, bridges: Bridges
) -> Observation:
    graph = FlowGraph(entry, complete=recording.status is Status.FINISHED, observed=True)
    builder = _Builder(graph, spans, code, bridges)
    for record in (*recording.inherited, *recording.records):
        builder.add(record)
    called_by_us = recording.called is not None and recording.called.arguments is not Arguments.CAPTURED
    graph.is_program = not called_by_us and not any(isinstance(event, Output) for event in graph.events)
    graph.measured.inputs_are_real = not recording.called or recording.called.arguments is not Arguments.SYNTHESISED
    seen = builder.finish(failure)
    seen.was_cut_short = recording.status is not Status.FINISHED
    return seen


class _Builder:
    def __init__(self, graph: FlowGraph, spans: Spans, code: Code, bridges: Bridges) -> None:
        self._graph = graph
        self._seen = Observation(graph)
        self._spans, self._code, self._bridges = spans, code, bridges
        self._statement, self._expression = cache(code.statement), cache(code.expression)
        self._time = 0
        self._sites: dict[int, records.Site] = {}
        self._stacks: dict[int, tuple[int, ...]] = {}
        self._last_stack = 0
        self._places: dict[tuple[int, str], Place] = {}
        self._measured: list[tuple[int, Record]] = []
        self._nodes: dict[int, Node] = {}
        self._modules: dict[int, records.Module] = {}
        self._optimizers: dict[int, Optimizer] = {}
        self._last_backward: list[Backward] = []
        self._open_backward: Backward | None = None
        self._failed_backwards: list[Backward] = []

    def add(self, record: Record) -> None:
        self._time += 1
        seen, nodes = self._seen, self._nodes
        if isinstance(record, MEASURED):
            self._measured.append((self._time, record))
        match record:
            case records.Node():
                self._add_node(record)
            case records.Gradient(node, norm, adds):
                seen.graph.norms.setdefault(nodes[node], []).append(norm)
                if self._open_backward and nodes[node].origin is Origin.LEAF:
                    arrivals = seen.graph.measured.arrivals.setdefault(self._open_backward, [])
                    arrivals.append(Arrival(nodes[node], norm, adds))
            case records.Named():
                self._add_name(record)
            case records.Site():
                self._sites[record.id] = record
            case records.Stack():
                self._stacks[record.id] = record.sites
            case records.Gap(stack):
                self._graph.complete = False
                seen.gaps.append(self._place(stack, "")[0])
            case records.Begin():
                self._graph.events.clear()
                seen.graph.norms.clear()
                seen.variables.clear()
                self._measured = [each for each in self._measured if isinstance(each[1], records.Parameter)]
                seen.start, seen.last_backward = self._time, 0
            case records.Parameter(node, frozen, description):
                seen.parameters[nodes[node]] = Parameter(description, nodes[frozen] if frozen else None)
            case records.Module():
                self._modules[record.id] = record
            case records.Optimizer():
                self._add_optimizer(record)
            case _:
                self._add_event(record)

    def finish(self, failure: Failure | None) -> Observation:
        graph = self._graph
        layers = assemble(
            self._modules, self._nodes, lambda each: self._place(each.stack, each.kind).span, bool(self._optimizers)
        )
        self._seen.layers = list(layers.values())
        graph.optimizers = list(self._optimizers.values())
        measuring = Measuring(graph.measured, self._nodes, layers, self._optimizers, self._place)
        for time, record in self._measured:
            measuring.add(time, record)
        graph.measured.users_layers = {layers[each.id] for each in self._modules.values() if each.is_users}
        graph.measured.in_strict_ddp = {self._nodes[leaf] for leaf in strictly_shared(self._modules)}
        # A backward call that the program expected to raise, and caught, is no fault.
        fatal = self._failed_backwards[-1:] if failure and failure.in_backward else []
        caught = {id(each) for each in self._failed_backwards if each not in fatal}
        self._seen.failed_in = fatal[0] if fatal else None
        if failure and "a second time" in failure.message:
            graph.measured.found_freed = self._seen.failed_in
        graph.events[:] = [event for event in graph.events if id(event) not in caught]
        if failure and self._stacks:
            # A crash leaves no traceback: the last place seen is the best that is known.
            self._seen.failure = [self._span(site) for site in failure.sites or self._stacks[self._last_stack]]
        return self._seen

    def _add_event(self, record: Record) -> None:
        nodes = self._nodes
        match record:
            case records.Backward():
                self._add_backward(record)
            case records.BackwardEnded(raised=True):
                self._failed_backwards += self._last_backward
                self._open_backward = None
            case records.BackwardEnded() | records.Projected():
                self._seen.last_backward, self._open_backward = self._time, None
            case records.Output(node, is_loss):
                self._graph.events.append(Output(self._time, nodes[node].span, Moment(), nodes[node], is_loss))
            case records.Step(stack, optimizer, _, lacking, has_state):
                step = self._emit(Step, stack, "step", self._optimizers[optimizer])
                self._graph.measured.lacking[step] = frozenset(nodes[leaf] for leaf in lacking)
                self._graph.measured.stateful.update([step.optimizer] if has_state else [])
            case records.ZeroGrad(stack, leaves, optimizer):
                cleared = None if leaves is None else frozenset(nodes[leaf] for leaf in leaves)
                self._emit(ZeroGrad, stack, "zero_grad", cleared, self._optimizers.get(optimizer or 0))
            case records.RetainGrad(stack, node):
                self._emit(RetainGrad, stack, "retain_grad", nodes[node])
            case records.Unfreeze(stack, node):
                self._add_unfreeze(stack, nodes[node])
            case records.GradRead(stack, node):
                read = self._emit(GradRead, stack, "grad", nodes[node])
                read.is_tested = any(isinstance(parent, ast.Compare) for parent in self._code.ancestry(read.span)[1:2])

    def _add_node(self, record: records.Node) -> None:
        operation, facts, self._last_stack = short_name(record), record.facts, record.stack
        span, moment = self._place(record.stack, facts.within if facts.library and facts.within else operation)
        operands = [Operand(self._nodes[node], slot, continuous) for node, slot, continuous in record.inputs]
        if facts.assigned:  # It was made out of sight, and first seen under its name.
            span = self._assigned_value(Span(facts.assigned.path, *facts.assigned.position))
        elif facts.passed is not None and len(sites := self._stacks[facts.passed]) > 1:  # Or as an argument.
            span = self._span(sites[-2])
        if facts.foreign:
            known = {operand.node for operand in operands}
            statement = self._statement(span) if operation == "__setitem__" else None
            region = Span.of(span.path, statement) if statement else span
            exports = self._bridges.into(region, anywhere=bool(statement) or record.role is Role.UNSEEN)
            operands += [Operand(node, "", True) for node in exports if node not in known]
        edges, cut = connect(record, operands)
        origin = Origin.LEAF if facts.leaf else Origin.COMPUTED
        has_graph = Fact.MUST if facts.leaf or facts.graph else Fact.NO
        node = Node(self._time, span, moment, operation.strip("_"), origin, edges, has_graph, cut)
        describe_operator(node, record)
        node.is_tensor = record.role is not Role.TO_PYTHON
        self._nodes[record.id] = node
        self._graph.nodes.append(node)
        if record.shape is not None:
            self._graph.measured.shapes[node] = record.shape
        if record.role is Role.FROZEN and facts.library:
            self._graph.measured.by_library.add(node)
        if record.role is Role.FUNCTION:
            self._seen.functions.add(node)
        if cut:
            self._explain(node, record)

    def _assigned_value(self, target: Span) -> Span:
        statement = self._statement(target)
        value = statement.value if isinstance(statement, (ast.Assign, ast.AnnAssign, ast.AugAssign)) else None
        return Span.of(target.path, value) if value else target

    def _explain(self, node: Node, record: records.Node) -> None:
        facts = record.facts
        if node.cut is Cut.NO_GRAD and facts.no_grad is not None:
            node.cause = self._span(facts.no_grad, GRAD_SWITCH)
        elif node.cut is Cut.CHECKPOINT and facts.library:
            node.cause = self._checkpoint_switch
        elif node.cut is Cut.FROZEN:
            node.leaf = node.edges[0].source
        elif node.cut is Cut.TO_PYTHON:
            self._explain_export(node, is_implicit=record.operation.endswith("__") and not facts.within)
        if facts.library:
            self._seen.inside_library[node] = facts.library

    @cached_property
    def _checkpoint_switch(self) -> Span | None:
        """The user's call that has a library checkpoint its layers, which is where that can be changed."""
        paths = dict.fromkeys(site.path for site in self._sites.values())
        calls = (
            Span.of(path, each)
            for path in paths
            for each in ast.walk(self._code.tree(path))
            if isinstance(each, ast.Call)
        )
        switches = [span for span in calls if _CHECKPOINTING.search(self._code.text(span))]
        return next(
            (span for span in switches if not any(span.contains(other) for other in switches if other != span)), None
        )

    def _explain_export(self, node: Node, is_implicit: bool) -> None:
        """All that shows of `math.exp(a)` or `torch.Tensor([a])` is `float(a)`."""
        if is_implicit and isinstance(call := self._expression(node.span), ast.Call):
            node.operation = ast.unparse(call.func)
        if node.operation.endswith("Tensor"):
            node.cut = Cut.REWRAP
        else:
            self._bridges.leave(node)

    def _add_name(self, record: records.Named) -> None:
        node, (name, path, position) = self._nodes[record.node], record.assignment
        if node.edges or node.requires_grad:  # One constant node stands for many tensors.
            node.name = node.name or name
        span = Span(path, *position)
        if not (node.edges or node.requires_grad or record.description.shape):
            self._graph.measured.constants.append(Constant(name, span, canonical_operator(node.operation)))
        variable = self._seen.variables.setdefault(span, Variable(name, span, record.description))
        variable.description = record.description
        variable.nodes.append(node)

    def _add_optimizer(self, record: records.Optimizer) -> None:
        if record.id not in self._optimizers:
            self._optimizers[record.id] = Optimizer(self._place(record.stack, record.kind)[0], self._time)
        optimizer = self._optimizers[record.id]
        optimizer.name, optimizer.algorithm = record.name, record.kind
        self._graph.measured.stock.update([optimizer] if record.is_stock else [])
        optimizer.groups = [[self._nodes[leaf] for leaf in group] for group in record.groups]

    def _add_backward(self, record: records.Backward) -> None:
        inputs = tuple(self._nodes[node] for node in record.inputs)
        operation = "backward" if record.accumulates else "grad"
        self._last_backward = []
        for position, root in enumerate(record.roots, 1):
            # One call with several roots frees their shared graph only once.
            keeps = Fact.MUST if record.retains or position < len(record.roots) else Fact.NO
            event = self._emit(Backward, record.stack, operation, self._nodes[root], keeps, record.accumulates, inputs)
            self._last_backward.append(event)
            self._open_backward = event

    def _add_unfreeze(self, stack: int, leaf: Node) -> None:
        last = self._graph.events[-1] if self._graph.events else None
        if isinstance(last, Unfreeze) and last.span == self._place(stack, "requires_grad")[0]:
            last.leaves += (leaf,)  # A loop over parameters is one act.
        else:
            self._emit(Unfreeze, stack, "requires_grad", (leaf,))

    def _emit(self, kind: type[E], stack: int, operation: str, *details: Any) -> E:
        self._last_stack = stack
        event = kind(self._time, *self._place(stack, operation), *details)
        self._graph.events.append(event)
        return event

    def _place(self, stack: int, operation: str) -> Place:
        if (key := (stack, operation)) not in self._places:
            *callers, site = self._stacks[stack]
            self._places[key] = Place(self._span(site, operation), Moment(calls=tuple(map(self._span, callers))))
        return self._places[key]

    def _span(self, site: int, operation: str = "") -> Span:
        return self._spans.find(self._sites[site].path, self._sites[site].position, operation)
