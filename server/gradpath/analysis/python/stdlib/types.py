"""The built-in types, and the parts of the standard library that pass values along."""

from __future__ import annotations

from functools import partial

from gradpath.analysis.python.expressions.operators import binary
from gradpath.analysis.python.expressions.truth import truth_of
from gradpath.analysis.python.stdlib.container_methods import fill
from gradpath.analysis.state.machine import FunctionModel, Machine
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.state.values import (
    NONE,
    Call,
    Class,
    Const,
    Instance,
    Mapping,
    Native,
    Seq,
    Slice,
    Super,
    Value,
    text_of,
)

FUNCTIONS = Registry[FunctionModel]()


@FUNCTIONS.on("builtins.bool")
def _bool(m: Machine, call: Call) -> Value:
    return m.branches.boolean(bool(call.args) and truth_of(m, call.args[0]))


@FUNCTIONS.on("builtins.str")
def _str(m: Machine, call: Call) -> Value:
    value = call.argument(0)
    return Const(str(value.value)) if type(value) is Const and isinstance(value.value, (str, int)) else m.values.plain()


@FUNCTIONS.on("builtins.slice")
def _slice(m: Machine, call: Call) -> Value:
    return Slice(None)


@FUNCTIONS.on("builtins.dict", "collections.OrderedDict")
def _dict(m: Machine, call: Call) -> Value:
    return fill(m, m.values.mapping(m.span(call.site)), call)


@FUNCTIONS.on("collections.defaultdict")
def _defaultdict(m: Machine, call: Call) -> Value:
    mapping = fill(m, m.values.mapping(), call.with_args(*call.args[1:]))
    mapping.factory = call.argument(0)
    return mapping


@FUNCTIONS.on("collections.namedtuple")
def _namedtuple(m: Machine, call: Call) -> Value:
    spec = call.argument(1, "field_names") or NONE
    listed = [text_of(name) or "" for name in spec.items.values] if type(spec) is Seq else [text_of(spec) or ""]
    names = tuple(" ".join(listed).replace(",", " ").split())
    listed_defaults = call.keywords.get("defaults")
    last = listed_defaults.items.values if type(listed_defaults) is Seq and listed_defaults.items.exact else ()
    defaults = dict(zip(reversed(names), reversed(last), strict=False))

    def make(given: Call) -> Value:
        if given.is_open or not names:
            return m.values.unknown(m.span(given.site), "tuple", given.values)
        members = (given.argument(index, name) or defaults.get(name, NONE) for index, name in enumerate(names))
        made = m.values.sequence("tuple", members)
        made.names = names
        return made

    return Native(make)


@FUNCTIONS.on("types.SimpleNamespace", "argparse.Namespace")
def _namespace(m: Machine, call: Call) -> Value:
    namespace = Instance(m.builder.tick(), m.conditions.guard, None)
    namespace.fields.update(call.keywords)
    return namespace


@FUNCTIONS.on("functools.partial")
def _partial(m: Machine, call: Call) -> Value:
    def run(later: Call) -> Value:
        combined = later._replace(args=call.args[1:] + later.args, keywords=call.keywords | later.keywords)
        return m.call(call.args[0], combined._replace(is_open=call.is_open or later.is_open))

    return Native(run) if call.args else m.values.untracked()


@FUNCTIONS.on("typing.cast")
def _cast(m: Machine, call: Call) -> Value:
    return call.argument(1, "val") or m.values.untracked()


@FUNCTIONS.on("builtins.super")
def _super(m: Machine, call: Call) -> Value:
    frame = m.stack.frame
    if frame.function and frame.function.owner and frame.receiver:
        named = call.argument(0)  # `super(Base, self)` in a subclass skips that base too.
        return Super(named if type(named) is Class else frame.function.owner, frame.receiver)
    return m.values.unknown(m.span(call.site), "super")


@FUNCTIONS.on("copy.copy")
def _shallow_copy(m: Machine, call: Call) -> Value:
    value = call.argument(0) or NONE
    if type(value) is Instance:
        copy = Instance(m.builder.tick(), m.conditions.guard, value.cls)
        copy.fields.update(value.fields)
        return copy
    return m.call_method(value, "copy", call.with_args()) if isinstance(value, (Seq, Mapping)) else value


def _operator(stem: str, m: Machine, call: Call) -> Value:
    return binary(m, stem, call.args[0], call.args[1], call.site) if len(call.args) == 2 else m.values.untracked()


for _stem in ("add", "sub", "mul", "truediv", "matmul"):
    FUNCTIONS.add(partial(_operator, _stem), f"operator.{_stem}")
