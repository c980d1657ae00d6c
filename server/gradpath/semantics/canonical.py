"""One name for each operator, however it is spelt: `x.softmax`, `F.softmax` and `nn.Softmax` are all `softmax`."""

from __future__ import annotations

import re
from functools import cache

from gradpath.semantics.operators import function_names

_BINARY = "add|sub|mul|div|truediv|floordiv|mod|pow|matmul|and|or|xor|lshift|rshift"
_SPECIAL_METHOD = re.compile(rf"__[ir]?({_BINARY})__")
_REFLECTED = re.compile(rf"__r({_BINARY})__|rsub")
_SYNONYMS = {
    synonym: name
    for name, synonyms in {
        "sub": "subtract rsub",
        "mul": "multiply",
        "div": "truediv divide true_divide",
        "floor_divide": "floordiv",
        "remainder": "mod",
        "neg": "negative",
        "abs": "absolute",
        "cat": "concat concatenate",
        "clamp": "clip",
        "sigmoid": "expit",
        "acos": "arccos",
        "asin": "arcsin",
        "atan": "arctan",
        "gt": "greater",
        "ge": "greater_equal",
        "lt": "less",
        "le": "less_equal",
        "ne": "not_equal",
    }.items()
    for synonym in synonyms.split()
}
_LAYERS = {
    "BCELoss": "binary_cross_entropy",
    "BCEWithLogitsLoss": "binary_cross_entropy_with_logits",
    "SyncBatchNorm": "batch_norm",
}


@cache
def canonical_operator(qualified: str) -> str:
    """`qualified` is a name of the operator table. An in-place method counts as the operator that it applies."""
    name = qualified.rpartition(".")[2]
    name = special[1] if (special := _SPECIAL_METHOD.fullmatch(name)) else name.strip("_")
    return _SYNONYMS.get(name, name)


@cache
def canonical_layer(layer: str) -> str:
    """Returns the function that a class of `torch.nn` applies, or else the class's name in lower case."""
    name = layer.removeprefix("Lazy").lower()
    spellings = name, name.removesuffix("loss"), re.sub(r"\dd$", "", name)
    functions = _by_letters()
    return _LAYERS.get(layer) or next((functions[each] for each in spellings if each in functions), name)


def is_reflected(qualified: str) -> bool:
    """`1 - x` reaches torch as `x.__rsub__(1)`, with its operands the other way round."""
    return _REFLECTED.fullmatch(qualified.rpartition(".")[2]) is not None


@cache
def _by_letters() -> dict[str, str]:
    names = (canonical_operator(name) for name in function_names() if name.rpartition(".")[2].islower())
    return {name.replace("_", ""): name for name in names}
