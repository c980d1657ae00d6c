"""Which line of the user's switched gradients off."""

from __future__ import annotations

import inspect
from types import FrameType

from .sites import PROBE_FOLDER, TORCH_FOLDER, Sites, caller


class GradMode:
    def __init__(self, sites: Sites) -> None:
        self._sites = sites
        self._decorators: dict[tuple[str, int], int] = {}
        self._suspended: list[int] = []
        self.cause = sites.outside.id

    def switch(self, enabled: bool) -> None:
        """Call it when the mode really changes."""
        frames = _torch_frames()
        leaving = any(frame.f_code.co_name == "__exit__" for frame in frames)
        if enabled and not leaving:
            self._suspended.append(self.cause)
        elif not enabled and leaving:  # The end of an `enable_grad` block: the outer `no_grad` holds again.
            self.cause = self._suspended.pop() if self._suspended else self.cause
        elif not enabled:
            stack = self._sites.frames()
            self.cause = self._decorator(frames) or (stack[-1][1] if stack else self._sites.outside).id

    def _decorator(self, frames: list[FrameType]) -> int | None:
        """The first line of the user's function, if the switch is a decorator on it."""
        wrapper = next((frame for frame in frames if "func" in frame.f_code.co_freevars), None)
        code = wrapper and getattr(inspect.unwrap(wrapper.f_locals["func"]), "__code__", None)
        if not code or not self._sites.is_users(code.co_filename):
            return None
        key = code.co_filename, code.co_firstlineno
        if key not in self._decorators:
            self._decorators[key] = self._sites.at(*key).id
        return self._decorators[key]


def _torch_frames() -> list[FrameType]:
    frames = []
    frame = caller(skipping=(PROBE_FOLDER,))
    while frame and frame.f_code.co_filename.startswith(TORCH_FOLDER):
        frames.append(frame)
        frame = frame.f_back
    return frames
