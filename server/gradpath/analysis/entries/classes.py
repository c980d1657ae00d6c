"""Running a class: its constructor once, then each method from the state that leaves."""

from __future__ import annotations

import ast
from collections.abc import Callable

from gradpath.analysis.entries.functions import enter_function, run_function
from gradpath.analysis.entries.needs import inherits_its_wiring
from gradpath.analysis.entries.outputs import (
    gives_loss,
    is_sink,
    note_other_uses,
    note_outputs,
    note_weightless,
    train_automatically,
)
from gradpath.analysis.entries.session import Session
from gradpath.analysis.python.calls.definitions import function_of
from gradpath.analysis.python.classes.ancestry import Ancestry, ancestry_of
from gradpath.analysis.python.classes.members import member
from gradpath.analysis.python.names.bindings import bindings_of
from gradpath.analysis.python.names.unknowns import unknown_input
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.stack import STUB_MARK
from gradpath.analysis.state.values import (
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
    is_constant,
    may_be_tensor,
)
from gradpath.analysis.torch.autograd.custom_functions import record_backward
from gradpath.analysis.torch.modules.construction import allocate
from gradpath.analysis.torch.modules.holdings import record_attributes
from gradpath.index.summaries import trains
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.moment import Round
from gradpath_rules.flow.nodes import Cut
from gradpath_rules.span import Span

_SELF_EVIDENT = (None, Cut.DETACH, Cut.NO_GRAD, Cut.FROZEN)
"""Cuts that never count as starving a layer of a lone `forward`."""
_LONGEST_AT_A_GLANCE = 60
"""In lines of a constructor that was not edited."""

Wanted = Callable[[ast.AST], bool]


def run_class(session: Session, cls: Class, is_wanted: Wanted) -> None:
    m, name = session.machine, cls.node.name
    definitions = [each for each in cls.node.body if isinstance(each, (ast.FunctionDef, ast.AsyncFunctionDef))]
    for inner in cls.node.body:
        if isinstance(inner, ast.ClassDef):
            run_class(session, Class(inner, cls.scope), is_wanted)
    if not any(map(is_wanted, definitions)):
        return
    session.inherits_wiring |= inherits_its_wiring(ancestry_of(m, cls))
    with session.aside():
        with session.run(name) as built:
            built.is_constructor = True
            instance = _construct(session, cls, ancestry_of(m, cls), is_wanted)
            for node in definitions:
                if node.name == "backward" and is_wanted(node):
                    record_backward(m, cls, node)
        _loosen(m, instance)
        tensors: set[str] = set()
        # Callers come before what they call, and `forward` shows which attributes hold tensors.
        for node in sorted(definitions, key=lambda each: (not is_sink(each.name), each.name.startswith("_"))):
            if is_wanted(node) and (node not in m.worklist.reached or is_sink(node.name)):
                _run_method(session, function_of(m, node, cls.scope, cls), instance, built, tensors)
        for function in _inherited_entries(m, cls) if m.world else ():
            if function.node not in m.worklist.reached:
                _run_method(session, function, instance, built, tensors)
        constructor = member(m, cls, "__init__")
        if type(instance) is Module and type(constructor) is Function and (m.world or is_wanted(constructor.node)):
            m.builder.graph = built
            record_attributes(m, instance)


def _inherited_entries(m: Machine, cls: Class) -> list[Function]:
    """The `forward` and the training methods that it gets from the project's own bases, the outermost first."""
    bases = (each for each in ancestry_of(m, cls).classes[1:] if not each.scope.source.path.startswith(STUB_MARK))
    found = (member(m, cls, name) for name in dict.fromkeys(name for base in bases for name in bindings_of(base.node)))
    inherited = [each for each in found if type(each) is Function and each.owner and each.owner.node is not cls.node]
    entries = [each for each in inherited if each.name == "forward" or (each.name != "__init__" and trains(each.text))]
    callers = [each for each in inherited if any(f"self.{entry.name}(" in each.text for entry in entries)]
    return [each for each in dict.fromkeys([*callers, *entries]) if each.name != "__init__"]


