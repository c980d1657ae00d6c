"""The layers of `torch.nn`: building and calling them."""

from __future__ import annotations

from itertools import zip_longest

from gradpath.analysis.python.calls.escapes import escape
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.value_builder import CONSTANT
from gradpath.analysis.state.values import (
    FALSE,
    NONE,
    TRUE,
    Call,
    Const,
    Kind,
    Module,
    OneOf,
    Seq,
    Symbol,
    Value,
    alternatives,
    is_constant,
    may_be_tensor,
)
from gradpath.analysis.torch.modules.containers import fill, is_container, listed
from gradpath.analysis.torch.modules.holdings import note_call
from gradpath.analysis.torch.tensors.discards import note_discard
from gradpath.analysis.torch.tensors.writes import Applied, write
from gradpath.semantics.arguments import SAVING_LABELS, position_of
from gradpath.semantics.canonical import canonical_layer
from gradpath.semantics.operators import LayerKind, Result
from gradpath_rules.flow.nodes import Edge, Fact, Flow, Layer, Load, Node, Origin

_SWITCHES = {"bias": ("bias",), "affine": ("weight", "bias"), "elementwise_affine": ("weight", "bias")}
_INDEXED = frozenset({"Embedding", "EmbeddingBag"})
_MOST_PARAMETERS = 4


def make_layer(m: Machine, kind: LayerKind, call: Call) -> Module:
    module = Module(m.builder.tick(), m.conditions.guard, None, Layer(kind.name, m.span(call.site)), kind)
    recall_loads(m, module.layer)
    initialise(m, module, kind, call)
    module.built_at = m.builder.tick()
    return module


def recall_loads(m: Machine, layer: Layer) -> None:
    """The branch that loads it may be one that this world leaves out."""
    if m.world and layer.span in m.world.loaded:
        layer.loads = (Load(0, None, m.world.loaded[layer.span]),)


def initialise(m: Machine, module: Module, kind: LayerKind, call: Call) -> None:
    if is_container(kind):
        fill(m, module, kind, call)
        return
    m.heap.edit(module), m.heap.edit(module.fields)  # A subclass may call `__init__` at any time.
    given = dict(zip(kind.arguments, call.args, strict=False)) | call.keywords
    for name, value in given.items():
        if type(value) is Const or (type(value) is Symbol and value.node is CONSTANT):
            module.fields[name] = value
        elif type(value) is Module:
            escape(m, [value], call.site)
    names = list(kind.parameters[:_MOST_PARAMETERS])
    for part in ("linear", "norm"):  # Programs pick a transformer's parameters by these names.
        names += [name for name in kind.parameters[_MOST_PARAMETERS:] if part in name][:1]
    for switch, governed in _SWITCHES.items():
        if switch in given:
            module.fields.pop(switch, None)
            if is_constant(given[switch], False):
                names = [name for name in names if name not in governed]
                module.fields.update(dict.fromkeys(governed, NONE))
            elif not names and switch == "affine":
                names = list(governed)
    for name in names:
        leaf = m.builder.node(module.layer.span, kind.name, Origin.LEAF, (), Fact.MUST)
        leaf.name, leaf.layer = name, module.layer
        parameter = module.fields[name] = m.values.tensor(leaf)
        parameter.is_parameter = parameter.is_registered = True
    module.is_sampled = len(names) > 2


def call_layer(m: Machine, module: Module, kind: LayerKind, call: Call) -> Value:
    if kind.name == "Sequential":
        return _call_in_turn(m, module, call)
    first, span = call.argument(0, kind.inputs[0] if kind.inputs else ""), m.span(call.site)
    if kind.name == "Identity" and first:
        return first
    if not kind.returns or first is None:
        return m.values.unknown(span, kind.name, [module, *call.values])
    edges = _inputs(m, kind, call)
    options = tuple([(name, given.value) for name in kind.arguments if type(given := module.fields.get(name)) is Const])
    operator = canonical_layer(kind.name)
    if _works_in_place(module, kind):
        # Inside a Sequential, the only line that tells of this layer is the one that builds it.
        place = module.layer.span if call.is_implicit else span
        applied = Applied(operator, options, kind.saves_result, module.layer)
        return write(m, first, kind.name, edges, Result.DIFFERENTIABLE, place, applied)
    held = (module.fields.get(name) for name in kind.parameters or ("weight", "bias"))
    weights = [m.values.node_of(value) for value in held if value and may_be_tensor(value)]
    if weights:
        note_call(m, module)
    if call.is_discarded and _is_pure(m, module, kind, bool(weights)):
        note_discard(m, kind.name, call, Kind.TENSOR)
    node = m.builder.computed(span, kind.name, _saving(kind, edges, weights))
    node.operator, node.constants, node.applied = operator, options, module.layer
    node.saves_inputs = bool(weights) or any(edge.saved for edge in node.edges)
    node.saves_result = kind.saves_result and kind.returns == "T"
    return _shaped(m, kind.returns, node, first)


