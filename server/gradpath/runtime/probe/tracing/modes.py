"""The probe's own torch function modes."""

from __future__ import annotations

import contextlib
import re
import sys
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ..patches import Original, Patches

_UPDATE = re.compile("_(single|multi)_tensor_")
_current_mode: Any = getattr(torch.overrides, "_get_current_function_mode", lambda: None)
is_compiling: Any = getattr(torch.compiler, "is_compiling", lambda: False)


class ProbeMode(TorchFunctionMode):
    """The mode that sees torch's operations, other than those of an optimizer's update."""


def skip_updates(patches: Patches) -> None:
    """Even ignoring an operation takes time, and an update is dozens of them for each parameter."""
    for name, module in list(sys.modules.items()):
        if name.startswith("torch.optim."):
            for update in filter(_UPDATE.match, list(vars(module))):
                patches.wrap(module, update, _unobserved)


def keep_fast_paths(patches: Patches) -> None:
    """In inference these layers use fused kernels, which round differently, unless any mode is in place."""

    def forward(original: Original, module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        if module.training or torch.is_grad_enabled() or is_compiling():
            return original(module, *args, **kwargs)
        return _unobserved(original, module, *args, **kwargs)

    for layer in (torch.nn.MultiheadAttention, torch.nn.TransformerEncoderLayer, torch.nn.TransformerEncoder):
        patches.wrap(layer, "forward", forward)


def _unobserved(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    with contextlib.ExitStack() as stack:
        while isinstance(_current_mode(), ProbeMode):
            (mode := _current_mode()).__exit__(None, None, None)
            stack.callback(mode.__enter__)
        return original(*args, **kwargs)
