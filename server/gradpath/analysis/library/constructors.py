"""Making tensors: afresh, from other tensors, and as parameters."""

from __future__ import annotations

from functools import partial

from gradpath.analysis.core.conditions import Truth
from gradpath.analysis.core.machine import MODELS, Machine
from gradpath.analysis.core.values import FALSE, TRUE, Call, Kind, OneOf, Seq, Symbol, Value, alternatives
from gradpath.analysis.language.escapes import maybe_frozen
from gradpath.analysis.language.truth import truth_of
from gradpath.analysis.library.operations import is_integer_type, severed
from gradpath.semantics.vocabulary import words
from gradpath_rules.flow.nodes import Arithmetic, Cut, Edge, Fact, Node

_KEEPING = words("as_tensor asarray Tensor FloatTensor DoubleTensor HalfTensor")


def wanted_flag(m: Machine, call: Call, default: Value = FALSE) -> Truth:
    return truth_of(m, call.keywords.get("requires_grad", default))


def new_tensor(m: Machine, call: Call, name: str, sources: list[Node], flag: Truth) -> Symbol:
    """A tensor with these sources' values and none of their graph."""
    span = m.span(call.site)
    if flag is False and not any(source.requires_grad for source in sources):
        node = m.computed(span, name, [Edge(source) for source in sources])
        node.arithmetic = Arithmetic.SAME if len(sources) == 1 else Arithmetic.COLLECTION
        if any(source.cut is Cut.ESCAPE or source.cut is Cut.DATA for source in sources):
            # Part of the same round trip, which is repaired as one.
            node = m.cut(span, name, Cut.REWRAP, sources)
            node.arithmetic = Arithmetic.COLLECTION if type(call.argument(0, "data")) is Seq else None
        return m.tensor(node)
    node = m.cut(span, name, Cut.REWRAP, sources, Fact.NO if flag is False else Fact.MUST)
    if type(call.argument(0, "data")) is Seq:
        node.arithmetic = Arithmetic.COLLECTION
    symbol = m.tensor(node)
    if not isinstance(flag, bool):
        m.set_version(symbol, maybe_frozen(m, node))
    return symbol


def sources_of(m: Machine, value: Value | None) -> list[Node]:
    """An unknown that is not used as a tensor is a size or a setting."""
    if value is None or (type(value) is Symbol and value.kind is Kind.UNKNOWN and not value.node.edges):
        return []
    return m.nodes_in(value)


@MODELS.on("torch.tensor")
def _tensor(m: Machine, call: Call) -> Value:
    return new_tensor(m, call, "tensor", sources_of(m, call.argument(0, "data")), wanted_flag(m, call))


@MODELS.on("torch.from_numpy")
def _from_numpy(m: Machine, call: Call) -> Value:
    sources = [source for source in sources_of(m, call.argument(0)) if not source.requires_grad]
    return new_tensor(m, call, "from_numpy", sources, False)


@MODELS.on("torch.autograd.Variable")
def _variable(m: Machine, call: Call) -> Value:
    flag = truth_of(m, call.argument(1, "requires_grad") or FALSE)
    return new_tensor(m, call, "Variable", sources_of(m, call.argument(0, "data")), flag)


@MODELS.on("torch.nn.Parameter", "torch.nn.UninitializedParameter")
def _parameter(m: Machine, call: Call) -> Value:
    flag = truth_of(m, call.argument(1, "requires_grad") or TRUE)
    is_initial_value = m.is_within("__init__") and not m.is_within("forward")
    sources = [] if is_initial_value else sources_of(m, call.argument(0, "data"))
    symbol = new_tensor(m, call, "Parameter", sources, m.fresh() if call.is_open else flag)
    symbol.is_parameter = True
    return symbol


def _converted(name: str, m: Machine, call: Call) -> Value:
    """These keep the graph of a tensor, but not of the tensors in a list."""
    data, span = call.argument(0, "data"), m.span(call.site)
    if type(data) is OneOf and any(type(option) is Seq for option in alternatives(data)):
        return m.for_each(data, lambda option: _converted(name, m, call.with_args(option)))
    sources = sources_of(m, data) if len(call.args) <= 1 or name[0].islower() else []
    if type(data) is Seq or not any(source.requires_grad for source in sources):
        return new_tensor(m, call, name, sources, wanted_flag(m, call))
    if is_integer_type(call.keywords.get("dtype")):
        return m.tensor(severed(m, span, name, Cut.NON_DIFFERENTIABLE, sources))
    if m.grad_mode().enabled is False:
        return m.unknown(span, name, call.args[:1], Kind.TENSOR)  # It may be the tensor itself.
    return m.tensor(m.computed(span, name, [Edge(source) for source in sources]))


MODELS.update({f"torch.{name}": partial(_converted, name) for name in _KEEPING})
