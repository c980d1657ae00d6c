"""Which modules are running, and which library calls are in progress, as the stack shows it."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FrameType

import torch

from .sites import PROBE_FOLDER, TORCH_FOLDER, caller

_LOADING = frozenset(("load_state_dict", "from_pretrained"))


def running_modules() -> list[torch.nn.Module]:
    """Returns them innermost first."""
    calls = (frame for frame in _frames() if frame.f_code.co_name == "_call_impl")
    owners = (frame.f_locals.get("self") for frame in calls if frame.f_code.co_filename.startswith(TORCH_FOLDER))
    return [owner for owner in owners if isinstance(owner, torch.nn.Module)]


def is_loading() -> bool:
    return any(frame.f_code.co_name in _LOADING for frame in _frames())


def constructing_file(value: object) -> str:
    """The file that called the class of an object which is being built."""
    frame = caller(skipping=(PROBE_FOLDER,))
    while frame and is_constructor_of(frame, value):
        frame = frame.f_back
    return frame.f_code.co_filename if frame else ""


def is_constructor_of(frame: FrameType, value: object) -> bool:
    code = frame.f_code
    return code.co_name == "__init__" and code.co_argcount > 0 and frame.f_locals.get(code.co_varnames[0]) is value


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back