def _call_in_turn(m: Machine, module: Module, call: Call) -> Value:
    """Where it is not certain what follows a layer, nothing can be said of what overwrites its result."""
    layers, value = listed(m, module), call.argument(0, "input") or m.values.untracked()
    if module.is_sampled and (given := m.values.as_symbol(value)):
        value = m.values.copy_of(given)  # With computed names, the first layer may have been replaced or deleted.
    for layer, following in zip_longest(layers.values, layers.values[1:]):
        value = m.call(layer, Call(call.site, [value], {}, is_implicit=True))
        if type(value) is Symbol and not layers.exact and not _is_built_with(module, layer, following):
            value = m.values.copy_of(value)
    return value


def _is_built_with(owner: Module, layer: Value, following: Value | None) -> bool:
    if type(layer) is not Module or type(following) is not Module:
        return False
    return layer.guard <= following.guard and (layer.born <= following.born or not owner.is_sampled)


def _works_in_place(module: Module, kind: LayerKind) -> bool:
    if not is_constant(module.fields.get("inplace"), True):
        return False
    rate = module.fields.get("p")
    is_training = is_constant(module.fields.get("training", TRUE), True)
    drops = rate is None or (type(rate) is Const and bool(rate.value))
    return not kind.returns_input or (is_training and drops)


def _is_pure(m: Machine, module: Module, kind: LayerKind, has_weights: bool) -> bool:
    """Outside `forward`, a layer with state may be called to size it or to gather statistics."""
    function = m.stack.frame.function
    is_stateless = not has_weights and "Norm" not in kind.name
    is_in_forward = function is not None and function.name == "forward" and "Lazy" not in kind.name
    return is_constant(module.fields.get("inplace", FALSE), False) and (is_stateless or is_in_forward)


def _inputs(m: Machine, kind: LayerKind, call: Call) -> list[Edge]:
    edges: list[Edge] = []
    for name, value in (*zip(kind.inputs, call.args, strict=False), *call.keywords.items()):
        if type(value) is Symbol and value.kind is Kind.UNKNOWN:
            m.heap.edit(value).is_used_as_tensor = True
        flow = Flow.SHAPE if kind.name in _INDEXED and name != "per_sample_weights" else Flow.GRADIENT
        options = value.options if edges and type(value) is OneOf else ()
        if any(type(each) is Seq and not m.conditions.picks.isdisjoint(guard) for guard, each in options):
            flow = Flow.OPAQUE  # These are the states of a whole list, and only one is this call's.
        edges += [
            Edge(node, flow, is_target=name == "target", position=position_of(name, kind.inputs))
            for node in m.values.nodes_in(value)
        ]
    return edges


def _saving(kind: LayerKind, inputs: list[Edge], weights: list[Node]) -> list[Edge]:
    """The input is kept for the weight's gradient, and the weight for the input's."""
    if not inputs:
        return [Edge(weight) for weight in weights]
    has_graph = inputs[0].source.requires_grad is Fact.MUST and inputs[0].flow is Flow.GRADIENT
    is_needed = weights[0].requires_grad is Fact.MUST if weights else has_graph
    first = inputs[0].saving(kind.saves_inputs and is_needed)
    others = [edge.saving(has_graph and kind.name.endswith(SAVING_LABELS)) for edge in inputs[1:]]
    return [first, *others, *(Edge(weight, saved=has_graph and not index) for index, weight in enumerate(weights))]


def _shaped(m: Machine, returns: str, node: Node, given: Value) -> Value:
    output = m.values.tensor(node)
    if returns == "T":
        return output
    state = (
        m.values.sequence("tuple", (m.values.copy_of(output), m.values.copy_of(output)))
        if returns == "(T,(T,T))"
        else m.values.copy_of(output)
    )
    if any(type(option) is Symbol and option.kind is Kind.PACKED for option in alternatives(given)):
        output.kind = Kind.PACKED
    return m.values.sequence("tuple", (output, state))
