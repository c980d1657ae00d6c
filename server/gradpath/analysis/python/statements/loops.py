"""Loops. One of unknown length runs twice, which shows what crosses its back edge."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import partial

from gradpath.analysis.python import containers
from gradpath.analysis.python.calls.cleanups import clean_up
from gradpath.analysis.python.expressions.operators import test
from gradpath.analysis.python.names.bindings import flattened, leaves_early
from gradpath.analysis.python.statements.assignment import assign
from gradpath.analysis.python.statements.back_edges import may_differ, note_carried, widen
from gradpath.analysis.python.statements.blocks import block, dry_run_block
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.stack import Loop
from gradpath.analysis.state.values import (
    Call,
    Instance,
    Items,
    Kind,
    Seq,
    Symbol,
    Value,
)
from gradpath_rules.flow.moment import Round
from gradpath_rules.flow.nodes import Node

_MOST_TRAINING_ROUNDS = 4
_MANY_BACKWARD_CALLS = 32
"""Past this many in one loop, its rounds are whole trainings, as in a search of settings, and more show nothing new."""
_DEEPEST_REPEATED = 6
_DEEPEST_ITEM = 3


def execute_for(m: Machine, node: ast.For | ast.AsyncFor) -> bool:
    driver = _Driver(m, node)
    outer, m.stack.consumer = (
        m.stack.consumer,
        (node.iter, driver) if m.budget.is_deep and not leaves_early(node.body) else None,
    )
    iterable = m.evaluate(node.iter)
    if not driver.has_run and type(iterable) is Instance:
        iterable = m.call_method(iterable, "__iter__", Call(node.iter, [], {}))
    m.stack.consumer = outer
    if driver.has_run:
        return m.execute(node.orelse)
    items = containers.elements(m, iterable, node.iter)
    values, is_single = items.values, not items.exact and len(items.values) < 2
    if not items.exact and any(type(each) is ast.Break for each in flattened(node.body)):
        items = Items(items.values, False, items.alike)  # The loop may take only some of them.
        m.values.picks.note(Items(items.values, False))
    if is_single:
        values = (values or (m.values.unknown(m.span(node.iter), "item"),)) * 2

    calls_before, taken = m.builder.backward_calls, set[Node]()

    def start(value: Value) -> bool:
        if not items.exact and not items.alike:
            has_trained = m.builder.backward_calls > calls_before
            value = _unlike_earlier(m, value, taken if has_trained else set(), node.iter)
            taken.update(_computed_in(value))
        assign(m, node.target, value, node.target)
        return True

    with m.values.picks.walking(items):
        return _run(m, node, [partial(start, value) for value in values], items.exact, items.alike or is_single)


def _computed_in(value: Value, depth: int = _DEEPEST_ITEM) -> list[Node]:
    if type(value) is Seq and depth:
        return [node for each in value.items.values for node in _computed_in(each, depth - 1)]
    return [value.node] if type(value) is Symbol and value.is_tensor and value.node.edges else []


def _unlike_earlier(m: Machine, value: Value, taken: set[Node], site: ast.expr) -> Value:
    """One sample may stand for many items. The graph that an earlier round has freed is not really this one's."""
    if not taken or taken.isdisjoint(_computed_in(value)):
        return value
    if type(value) is Seq and value.type == "tuple":
        parts = (_unlike_earlier(m, each, taken, site) for each in value.items.values)
        return m.values.sequence(value.type, parts, value.items.exact)
    return m.values.unknown(m.span(site), "item", (), value.kind if type(value) is Symbol else Kind.UNKNOWN)


class _Driver:
    """Runs a loop's body at each `yield` of its generator, so that their steps and grad modes interleave."""

    def __init__(self, m: Machine, node: ast.For | ast.AsyncFor) -> None:
        self._m, self._node, self._frame, self._calls = m, node, m.stack.frame, m.stack.calls
        self.has_run = False

    def __call__(self, value: Value) -> None:
        m, self.has_run = self._m, True
        calls, m.stack.calls = m.stack.calls, self._calls
        m.stack.enter(self._frame)
        assign(m, self._node.target, value, self._node.target)
        m.execute(self._node.body)
        m.stack.leave()
        m.stack.calls = calls


