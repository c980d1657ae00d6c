"""What each torch operator and layer does to gradients, as measured on real torch."""

from __future__ import annotations

import json
from dataclasses import dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any

OPERATOR_TABLE = Path(__file__).with_name("operators.json")
LAYER_TABLE = Path(__file__).with_name("layers.json")


class Result(Enum):
    DIFFERENTIABLE = "differentiable"
    ZERO = "zero"
    """It has a graph, whose gradient is zero everywhere: `round`, `sign`, `bernoulli`."""
    NO_DERIVATIVE = "no-derivative"
    """It has a graph, but backward raises: `floor_divide`."""
    CUT = "cut"
    """A tensor that depends on the input's values and has no graph: `argmax`, `eq`, `long`, `detach`."""
    FRESH = "fresh"
    """A tensor that takes at most a shape or a type from its inputs: `zeros`, `randn_like`, `new_ones`."""
    PYTHON = "python"
    """The input's values as something other than a tensor: `item`, `tolist`, `numpy`, `allclose`."""
    METADATA = "metadata"
    """It is not a tensor, and is independent of the values: `size`, `dim`, `shape`, `is_tensor`."""
    OTHER = "other"
    """It is called for its effect, or not measurable: `backward`, `manual_seed`, `save`."""


class Alias(Enum):
    NEVER = "never"
    VIEW = "view"
    """Always shares the first input's memory: `view`, `transpose`, `detach`."""
    MAYBE = "maybe"
    """May be the first input itself, a view or a copy: `to`, `float`, `contiguous`, `reshape`."""


@dataclass(frozen=True, slots=True)
class Operator:
    name: str
    """`Tensor.div`, `torch.div`, `torch.nn.functional.relu`, `torch.linalg.norm`."""
    result: Result
    parameters: tuple[str, ...] = ()
    """The positional parameters of the usual overload. A method's first is `self`."""
    inert: frozenset[str] = frozenset()
    """Tensor parameters that only lend a shape, a type, an index or a mask: `other` of `type_as`, `index`."""
    outputs: tuple[tuple[str, Result], ...] = ()
    """Name (may be empty) and kind of each member, if some overload returns a tuple of fixed length."""
    always_tuple: bool = False
    """It is False for `max` or `unique`, which return a single tensor for some arguments."""
    returns_sequence: bool = False
    """Returns any number of tensors: `chunk`, `split`, `unbind`."""
    mutates: bool = False
    """It writes to its first input: `div_`, `copy_`."""
    pure: bool = False
    """It has no effect but its result, unless given `out=` or `inplace=True`. Drawing random numbers is no effect."""
    alias: Alias = Alias.NEVER
    saves_inputs: bool = False
    """Backward needs the first input's value, when that input alone requires grad: `sin`, `pow`, not `add`."""
    saves_others: bool = False
    """Backward needs one input's value for another's gradient: `mul`, `matmul`, `linear`."""
    saves_result: bool = False
    """Backward needs the result's value: `exp`, `relu`, `softmax`."""
    is_property: bool = False


@dataclass(frozen=True, slots=True)
class LayerKind:
    """A class of `torch.nn`, built with its default options."""

    name: str
    """`Linear`."""
    parameters: tuple[str, ...] = ()
    """The names are those that `named_parameters` lists."""
    arguments: tuple[str, ...] = ()
    """The constructor's positional parameters."""
    inputs: tuple[str, ...] = ()
    """The positional parameters of `forward`."""
    returns: str = "T"
    """The result's structure, with `T` for a tensor: `T`, `(T,T)`, `(T,(T,T))`. Empty for a container or a base."""
    saves_inputs: bool = False
    saves_result: bool = False
    returns_input: bool = False
    """The result may be the input or a view of it: `Identity`, `Dropout`, `Flatten`."""


@cache
def operator(name: str) -> Operator | None:
    """Look up `Tensor.div`, `torch.div` or `torch.nn.functional.relu`; None if torch has no such name."""
    row = _rows(OPERATOR_TABLE).get(name)
    if row is None:
        return None
    typed: dict[str, Any] = {
        "result": Result(row["result"]),
        "parameters": tuple(row.get("parameters", ())),
        "inert": frozenset(row.get("inert", ())),
        "outputs": tuple((member, Result(kind)) for member, kind in row.get("outputs", ())),
        "alias": Alias(row.get("alias", Alias.NEVER)),
    }
    return Operator(name, **(row | typed))


def function_names() -> list[str]:
    return [name for name in _rows(OPERATOR_TABLE) if not name.startswith("Tensor.")]


@cache
def layer_kind(name: str) -> LayerKind | None:
    """Look up `Linear`; None if `torch.nn` has no such Module class."""
    row = _rows(LAYER_TABLE).get(name)
    if row is None:
        return None
    typed: dict[str, Any] = {field: tuple(value) for field, value in row.items() if isinstance(value, list)}
    return LayerKind(name, **(row | typed))


@cache
def _rows(table: Path) -> dict[str, dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = json.loads(table.read_bytes())
    return rows
