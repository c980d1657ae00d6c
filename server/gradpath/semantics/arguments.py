"""Facts about operators that follow from their names and their parameters' names, and need no measuring."""

from __future__ import annotations

import re
from functools import cache

from gradpath.semantics.names import words
from gradpath_rules.flow.nodes import Arithmetic

NEVER_TENSORS = words("""
    dim dims dim0 dim1 axis size sizes shape keepdim dtype device p training eps reduction mode non_blocking
    start_dim end_dim chunks split_size split_size_or_sections scale_factor align_corners stride padding pad dilation
    groups kernel_size equation k num_classes normalized_shape memory_format dropout_p is_causal output_size shifts
    inplace ignore_index label_smoothing repeats out
    """)
INDICES = frozenset({"index", "indices", "key", "mask", "condition", "input"})
"""Parameters that get no gradient, yet decide the result."""

CONVERSIONS = words("to cuda cpu float double half bfloat16 type xpu to_empty")
"""These change a Module in place, and give a new tensor."""

SAVING_LABELS = (".cross_entropy", ".nll_loss", "CrossEntropyLoss", "NLLLoss")
"""They keep their class indices for backward."""

INTEGER_TYPE = re.compile(r"^torch\.(cuda\.)?(u?int\d*|long|short|bool|(Long|Int|Short|Byte|Char|Bool)Tensor)$")

ARITHMETIC = {
    name: arithmetic
    for arithmetic, names in {
        Arithmetic.SUM: "add",
        Arithmetic.DIFFERENCE: "sub",
        Arithmetic.PRODUCT: "mul",
        Arithmetic.QUOTIENT: "div",
        Arithmetic.REDUCTION: "sum mean nansum nanmean",
        Arithmetic.COLLECTION: "stack cat",
        Arithmetic.SAME: "neg clone to type type_as float double half bfloat16 cuda cpu view reshape squeeze unsqueeze"
        " flatten contiguous",
    }.items()
    for name in names.split()
}
"""It goes by canonical operator."""


@cache
def short_name(qualified: str) -> str:
    """`add` for `Tensor.__add__`, `Tensor.add_` and `torch.add`."""
    return qualified.rpartition(".")[2].strip("_")


def position_of(slot: int | str, parameters: tuple[str, ...]) -> int | str:
    """Returns an argument's place, also if it was given by keyword."""
    return parameters.index(slot) if slot in parameters else slot


def name_of(slot: int | str, parameters: tuple[str, ...]) -> int | str:
    """Returns the name of an argument's parameter, also if it was given by place."""
    return parameters[slot] if isinstance(slot, int) and slot < len(parameters) else slot
