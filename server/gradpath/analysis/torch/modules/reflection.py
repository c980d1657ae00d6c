"""`isinstance`, `getattr` and their kin."""

from __future__ import annotations

from gradpath.analysis.python import containers
from gradpath.analysis.python.calls.escapes import escape, forget_graphs, unknown_call
from gradpath.analysis.python.classes import members
from gradpath.analysis.python.classes.ancestry import ancestry_of
from gradpath.analysis.python.expressions.operators import conjunction
from gradpath.analysis.python.statements.rebinding import note_rebinding
from gradpath.analysis.python.wiring import lookups
from gradpath.analysis.state.conditions import IS_TENSOR, Truth, negate
from gradpath.analysis.state.machine import FunctionModel, Machine
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.state.values import (
    NONE,
    Call,
    Class,
    Const,
    External,
    Imported,
    Instance,
    Items,
    Kind,
    Mapping,
    Module,
    OneOf,
    Optim,
    Seq,
    Symbol,
    Value,
    may_be_tensor,
    text_of,
)
from gradpath.analysis.torch.modules.methods import register
from gradpath.semantics.operators import layer_kind
from gradpath_rules.flow.nodes import Fact

FUNCTIONS = Registry[FunctionModel]()

_TENSOR_CLASSES = frozenset({"torch.Tensor", "torch.autograd.Variable"})
_BUILTIN_CLASSES = {f"builtins.{each.__name__}": each for each in (list, tuple, set, dict, str, int, float, bool)}


@FUNCTIONS.on("builtins.isinstance")
def _isinstance(m: Machine, call: Call) -> Value:
    if len(call.args) != 2:
        return m.values.plain()
    value, wanted = call.args
    options = wanted.items.values if type(wanted) is Seq else (wanted,)
    return m.branches.boolean(negate(conjunction(m, [negate(_is_a(m, value, option)) for option in options])))


@FUNCTIONS.on("torch.is_tensor")
def _is_tensor(m: Machine, call: Call) -> Value:
    return m.branches.boolean(_is_a(m, call.argument(0, "obj") or NONE, External("torch.Tensor")))


def _is_a(m: Machine, value: Value, cls: Value) -> Truth:
    if type(value) is OneOf:
        return m.conditions.ask(value, lambda option: _is_a(m, option, cls))
    name = cls.name if type(cls) is External else ""
    if type(value) is Symbol:
        is_tensor = value.kind is Kind.TENSOR and value.node.is_tensor and bool(value.node.edges or value.is_parameter)
        if name == "torch.nn.Parameter" and (value.is_parameter or (is_tensor and value.base is None)):
            return value.is_parameter
        if value.kind is Kind.MODULE and name in (*_TENSOR_CLASSES, "torch.nn.Parameter"):
            return False
        if name == "numpy.ndarray" and (is_tensor or m.values.node_of(value).requires_grad is Fact.MUST):
            return False
        if is_tensor and (name in _TENSOR_CLASSES or name in _BUILTIN_CLASSES):
            return name in _TENSOR_CLASSES
        return m.conditions.decide(
            m.conditions.about(value, IS_TENSOR if name in _TENSOR_CLASSES else ("isinstance", name or cls))
        )
    if isinstance(value, Instance):
        return _is_instance_of(m, value, cls, name)
    if name in _BUILTIN_CLASSES and type(value) is Optim:
        return False
    if name in _BUILTIN_CLASSES and type(value) is Const:
        return isinstance(value.value, _BUILTIN_CLASSES[name])
    if name in _BUILTIN_CLASSES and isinstance(value, (Seq, Mapping)):
        return name == f"builtins.{value.type if isinstance(value, Seq) else 'dict'}"
    if isinstance(value, (Const, Seq, Mapping)) and (name.startswith(("torch.", "numpy.")) and name != "torch.Size"):
        return False
    return False if type(cls) is Class and type(value) is Seq and value.type == "list" else m.conditions.fresh()


