"""The one spelling under which the tables list each of torch's names."""

from __future__ import annotations

import re
from functools import lru_cache

from gradpath.semantics.operators import layer_kind, operator

_RESPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"^torch\.(torch|functional)\.", "torch."),
        (r"^torch\.nn\.(modules(\.[a-z_]+)?|parameter)\.([A-Z]\w*)$", r"torch.nn.\3"),
        (r"^torch\.autograd\.(variable|function)\.([A-Z]\w*)$", r"torch.autograd.\2"),
        (r"^torch\.autograd(\.grad_mode)?\.(no_grad|enable_grad|set_grad_enabled|inference_mode)$", r"torch.\2"),
        (r"^torch\.nn\.utils\.(clip_grad|spectral_norm|weight_norm|convert_parameters)\.", "torch.nn.utils."),
        (r"^torch\.cuda\.(\w+Tensor)$", r"torch.\1"),
        (r"^torch\.optim\.(?!lr_scheduler|swa_utils)[a-z_]+\.([A-Z]\w*)$", r"torch.optim.\1"),
    )
]


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


@lru_cache(maxsize=4096)
def canonical_path(dotted: str) -> str:
    if dotted.startswith("torch."):
        for pattern, replacement in _RESPELLINGS:
            dotted = pattern.sub(replacement, dotted)
    return dotted


def is_torch_name(dotted: str) -> bool:
    package, _, name = dotted.rpartition(".")
    if package == "torch.nn":
        return name == "Parameter" or layer_kind(name) is not None
    return package.startswith("torch") and (operator(dotted) is not None or dotted == "torch.nn")
