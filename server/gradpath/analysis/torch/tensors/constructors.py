"""Making tensors: afresh, from other tensors, and as parameters."""

from __future__ import annotations

from functools import partial

from gradpath.analysis.python.calls.escapes import maybe_frozen
from gradpath.analysis.python.expressions.truth import truth_of
from gradpath.analysis.state.conditions import Truth
from gradpath.analysis.state.machine import FunctionModel, Machine
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.state.values import FALSE, TRUE, Call, Kind, OneOf, Seq, Symbol, Value, alternatives
from gradpath.analysis.torch.tensors.moves import note_data
from gradpath.analysis.torch.tensors.operations import cut_off, is_integer_type
from gradpath.analysis.torch.tensors.writes import note_fill
from gradpath.semantics.names import words
from gradpath_rules.flow.nodes import Arithmetic, Cut, Edge, Fact, Node

FUNCTIONS = Registry[FunctionModel]()

_KEEPING = words("as_tensor asarray Tensor FloatTensor DoubleTensor HalfTensor")
_RANDOM_INITIALISERS = words(
    "uniform normal trunc_normal xavier_uniform xavier_normal kaiming_uniform kaiming_normal orthogonal"
)

IS_DRAWN = "drawn by nn.init"
"""The key in a plain tensor's memo which says that it was filled as weights are, and is not the data of any."""


def wanted_flag(m: Machine, call: Call, default: Value = FALSE) -> Truth:
    return truth_of(m, call.keywords.get("requires_grad", default))


def new_tensor(m: Machine, call: Call, name: str, sources: list[Node], flag: Truth) -> Symbol:
    """A tensor with these sources' values and none of their graph."""
    span = m.span(call.site)
    if flag is False and not any(source.requires_grad for source in sources):
        node = m.builder.computed(span, name, [Edge(source) for source in sources])
        node.arithmetic = Arithmetic.SAME if len(sources) == 1 else Arithmetic.COLLECTION
        if any(source.cut is Cut.TO_PYTHON or source.cut is Cut.DATA for source in sources):
            # Part of the same round trip, which is repaired as one.
            node = m.builder.cut(span, name, Cut.REWRAP, sources)
            node.arithmetic = Arithmetic.COLLECTION if type(call.argument(0, "data")) is Seq else None
        return m.values.tensor(node)
    node = m.builder.cut(span, name, Cut.REWRAP, sources, Fact.NO if flag is False else Fact.MUST)
    if type(call.argument(0, "data")) is Seq:
        node.arithmetic = Arithmetic.COLLECTION
    symbol = m.values.tensor(node)
    if not isinstance(flag, bool):
        m.values.set_version(symbol, maybe_frozen(m, node))
    return symbol


def sources_of(m: Machine, value: Value | None) -> list[Node]:
    """An unknown that is not used as a tensor is a size or a setting."""
    if value is None or (type(value) is Symbol and value.kind is Kind.UNKNOWN and not value.node.edges):
        return []
    return m.values.nodes_in(value)


@FUNCTIONS.on("torch.tensor")
def _tensor(m: Machine, call: Call) -> Value:
    return new_tensor(m, call, "tensor", sources_of(m, call.argument(0, "data")), wanted_flag(m, call))


@FUNCTIONS.on("torch.from_numpy")
def _from_numpy(m: Machine, call: Call) -> Value:
    sources = [source for source in sources_of(m, call.argument(0)) if not source.requires_grad]
    return new_tensor(m, call, "from_numpy", sources, False)


@FUNCTIONS.on("torch.autograd.Variable")
def _variable(m: Machine, call: Call) -> Value:
    flag = truth_of(m, call.argument(1, "requires_grad") or FALSE)
    sources = [] if flag is True and _is_initial_value(m) else sources_of(m, call.argument(0, "data"))
    return new_tensor(m, call, "Variable", sources, flag)


def _is_initial_value(m: Machine) -> bool:
    return m.stack.is_within("__init__") and not m.stack.is_within("forward")


@FUNCTIONS.on("torch.nn.Parameter", "torch.nn.UninitializedParameter")
def _parameter(m: Machine, call: Call) -> Value:
    flag = truth_of(m, call.argument(1, "requires_grad") or TRUE)
    sources = [] if _is_initial_value(m) else sources_of(m, call.argument(0, "data"))
    symbol = new_tensor(m, call, "Parameter", sources, m.conditions.fresh() if call.is_open else flag)
    symbol.is_parameter = True
    note_data(m, symbol, call.argument(0, "data"))
    if type(data := call.argument(0, "data")) is Symbol and IS_DRAWN in data.memo:
        m.heap.edit(data.memo)[IS_DRAWN] = False
    return symbol


@FUNCTIONS.on(*(f"torch.nn.init.{name}{end}" for name in _RANDOM_INITIALISERS for end in ("", "_")))
def _draw(m: Machine, call: Call) -> Value:
    tensor = call.argument(0, "tensor") or m.values.untracked()
    note_fill(m, tensor, "normal", m.span(call.site))
    filled = (tensor.data_of or tensor) if type(tensor) is Symbol else None
    if filled and filled.kind is Kind.TENSOR and not filled.is_parameter:
        m.heap.edit(filled.memo).setdefault(IS_DRAWN, True)
    return tensor


def _converted(name: str, m: Machine, call: Call) -> Value:
    """Conversions keep the graph of a tensor, but not of the tensors in a list."""
    data, span = call.argument(0, "data"), m.span(call.site)
    if type(data) is OneOf and any(type(option) is Seq for option in alternatives(data)):
        return m.branches.for_each(data, lambda option: _converted(name, m, call.with_args(option)))
    sources = sources_of(m, data) if len(call.args) <= 1 or name[0].islower() else []
    if type(data) is Seq or not any(source.requires_grad for source in sources):
        return new_tensor(m, call, name, sources, wanted_flag(m, call))
    if is_integer_type(call.keywords.get("dtype")):
        return m.values.tensor(cut_off(m, span, name, Cut.NON_DIFFERENTIABLE, sources))
    if name == "as_tensor" and len(call.values) == 1 and type(data) is Symbol and data.kind is Kind.TENSOR:
        return data
    if m.grad_mode.current().enabled is False:
        return m.values.unknown(span, name, call.args[:1], Kind.TENSOR)  # It may be the tensor itself.
    return m.values.tensor(m.builder.computed(span, name, [Edge(source) for source in sources]))


for _name in _KEEPING:
    FUNCTIONS.add(partial(_converted, _name), f"torch.{_name}")
