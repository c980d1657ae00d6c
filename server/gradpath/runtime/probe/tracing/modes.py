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


class ProbeMode(TorchFunctionMode):
    """The mode that sees torch's operations, other than those of an optimizer's update."""


def skip_updates(patches: Patches) -> None:
    """Even ignoring an operation takes time, and an update is dozens of them for each parameter."""
    current: Any = getattr(torch.overrides, "_get_current_function_mode", lambda: None)

    def unobserved(original: Original, /, *args: Any, **kwargs: Any) -> Any:
        with contextlib.ExitStack() as stack:
            while isinstance(current(), ProbeMode):
                (mode := current()).__exit__(None, None, None)
                stack.callback(mode.__enter__)
            return original(*args, **kwargs)

    for name, module in list(sys.modules.items()):
        if name.startswith("torch.optim."):
            for update in filter(_UPDATE.match, list(vars(module))):
                patches.wrap(module, update, unobserved)
