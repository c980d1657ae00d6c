"""Which calls are worth following, and what becomes of the others."""

from __future__ import annotations

import re

from gradpath.analysis.python.calls.escapes import escape, unknown_call
from gradpath.analysis.python.names.unknowns import annotated_kind
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.values import (
    NONE,
    Call,
    Function,
    Instance,
    Key,
    Kind,
    Optim,
    Scope,
    Symbol,
    Value,
    alternatives,
)
from gradpath.source.skimming import Readable
from gradpath_rules import guesses
from gradpath_rules.flow.nodes import Edge, Flow, Origin

_NAME = re.compile(r"(?<![\w.])\w+")
_DEEPEST = 40
_DEEPEST_FOREIGN = 5
_MOST_IDLE_RUNS = 4
_MOST_REENTRIES = 2


def is_followed(m: Machine, function: Function, call: Call) -> bool:
    if function.is_opaque or is_out_of_reach(m, function.scope.source):
        return False
    if (
        not m.budget.is_deep
        and function.scope.source is not m.files.source
        and not _is_worth_reading(m, function, call)
    ):
        return False
    if not m.budget.is_deep and m.budget.runs[function.node] >= _MOST_IDLE_RUNS and not _is_given_graph(m, call):
        return False
    running = [frame.function.node for frame in m.stack.frames if frame.function]
    if running.count(function.node) > _MOST_REENTRIES or len(m.stack.frames) >= _DEEPEST:
        return False
    return not m.is_exhausted() or (m.budget.has_reserve() and _may_train(function))


def _may_train(function: Function) -> bool:
    return function.name != "forward" and guesses.TRAINING_ACTION.search(function.text) is not None


def prepares_data(m: Machine, name: str, call: Call) -> bool:
    """Returns whether a whole program can do without this call, whose result is then data."""
    if not (m.world and guesses.PREPARES_DATA.search(name)) or "model" in name.lower():
        return False
    given = (option for value in call.values for option in alternatives(value))
    return not any(isinstance(each, (Instance, Optim, Function)) or m.values.nodes_in(each) for each in given)


def is_out_of_reach(m: Machine, source: Readable) -> bool:
    """Past its budget, another file counts as unknown code."""
    return source is not m.files.source and m.budget.is_spent_on_other_files()


def _is_worth_reading(m: Machine, function: Function, call: Call) -> bool:
    if len(m.stack.frames) >= _DEEPEST_FOREIGN:
        return False
    return function.name == "__init__" or _is_given_graph(m, call)


def _is_given_graph(m: Machine, call: Call) -> bool:
    return any(
        type(value) is Symbol and value.is_tensor and m.values.node_of(value).requires_grad for value in call.values
    )


def skipped_call(m: Machine, function: Function, call: Call) -> Value:
    if m.world and m.budget.ran_out:
        return _beyond_budget(m, function, call)
    if function.owner and call.args and isinstance(call.args[0], Instance):
        if m.budget.is_deep and (function.name == "__init__" or call.is_discarded):
            escape(m, call.args[:1], call.site)
        return inherited_call(m, call.args[0], function.name, call.with_args(*call.args[1:]))
    result = unknown_call(m, None, call)
    note_if_factory(m, function, call, result)
    return result


def note_if_factory(m: Machine, function: Function, call: Call, result: Value) -> None:
    """A function that is declared to return a Module builds one to order, unless all its arguments are fixed."""
    returns = getattr(function.node, "returns", None)
    if returns and annotated_kind(returns) is Kind.MODULE and any(type(each) is Symbol for each in call.values):
        for option in alternatives(result):
            if type(option) is Symbol and option.node.origin is Origin.UNKNOWN and option not in call.values:
                m.heap.edit(option).is_built_to_order = True


def _beyond_budget(m: Machine, function: Function, call: Call) -> Value:
    """The result may depend on all that the function can reach, which escapes if its text may train or load."""
    text, reached = function.text, list(call.values)
    scope: Scope | None = function.scope
    names = set(_NAME.findall(text))
    while scope:
        reached += [value for name, value in scope.fields.items() if name in names]
        scope = scope.parent
    if function.name == "__init__" or _may_train(function) or guesses.GIVES_WEIGHTS.search(text):
        escape(m, reached, call.site)
    if function.name == "__init__" and call.args and isinstance(call.args[0], Instance):
        m.heap.write(call.args[0], Key.OPEN, NONE)
    edges = [Edge(node, Flow.OPAQUE) for value in reached for node in m.values.nodes_in(value)]
    kind = Kind.LIKELY_TENSOR if function.name == "forward" else Kind.UNKNOWN
    return Symbol(m.builder.computed(m.span(call.site), function.name, edges, Origin.UNKNOWN), kind)


def inherited_call(m: Machine, receiver: Instance, name: str, call: Call) -> Symbol:
    """A method that is not followed. It can reach all that `self` holds, but seldom does unless its name says so."""
    if guesses.TRAINING_ACTION.search(name):
        escape(m, [], call.site, everything=True)
    if call.is_discarded and Key.OPEN not in receiver.fields:
        m.heap.write(receiver, Key.OPEN, NONE)
    return unknown_call(m, receiver if name == "forward" else None, call)
