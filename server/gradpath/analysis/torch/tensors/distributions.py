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
    kind = Kind.TENSOR if name in ("rsample", "log_prob", "entropy", "cdf", "icdf") else Kind.DISTRIBUTION
    return differentiable(
        m, name if kind is Kind.TENSOR else node.operation, call.with_args(distribution, *call.args), kind
    )
