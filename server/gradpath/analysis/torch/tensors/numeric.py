"""Python's numbers and numpy, where a tensor's values go on without its graph."""

from __future__ import annotations

from gradpath.analysis.state.machine import FunctionModel, Machine
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.state.value_builder import CONSTANT, contents
from gradpath.analysis.state.values import Call, Const, Kind, Symbol, Value, may_be_tensor
from gradpath_rules.flow.nodes import Arithmetic, Cut, Edge, Fact, Origin

FUNCTIONS = Registry[FunctionModel]()

ARRAY_PACKAGES = frozenset({"numpy", "scipy", "sklearn", "skimage", "cv2"})
NUMBER_PACKAGES = frozenset({"math", "statistics"})
_REDUCTIONS = frozenset({"numpy.sum", "numpy.mean", "statistics.mean", "math.fsum"})
_DELEGATING = {
    "numpy.squeeze": "squeeze",
    "numpy.swapaxes": "swapaxes",
    "numpy.real": "contiguous",
    **{f"numpy.{prefix}split": "tensor_split" for prefix in ("", "array_", "h", "v")},
}
"""These only slice their argument or call its method, so a tensor keeps its graph. Each acts as that method does."""
_SHAPE_ONLY = ("_like", ".shape", ".ndim", ".size")


def outside_torch(m: Machine, name: str, call: Call, kind: Kind) -> Symbol:
    symbols = [each for value in call.values for each in contents(value) if type(each) is Symbol]
    # An unknown that nothing marks as a tensor is a size or a setting.
    nodes = [m.values.node_of(each) for each in symbols if each.is_tensor or not m.values.node_of(each).requires_grad]
    nodes = [node for node in nodes if node is not CONSTANT and (node.edges or node.requires_grad)]
    if not nodes or name.endswith(_SHAPE_ONLY):
        return Symbol(CONSTANT, kind)
    span = m.span(call.site)
    if any(node.requires_grad or node.cut in (Cut.DETACH, Cut.DATA) for node in nodes):
        return Symbol(m.builder.cut(span, name, Cut.TO_PYTHON, nodes), kind)
    node = m.builder.node(span, name, Origin.COMPUTED, tuple(map(Edge, nodes)), Fact.NO)
    node.arithmetic = Arithmetic.SUM if name in _REDUCTIONS else Arithmetic.SAME if name == "float" else None
    return Symbol(node, kind)


def library_call(m: Machine, name: str, call: Call) -> Value:
    """A call of one of the packages for arrays or numbers."""
    if name in _DELEGATING and call.args and may_be_tensor(call.args[0]):
        return m.call_method(call.args[0], _DELEGATING[name], call.with_args(*call.args[1:]))
    return outside_torch(m, name, call, Kind.ARRAY if name.partition(".")[0] in ARRAY_PACKAGES else Kind.PLAIN)


@FUNCTIONS.on("builtins.float")
def _float(m: Machine, call: Call) -> Value:
    return outside_torch(m, "float", call, Kind.PLAIN)


@FUNCTIONS.on("builtins.int", "builtins.round")
def _int(m: Machine, call: Call) -> Value:
    value = call.argument(0)
    if type(value) is Const and isinstance(value.value, int):
        return Const(int(value.value))
    return outside_torch(m, "int", call, Kind.PLAIN)


@FUNCTIONS.on("builtins.abs")
def _abs(m: Machine, call: Call) -> Value:
    symbol = m.values.as_symbol(call.args[0]) if call.args else None
    return m.call_method(symbol, "__abs__", call.with_args()) if symbol else m.values.untracked()


@FUNCTIONS.on("builtins.pow")
def _pow(m: Machine, call: Call) -> Value:
    symbol = m.values.as_symbol(call.args[0]) if call.args else None
    return m.call_method(symbol, "__pow__", call.with_args(*call.args[1:2])) if symbol else m.values.untracked()
