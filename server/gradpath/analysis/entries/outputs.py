"""What stands in for the loss where the call to backward is out of sight."""

from __future__ import annotations

import ast
import re
from functools import lru_cache

from gradpath.analysis.python import containers
from gradpath.analysis.python.classes.ancestry import Ancestry
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.parameters import leaves_in
from gradpath.analysis.state.values import Call, Const, Function, Instance, Mapping, Module, Symbol, Value, alternatives
from gradpath.analysis.torch.autograd import backward
from gradpath.analysis.torch.modules.attributes import configured_optimizers
from gradpath.analysis.torch.modules.holdings import is_weightless
from gradpath.semantics.frameworks import is_loss_method
from gradpath.source.lexical import bare_code
from gradpath.source.skimming import lines_of
from gradpath_rules import guesses
from gradpath_rules.flow.events import Escape, Output
from gradpath_rules.queries.walks import ancestors, is_open

_OWN_ATTRIBUTE = re.compile(r"self\.(\w+)")


def gives_loss(function: Function) -> bool:
    if guesses.EVALUATION_FUNCTION.search(function.name):
        return False
    if function.name in ("forward", "__call__") and function.owner:
        return guesses.LOSS_CLASS.search(function.owner.node.name) is not None
    return is_loss_method(function.name) or guesses.LOSS.search(function.name) is not None


def is_sink(name: str) -> bool:
    return name == "forward" or is_loss_method(name) or guesses.LOSS.search(name) is not None


def note_outputs(m: Machine, function: Function, result: Value, mark: int) -> None:
    """`mark` is the length of the heap's trail before the call."""
    span, is_loss = m.span(function.node), gives_loss(function)
    if not (is_loss or function.name == "forward"):
        return
    for node in dict.fromkeys(m.values.nodes_in(result)):
        m.builder.emit(Output, span, node, is_loss)
    # Whoever holds the object can read what was stored on it.
    stored = [value for (store, _), (value, _) in m.heap.changes(mark).items() if store.born < m.builder.graph.began]
    if nodes := tuple(
        node for value in stored if not isinstance(value, Module) for node in m.values.nodes_in(value) if node.edges
    ):
        m.builder.emit(Escape, span, nodes)


def train_automatically(m: Machine, module: Instance, function: Function, result: Value) -> bool:
    """Do with the result of `training_step` what its framework will. False if the optimizer is not known."""
    site = function.node
    optims = configured_optimizers(m, module, site) if type(module) is Module else []
    options = [each for each in alternatives(result) if type(each) is not Const]
    if len(optims) != 1 or not options:
        return False
    losses = [containers.get_item(m, each, Const("loss"), site) if type(each) is Mapping else each for each in options]
    call = Call(site, [], {}, is_discarded=True)
    m.call_method(optims[0], "zero_grad", call)
    backward.backpropagate(m, m.branches.any_of(losses), call)
    if m.builder.last_backward:
        m.builder.last_backward[0].is_implied = True
    m.call_method(optims[0], "step", call)
    return True


def note_other_uses(m: Machine, instance: Instance, ancestry: Ancestry, entry: Function) -> None:
    """A layer that a method besides the entry uses may be trained through that method."""
    for cls in ancestry.classes:
        for node in cls.node.body:
            if (
                isinstance(node, ast.FunctionDef)
                and node not in m.worklist.reached
                and node.name != entry.name
                and not guesses.SETS_UP.search(node.name)
            ):
                names = _attributes_in(lines_of(node, cls.scope.source))
                used = (value for name, value in instance.fields.items() if name in names)
                held = [each for value in used for each in alternatives(value) if isinstance(each, (Module, Symbol))]
                if leaves := [leaf for each in held for leaf in leaves_in(m, each)]:
                    m.builder.emit(Escape, m.span(node), tuple(leaves))


def note_weightless(m: Machine, instance: Instance) -> None:
    """A submodule that was not followed stands for weights, which a fixed transform does not have."""
    results = [event.root for event in m.builder.graph.events if type(event) is Output]
    cut_off = ancestors(results) - ancestors(results, is_open)  # Building one is slow, and only these could be blamed.
    for value in list(instance.fields.values()):
        if type(value) is Symbol and value.weights and value.weights.node in cut_off and is_weightless(m, value):
            m.builder.emit(Escape, value.node.span, (value.weights.node,))


@lru_cache(maxsize=512)
def _attributes_in(text: str) -> frozenset[str]:
    return frozenset(_OWN_ATTRIBUTE.findall(bare_code(text)))
