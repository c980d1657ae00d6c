"""Calling a function or class that is known only by its dotted name."""

from __future__ import annotations

import sys

from gradpath.analysis.python.calls.escapes import unknown_call
from gradpath.analysis.python.containers import elements
from gradpath.analysis.python.expressions.truth import truth_of
from gradpath.analysis.python.names.stubs import stub_for
from gradpath.analysis.python.wiring.lookups import some_member_of
from gradpath.analysis.state.conditions import negate
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.values import TRUE, Call, External, Instance, Kind, Module, Symbol, Value
from gradpath.analysis.torch.autograd import backward
from gradpath.analysis.torch.modules import attributes, layers
from gradpath.analysis.torch.modules.library import library_model, output_record
from gradpath.analysis.torch.optim import optimizers
from gradpath.analysis.torch.optim.schedulers import make_scheduler
from gradpath.analysis.torch.tensors import numeric
from gradpath.analysis.torch.tensors.constructors import new_tensor, wanted_flag
from gradpath.analysis.torch.tensors.distributions import make_distribution
from gradpath.analysis.torch.tensors.flags import set_flag
from gradpath.analysis.torch.tensors.operations import apply, differentiable
from gradpath.analysis.torch.tensors.writes import note_fill
from gradpath.semantics.frameworks import Role, role_of
from gradpath.semantics.operators import Result, layer_kind, operator
from gradpath_rules import guesses
from gradpath_rules.flow.events import Batched

_HARMLESS_PACKAGES = (sys.stdlib_module_names - {"functools", "threading", "multiprocessing", "concurrent"}) | {
    "matplotlib",
    "pandas",
    "PIL",
}
_HARMLESS_PREFIXES = (
    "torch.cuda.",
    "torch.backends.",
    "torchvision.transforms.",
    "torch.utils.data.",
)


def call_external(m: Machine, callee: External, call: Call) -> Value:
    name = callee.name
    if m.world and (answer := _wired(m, name, call)):
        return answer
    if model := m.models.functions.get(name):
        return model(m, call)
    package, _, last = name.rpartition(".")
    if last in ("__init__", "forward") and call.args and isinstance(receiver := call.args[0], Instance):
        rest = call.with_args(*call.args[1:])
        if type(receiver) is Module:
            return attributes.inherited_method(m, receiver, last, rest)
        return unknown_call(m, None, rest)
    if role := role_of(name):
        return apply_role(m, role, name, call)
    if name.startswith("torch.") and (found := _call_torch(m, name, package, last, call)):
        return found
    root = name.partition(".")[0]
    if last == "from_pretrained" and guesses.PRETRAINED_CLASS.search(package):
        return library_model(m, name, call)
    if root in numeric.ARRAY_PACKAGES or root in numeric.NUMBER_PACKAGES:
        return numeric.library_call(m, name, call)
    if guesses.OPTIMIZER_CLASS.match(last) and call.args:
        return optimizers.make_optimizer(m, call)
    if guesses.SCHEDULER_CLASS.search(last) or package == "torch.optim.lr_scheduler":
        return make_scheduler(m, last, call)
    if _is_harmless(m, name, root, call):
        return m.values.untracked()
    is_class = guesses.CLASS.match(last) is not None
    made = unknown_call(m, None, call, Kind.UNKNOWN if is_class or last == guesses.LOADING else None)
    if is_class and root != "torch" and not (made.node.edges or guesses.TENSOR_CLASS.search(last)):
        made.is_foreign = True
    return made


def _wired(m: Machine, name: str, call: Call) -> Value | None:
    if model := m.models.wiring.get(name):
        return model(m, call)
    if stub := stub_for(m, name):
        return m.call(stub, call)
    if name.endswith(".__dict__.__getitem__"):
        return some_member_of(External(name.removesuffix(".__getitem__")))
    return None


def _is_harmless(m: Machine, name: str, root: str, call: Call) -> bool:
    if root == "builtins" or root in ("matplotlib", "logging"):
        return name not in ("builtins.exec", "builtins.eval", "builtins.vars", "builtins.locals")
    is_listed = root in _HARMLESS_PACKAGES or name.startswith(_HARMLESS_PREFIXES)
    if not is_listed or name.endswith((".load", ".loads", ".import_module")):
        return False
    return not any(m.values.nodes_in(value) for value in call.values if type(value) is not Symbol or value.is_tensor)


