"""Running a class: its constructor once, then each method from the state that leaves."""

from __future__ import annotations

import ast
from collections.abc import Callable

from gradpath.analysis.core.machine import Machine
from gradpath.analysis.core.values import (
    Class,
    Const,
    Function,
    GradMode,
    Instance,
    Items,
    Key,
    Kind,
    Mapping,
    Module,
    Seq,
    Symbol,
    may_be_tensor,
)
from gradpath.analysis.entries.functions import enter_function, run_function
from gradpath.analysis.entries.outputs import is_sink, note_other_uses, note_outputs, train_automatically
from gradpath.analysis.entries.session import Session
from gradpath.analysis.language.ancestry import Ancestry, ancestry_of
from gradpath.analysis.language.classes import member
from gradpath.analysis.language.definitions import function_of
from gradpath.analysis.language.guesses import outsider
from gradpath.analysis.library.backward_methods import check_backward
from gradpath.analysis.library.construction import blank
from gradpath.analysis.library.unregistered import judge_registration
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.moment import Round
from gradpath_rules.flow.nodes import Cut
from gradpath_rules.span import Span

_SELF_EVIDENT = (None, Cut.DETACH, Cut.NO_GRAD, Cut.FROZEN)
"""Cuts that never count as starving a layer of a lone `forward`."""

Wanted = Callable[[ast.AST], bool]


def run_class(session: Session, cls: Class, is_wanted: Wanted) -> None:
    m, name = session.machine, cls.node.name
    definitions = [each for each in cls.node.body if isinstance(each, (ast.FunctionDef, ast.AsyncFunctionDef))]
    for inner in cls.node.body:
        if isinstance(inner, ast.ClassDef):
            run_class(session, Class(inner, cls.scope), is_wanted)
    if not any(map(is_wanted, definitions)):
        return
    with session.aside():
        with session.run(name) as built:
            built.is_constructor = True
            instance = _construct(session, cls, ancestry_of(m, cls))
            for node in definitions:
                if node.name == "backward" and is_wanted(node):
                    check_backward(m, cls, node)
        _loosen(m, instance)
        tensors: set[str] = set()
        # Callers come before what they call, and `forward` shows which attributes hold tensors.
        for node in sorted(definitions, key=lambda each: (not is_sink(each.name), each.name.startswith("_"))):
            if is_wanted(node) and (node not in m.reached or is_sink(node.name)):
                _run_method(session, function_of(m, node, cls.scope, cls), instance, built, tensors)
        constructor = member(m, cls, "__init__")
        if type(instance) is Module and type(constructor) is Function and is_wanted(constructor.node):
            m.graph = built
            judge_registration(m, instance)


def _construct(session: Session, cls: Class, ancestry: Ancestry) -> Instance:
    m = session.machine
    instance, constructor = blank(m, cls, ancestry, cls.node), member(m, cls, "__init__")
    if type(instance) is Module:
        instance.layer.name = "self"
    if type(constructor) is Function and constructor.scope.source is m.source:
        enter_function(session, constructor, instance)
    else:
        instance.fields[Key.OPEN] = m.datum()
    if type(instance) is Module:
        instance.built_at = m.tick()
    return instance


def _loosen(m: Machine, instance: Instance) -> None:
    """Any method may have run since the constructor, and changed a setting or filled a container."""
    somewhere = _out_of_sight(m)
    for name, value in list(instance.fields.items()):
        if type(name) is not str:
            continue
        if type(value) is Const:
            is_unset = value.value is None
            m.heap.write(instance, name, outsider(m, name, somewhere) if is_unset else m.datum())
        elif type(value) is Seq and value.type != "tuple":
            m.heap.write(value, Key.ITEMS, Items(value.items.values, False))
        elif type(value) is Mapping:
            m.heap.write(value, Key.OPEN, m.unknown(somewhere, name))


def _out_of_sight(m: Machine) -> Span:
    """A place for a value that some unseen call has set."""
    return m.span(m.source.tree.body[0])


def _run_method(session: Session, function: Function, instance: Instance, built: FlowGraph, tensors: set[str]) -> None:
    m, cls = session.machine, instance.cls
    assert cls is not None
    ancestry = ancestry_of(m, cls)
    receiver = {"staticmethod": None, "classmethod": cls}.get(function.binding, instance)
    was_deep, m.is_deep = m.is_deep, m.is_deep and function.node in session.training
    with session.aside(), session.run(f"{cls.node.name}.{function.name}", built):
        if ancestry.is_function:
            function.grad_mode = GradMode(None)
            enter_function(session, function, receiver)
        elif function.name == "training_step" and ancestry.is_automatic:
            _train(session, function, instance)
        else:
            _mark_tensors(m, instance, tensors)
            before = m.reached
            m.reached = set()
            run_function(session, function, receiver)
            if function.name == "forward" and any(node.cut not in _SELF_EVIDENT for node in m.graph.nodes):
                note_other_uses(m, instance, ancestry)
            m.reached |= before
        tensors.update(name for name, value in instance.fields.items() if type(name) is str and may_be_tensor(value))
        closures = list(session.unreached_closures())
    for closure in closures:
        run_closure(session, closure)
    m.is_deep = was_deep


def run_closure(session: Session, closure: Function | Class) -> None:
    """What it captured has been undone, and so is unknown."""
    if isinstance(closure, Class):
        run_class(session, closure, lambda _: True)
        return
    with session.aside(), session.run(closure.name):
        run_function(session, closure)
    for inner in list(session.unreached_closures()):
        run_closure(session, inner)


def _mark_tensors(m: Machine, instance: Instance, names: set[str]) -> None:
    for name in names:
        value = instance.fields.get(name) or instance.memo.get(name)
        if value is None:
            instance.memo[name] = outsider(m, name, _out_of_sight(m), Kind.LIKELY_TENSOR)
        elif type(value) is Symbol and value.kind is Kind.UNKNOWN:
            value.kind = Kind.LIKELY_TENSOR


def _train(session: Session, step: Function, module: Instance) -> None:
    m, mark = session.machine, len(session.machine.heap.trail)
    began = m.tick()
    for number in range(2):
        m.rounds, backward_calls = (Round(m.span(step.node), began, number),), m.backward_calls
        result = enter_function(session, step, module)
        if m.backward_calls == backward_calls:
            is_manual = "automatic_optimization" in module.fields or member(m, module.cls, "automatic_optimization")
            if result and (is_manual or not train_automatically(m, module, step, result)):
                note_outputs(m, step, result, mark)
            break
    m.rounds = ()
