"""Which kind of cut an operation makes. The checker and runs both ask here, so that they agree."""

from __future__ import annotations

from gradpath_rules.flow.nodes import Cut

_BY_OPERATOR = {
    "data": Cut.DATA,
    "detach": Cut.DETACH,
    "detach_copy": Cut.DETACH,
    "state_dict": Cut.STATE_DICT,
    "sample": Cut.SAMPLE,
    "sample_n": Cut.SAMPLE,
    **dict.fromkeys(("tensor", "as_tensor", "asarray", "new_tensor", "new", "full", "scalar_tensor"), Cut.REWRAP),
}
_DISCRETE_DISTRIBUTIONS = (
    "Categorical",
    "Bernoulli",
    "Binomial",
    "Multinomial",
    "Poisson",
    "Geometric",
    "MixtureSameFamily",
)
_DISCRETE_DRAWS = frozenset({"multinomial", "bernoulli", "binomial", "poisson"})


def cut_made_by(operator: str, source: str = "") -> Cut:
    """`operator` is canonical, and has returned a tensor without its input's graph.

    For a sample, `source` is the distribution's class or the operator that drew it. No `rsample` mends a discrete one.
    """
    cut = _BY_OPERATOR.get(operator, Cut.NON_DIFFERENTIABLE)
    is_discrete = source in _DISCRETE_DRAWS or (source.endswith(_DISCRETE_DISTRIBUTIONS) and "Relaxed" not in source)
    return Cut.NON_DIFFERENTIABLE if cut is Cut.SAMPLE and is_discrete else cut