def execute_while(m: Machine, node: ast.While) -> bool:
    return _run(m, node, [lambda: test(m, node.test) is not False] * 2, False, True)


def _run(
    m: Machine,
    node: ast.For | ast.AsyncFor | ast.While,
    starts: Sequence[Callable[[], bool]],
    is_exact: bool,
    are_alike: bool,
) -> bool:
    frame, outer_guard, outer_rounds, began = m.stack.frame, m.conditions.guard, m.stack.rounds, m.builder.tick()
    loop, span, goes_on = Loop(len(m.heap.trail)), m.span(node), True
    calls_before = m.builder.backward_calls
    frame.loops.append(loop)
    m.stack.unbounded_loops += not is_exact
    m.branches.open_forks += 1
    for number, start in enumerate(starts):
        has_trained = m.builder.backward_calls > calls_before and m.budget.has_reserve()
        if number and m.is_exhausted() and not has_trained:
            if not are_alike:
                m.builder.give_up_completeness()
            break
        if number and are_alike and m.stack.unbounded_loops > _DEEPEST_REPEATED:
            break
        m.stack.rounds, backward_calls = (*outer_rounds, Round(span, began, number)), m.builder.backward_calls
        round_began, first_node, first_event = m.builder.time, len(m.builder.graph.nodes), len(m.builder.graph.events)
        if not start() or not (goes_on := _round(m, node, loop)):
            break
        trains = m.builder.backward_calls > backward_calls
        if trains:
            note_carried(m, loop.round_mark, round_began)
        if not is_exact:
            widen(m, loop.round_mark, began, are_alike and number > 0)
        if are_alike and not trains and m.budget.is_deep and m.grad_mode.current().enabled is False:
            break  # Evaluation takes most of a program's steps, and a second round of it shows nothing.
        if are_alike and not trains and not may_differ(m, loop.round_mark, began, first_node, first_event):
            break
        has_enough = number >= _MOST_TRAINING_ROUNDS - 1 or (
            m.builder.backward_calls - calls_before >= _MANY_BACKWARD_CALLS
            and _are_settings(getattr(node, "iter", None))
        )
        if trains and has_enough and number + 1 < len(starts):
            widen(m, loop.mark, began)
            break
    dry_run_block(m, node.body)
    m.stack.rounds = outer_rounds
    m.stack.unbounded_loops -= not is_exact
    frame.loops.pop()
    goes_on = goes_on and block(m, node.orelse) is not None
    m.branches.open_forks -= 1
    if loop.breaks:
        arms = [*loop.breaks, m.branches.arm(loop.mark)] if goes_on else loop.breaks
        m.heap.undo(loop.mark)
        m.conditions.guard = outer_guard
        m.branches.join(arms)
    m.conditions.guard = outer_guard
    return goes_on or bool(loop.breaks) or not is_exact


def _are_settings(iterable: ast.expr | None) -> bool:
    """Returns whether the loop only counts, or walks a list of numbers, so that no round has a model of its own."""
    match iterable:
        case ast.Call(func=ast.Name(id="range")):
            return True
        case ast.Call(args=[wrapped]):  # A progress bar, or `enumerate`.
            return _are_settings(wrapped)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return all(isinstance(each, ast.Constant) and not isinstance(each.value, str) for each in items)
    return False


def _round(m: Machine, node: ast.For | ast.AsyncFor | ast.While, loop: Loop) -> bool:
    loop.round_mark, loop.continues, guard = len(m.heap.trail), [], m.conditions.guard
    goes_on = block(m, node.body) is not None
    if loop.continues:
        arms = [*loop.continues, m.branches.arm(loop.round_mark)] if goes_on else loop.continues
        m.heap.undo(loop.round_mark)
        m.conditions.guard = guard
        m.branches.join(arms)
    return goes_on or bool(loop.continues)


def execute_break(m: Machine) -> bool:
    if (loops := m.stack.frame.loops) and clean_up(m, len(loops)):
        loops[-1].breaks.append(m.branches.arm(loops[-1].mark))
    return False


def execute_continue(m: Machine) -> bool:
    if (loops := m.stack.frame.loops) and clean_up(m, len(loops)):
        loops[-1].continues.append(m.branches.arm(loops[-1].round_mark))
    return False
