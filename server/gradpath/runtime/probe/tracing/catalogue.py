"""What to do about each function that torch hands to a mode."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple

import torch


class Action(Enum):
    IGNORE = auto()
    COMPUTE = auto()
    INITIALISE = auto()
    TO_PYTHON = auto()
    SET_FLAG = auto()
    SET_DATA = auto()
    READ_GRAD = auto()
    SET_GRAD = auto()
    RETAIN_GRAD = auto()
    SET_GRAD_MODE = auto()
    BACKWARD = auto()


class Risk(Enum):
    """How an operation may come to give a NaN or an infinity."""

    NONE = auto()
    """It only rearranges values, or leaves them unset."""
    LOW = auto()
    ENTRY = auto()
    """Data meets what learns here."""
    SINGULAR = auto()
    """It or its derivative has a pole or overflows."""


class Function(NamedTuple):
    name: str
    """The name is that of the operator table: `Tensor.div`, `torch.nn.functional.relu`."""
    action: Action
    writes: bool
    """To its first argument."""
    word: str = ""
    """`div` for `Tensor.div_`, and `truediv` for `Tensor.__truediv__`."""
    risk: Risk = Risk.NONE


_ACTIONS = {
    **dict.fromkeys(("item", "tolist", "numpy", "__array__", "__float__", "__int__", "__complex__"), Action.TO_PYTHON),
    **dict.fromkeys(("requires_grad_", "requires_grad.__set__"), Action.SET_FLAG),
    **dict.fromkeys(("backward", "grad"), Action.BACKWARD),
    "data.__set__": Action.SET_DATA,
    "grad.__get__": Action.READ_GRAD,
    **dict.fromkeys(("grad.__set__", "grad.__delete__"), Action.SET_GRAD),
    "retain_grad": Action.RETAIN_GRAD,
    "_set_grad_enabled": Action.SET_GRAD_MODE,
    **dict.fromkeys(
        (
            *("size", "dim", "numel", "nelement", "stride", "element_size", "data_ptr", "get_device", "device"),
            *("is_floating_point", "is_complex", "is_contiguous", "ndimension", "register_hook"),
            *("__len__", "__hash__", "__bool__", "__index__", "__repr__", "__format__", "__reduce_ex__"),
            *("__setstate__", "__deepcopy__", "_parse_to", "_has_compatible_shallow_copy_type", "share_memory_"),
        ),
        Action.IGNORE,
    ),
}
_RISKS = {
    word: risk
    for risk, words in {
        Risk.NONE: """empty empty_like new_empty empty_strided resize view view_as reshape flatten unflatten squeeze
            unsqueeze transpose permute t expand expand_as contiguous detach split chunk unbind""",
        Risk.ENTRY: "linear conv1d conv2d conv3d matmul mm bmm addmm sub rsub gru lstm mse_loss l1_loss smooth_l1_loss",
        Risk.SINGULAR: """sqrt rsqrt pow rpow log log2 log10 log1p xlogy logit div truediv rdiv rtruediv reciprocal exp
            acos arccos asin arcsin acosh atanh atan2 norm linalg_norm linalg_vector_norm std var hypot cdist prod
            normalize cosine_similarity logsumexp cross_entropy nll_loss kl_div ctc_loss binary_cross_entropy
            linalg_svd linalg_eigh linalg_cholesky linalg_inv linalg_solve linalg_det logdet inverse svd""",
    }.items()
    for word in words.split()
}
_TENSOR_PROPERTIES = {"data", "T", "mT", "H", "mH", "real", "imag"}
_WRITING_METHODS = {"__setitem__", "__iand__", "__ior__", "__ixor__", "__ipow__", "__ifloordiv__", "__imod__"}


@cache
def describe(function: Callable[..., Any]) -> Function:
    short = getattr(function, "__name__", "function")
    if short in ("__get__", "__set__", "__delete__"):
        attribute = getattr(getattr(function, "__self__", None), "__name__", "")
        computes = short == "__get__" and attribute in _TENSOR_PROPERTIES
        action = Action.COMPUTE if computes else _ACTIONS.get(f"{attribute}.{short}", Action.IGNORE)
        return Function(f"Tensor.{attribute}", action, writes=False)
    module = getattr(function, "__module__", None) or ""
    resolved = None
    with contextlib.suppress(Exception), warnings.catch_warnings():  # The function's own name is the fallback.
        warnings.simplefilter("ignore")  # Older versions warn of their own deprecated names as they build the table.
        resolved = torch.overrides.resolve_name(function)
    name = (resolved or f"{module or 'torch'}.{short}").replace("torch.Tensor.", "Tensor.")
    if module.endswith((".nn.init", "_ops.profiler")) or (short.startswith("_foreach_") and short.endswith("_")):
        return Function(name, Action.INITIALISE if module.endswith(".nn.init") else Action.IGNORE, writes=True)
    writes = short in _WRITING_METHODS or (short.endswith("_") and not short.endswith("__"))
    word = short.strip("_")
    return Function(name, _ACTIONS.get(short, Action.COMPUTE), writes, word, _RISKS.get(word, Risk.LOW))