def _construct(session: Session, cls: Class, ancestry: Ancestry, is_wanted: Wanted) -> Instance:
    m = session.machine
    instance, constructor = allocate(m, cls, ancestry, cls.node), member(m, cls, "__init__")
    if type(instance) is Module:
        instance.layer.name = "self"
    if type(constructor) is Function and _is_run(m, constructor, is_wanted):
        enter_function(session, constructor, instance)
    else:
        instance.fields[Key.OPEN] = m.values.untracked()
    if type(instance) is Module:
        instance.built_at = m.builder.tick()
    return instance


def _is_run(m: Machine, constructor: Function, is_wanted: Wanted) -> bool:
    if m.budget.is_glance and not is_wanted(constructor.node) and constructor.text.count("\n") > _LONGEST_AT_A_GLANCE:
        return False
    return m.world is not None or constructor.scope.source is m.files.source


def _loosen(m: Machine, instance: Instance) -> None:
    """Any method may have run since the constructor, and changed a setting or filled a container."""
    somewhere = _out_of_sight(m)
    for name, value in list(instance.fields.items()):
        if type(name) is not str:
            continue
        if type(value) is Const:
            is_unset = value.value is None
            m.heap.write(instance, name, unknown_input(m, name, somewhere) if is_unset else m.values.untracked())
        elif type(value) is Seq and value.type != "tuple":
            m.heap.write(value, Key.ITEMS, Items(value.items.values, False))
        elif type(value) is Mapping:
            m.heap.write(value, Key.OPEN, m.values.unknown(somewhere, name))


def _out_of_sight(m: Machine) -> Span:
    """A place for a value that some unseen call has set."""
    return m.span(m.files.source.tree.body[0])


def _run_method(session: Session, function: Function, instance: Instance, built: FlowGraph, tensors: set[str]) -> None:
    m, cls = session.machine, instance.cls
    assert cls is not None
    ancestry = ancestry_of(m, cls)
    receiver = {"staticmethod": None, "classmethod": cls}.get(function.binding, instance)
    with m.budget.shallow_unless(m.world is not None or function.node in session.training):
        with session.aside(), session.run(f"{cls.node.name}.{function.name}", built):
            if ancestry.is_function:
                function.grad_mode = GradMode(None)
                enter_function(session, function, receiver)
            elif function.name == "training_step" and ancestry.is_automatic:
                _train(session, function, instance)
            else:
                _mark_tensors(m, instance, tensors)
                before, calls = m.worklist.reached, m.builder.backward_calls
                m.worklist.reached = set()
                run_function(session, function, receiver)
                is_cut = m.world or any(node.cut not in _SELF_EVIDENT for node in m.builder.graph.nodes)
                is_one_loss = m.world and gives_loss(function) and m.builder.backward_calls == calls
                if is_one_loss or (function.name == "forward" and is_cut):
                    note_other_uses(m, instance, ancestry, function)
                    if not m.world:
                        note_weightless(m, instance)
                m.worklist.reached |= before
            tensors.update(
                name for name, value in instance.fields.items() if type(name) is str and may_be_tensor(value)
            )
            closures = list(session.unreached_closures())
        for closure in closures:
            run_closure(session, closure)


def run_closure(session: Session, closure: Function | Class) -> None:
    """Runs a closure that was never called. What it captured has been undone, and so is unknown."""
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
            m.heap.edit(instance.memo)[name] = unknown_input(m, name, _out_of_sight(m), Kind.LIKELY_TENSOR)
        elif type(value) is Symbol and value.kind is Kind.UNKNOWN:
            m.heap.edit(value).kind = Kind.LIKELY_TENSOR


def _train(session: Session, step: Function, module: Instance) -> None:
    m, mark = session.machine, len(session.machine.heap.trail)
    began = m.builder.tick()
    for number in range(2):
        m.stack.rounds, backward_calls = (Round(m.span(step.node), began, number),), m.builder.backward_calls
        result = enter_function(session, step, module)
        if m.builder.backward_calls == backward_calls:
            mode = module.fields.get("automatic_optimization") or member(m, module.cls, "automatic_optimization")
            is_manual = mode is not None and not is_constant(mode, True)
            if result and (is_manual or not train_automatically(m, module, step, result)):
                note_outputs(m, step, result, mark)
            break
    m.stack.rounds = ()