def _call_torch(m: Machine, name: str, package: str, last: str, call: Call) -> Value | None:
    if package == "torch.nn" and (kind := layer_kind(last)):
        return layers.make_layer(m, kind, call)
    if package == "torch.optim" and last[0].isupper():
        return optimizers.make_optimizer(m, call)
    if package == "torch.nn.init":
        tensor = call.argument(0, "tensor") or m.values.untracked()
        note_fill(m, tensor, last.strip("_"), m.span(call.site))
        return tensor
    if package.startswith("torch.distributions"):
        return make_distribution(m, last, call)
    if package == "torch.nn.utils.rnn":
        return _packing(m, last, call)
    if name == "torch.nn.Embedding.from_pretrained":
        return _pretrained_embedding(m, call)
    if last == "_foreach_zero_" and call.args:
        for tensor in elements(m, call.args[0], call.site).values:
            m.call_method(tensor, "zero_", call.with_args())
        return m.values.untracked()
    if package == "torch.Tensor" and call.args:
        return m.call_method(call.args[0], last, call.with_args(*call.args[1:]))
    found = operator(name)
    if found is None:
        return None
    if "requires_grad" in call.keywords:
        return new_tensor(m, call, last, [], wanted_flag(m, call))
    if found.result is Result.OTHER and not any(m.values.nodes_in(value) for value in call.values) and last != "load":
        return m.values.untracked()
    return apply(m, found, call)


def _packing(m: Machine, name: str, call: Call) -> Value:
    data = call.with_args(*call.args[:1])._replace(keywords={})
    if name == "pad_packed_sequence":
        return m.values.sequence("tuple", (differentiable(m, name, data), m.values.untracked()))
    return differentiable(m, name, data, Kind.PACKED if name.lower().startswith("pack") else Kind.UNKNOWN)


def _pretrained_embedding(m: Machine, call: Call) -> Value:
    kind = layer_kind("Embedding")
    assert kind is not None
    embedding = layers.make_layer(m, kind, Call(call.site, [], {}))
    embedding.layer.is_prepared = True
    weight = embedding.fields["weight"]
    assert type(weight) is Symbol
    is_frozen = truth_of(m, call.argument(1, "freeze") or TRUE)
    set_flag(m, weight, negate(is_frozen), m.span(call.site))
    return embedding


def apply_role(m: Machine, role: Role, name: str, call: Call) -> Value:
    """Do what a framework's table says of this function or method."""
    first = call.args[0] if call.args else next(iter(call.keywords.values()), None)
    if role is Role.IDENTITY and first:
        if type(first) is Module and name.endswith("DataParallel"):
            m.heap.edit(first).is_wrapped = True
        return first
    if role is Role.PREPARE and call.args:
        return call.args[0] if len(call.args) == 1 else m.values.sequence("tuple", call.args, not call.is_open)
    if role is Role.DIFFERENTIABLE:
        data = [value for value in call.args if type(value) is not Symbol or value.kind is not Kind.PLAIN]
        return differentiable(m, name.rpartition(".")[2], call.with_args(*data)._replace(keywords={}))
    if role is Role.MODEL:
        return library_model(m, name, call)
    if role is Role.OUTPUT:
        return output_record(m, call)
    if name.endswith(".TensorDataset"):
        for node in (node for value in call.args for node in m.values.nodes_in(value)):
            m.builder.emit(Batched, m.span(call.site), node)
    if role is Role.BACKWARD and first:
        backward.backpropagate(m, first, call.with_args())
    elif role is Role.CLIP:
        return optimizers.clip(m, call)
    elif role is Role.TRANSFORM:
        return backward.transform(m, call)
    elif role in (Role.MODULE, Role.AUTOMATIC_MODULE, Role.IDENTITY, Role.PREPARE):
        return unknown_call(m, None, call, Kind.UNKNOWN)
    result = m.values.untracked()
    result.is_neutral_context = True
    return result