def _is_instance_of(m: Machine, instance: Instance, cls: Value, name: str) -> Truth:
    if type(cls) is Class:
        return instance.cls is not None and any(each.node is cls.node for each in ancestry_of(m, instance.cls).classes)
    if type(instance) is not Module:
        return False if name in _TENSOR_CLASSES else m.conditions.fresh()
    own, short = instance.kind.name if instance.kind else "", name.removeprefix("torch.nn.")
    if short in ("Module", own):
        return True
    if short == "Parameter":
        return False
    is_unrelated = name in _TENSOR_CLASSES or name in _BUILTIN_CLASSES or (layer_kind(short) and short not in own)
    return False if is_unrelated and "Parallel" not in short and short != "RNNBase" else m.conditions.fresh()


@FUNCTIONS.on("builtins.getattr")
def _getattr(m: Machine, call: Call) -> Value:
    if len(call.args) < 2:
        return m.values.untracked()
    owner, name = call.args[0], text_of(call.args[1])
    if name and type(owner) is not Const:
        return m.get(owner, name, call.site)
    if type(owner) is External:
        return lookups.some_member_of(owner) or m.values.untracked()
    if type(owner) is Imported and (member := lookups.fetched(m, owner, None, call)):
        return member
    fetched = m.values.unknown(m.span(call.site), "getattr", call.args)
    if isinstance(owner, Instance):
        fetched.fetched_from = owner
    return fetched


@FUNCTIONS.on("builtins.setattr")
def _setattr(m: Machine, call: Call) -> Value:
    if len(call.args) != 3:
        return NONE
    owner, key, value = call.args
    if name := text_of(key):
        if isinstance(owner, Instance):
            note_rebinding(m, owner, name, name, value, call.site)
        m.set(owner, name, value, call.site)
    elif type(owner) is Mapping:
        escape(m, [value], call.site)
    elif type(owner) is Module and type(value) is not Const:
        register(m, owner, "setattr", call.with_args(key, value))
        forget_graphs(m, owner)
    else:
        escape(m, [owner, value], call.site)
        if isinstance(owner, Instance):
            containers.extend(m, owner, Items((value,), False), call.site)
    return NONE


@FUNCTIONS.on("builtins.hasattr")
def _hasattr(m: Machine, call: Call) -> Value:
    owner, name = call.argument(0), text_of(call.argument(1))
    if type(owner) is Symbol:
        return m.branches.boolean(m.conditions.decide(m.conditions.about(owner, ("hasattr", name))))
    if isinstance(owner, Instance) and name:
        value = owner.fields.get(name) or members.member(m, owner.cls, name)
        if value and type(value) is not OneOf:
            return m.branches.boolean(True)
        is_weightless = type(owner) is Module and not owner.cls and owner.kind and not owner.kind.parameters
        if is_weightless and not value and name in ("weight", "bias"):
            return m.branches.boolean(False)
    return m.branches.boolean(m.conditions.fresh())


@FUNCTIONS.on("builtins.vars")
def _vars(m: Machine, call: Call) -> Value:
    owner = call.argument(0)
    if type(owner) is Imported and m.world:
        return lookups.namespace(m, owner)
    if type(owner) is Mapping:
        return owner
    return unknown_call(m, None, call._replace(is_discarded=True), Kind.UNKNOWN) if call.args else m.values.untracked()


@FUNCTIONS.on("builtins.type")
def _type(m: Machine, call: Call) -> Value:
    value = call.argument(0)
    if type(value) is OneOf and may_be_tensor(value):
        return m.branches.for_each(value, lambda option: _type(m, call.with_args(option)))
    if type(value) is Symbol and value.kind is Kind.TENSOR and value.node.edges and not value.is_parameter:
        return External("torch.Tensor")
    return value.cls if isinstance(value, Instance) and value.cls else m.values.untracked()
