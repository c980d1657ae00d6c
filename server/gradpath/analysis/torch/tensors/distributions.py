"""`torch.distributions`."""

from __future__ import annotations

from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.values import Call, Kind, Symbol, Value
from gradpath.analysis.torch.tensors.operations import differentiable
from gradpath.semantics.cuts import cut_made_by


def make_distribution(m: Machine, name: str, call: Call) -> Value:
    return differentiable(m, name, call, Kind.DISTRIBUTION if name[0].isupper() else Kind.TENSOR)


def distribution_method(m: Machine, distribution: Symbol, name: str, call: Call) -> Value:
    node = m.values.node_of(distribution)
    if name in ("sample", "sample_n"):
        return m.values.tensor(m.builder.cut(m.span(call.site), name, cut_made_by(name, node.operation), (node,)))
    call = call.with_args(distribution, *call.args)
    if name in ("expand", "to_event", "mask"):
        return differentiable(m, node.operation, call, Kind.DISTRIBUTION)
    if name in ("rsample", "log_prob", "entropy", "cdf", "icdf"):
        return differentiable(m, name, call)
    return m.values.unknown(m.span(call.site), name, call.values, Kind.LIKELY_TENSOR)  # The program has added it.
