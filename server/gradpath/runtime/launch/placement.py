"""Where to run, and where to try next when the device is what broke the program."""

from __future__ import annotations

import re
from typing import NamedTuple

from gradpath.runtime.probe.records import DeviceFault, Failure
from gradpath.runtime.request import RunError

_DEVICE = re.compile(r"auto|cpu|mps|cuda(:\d+)?")


class Attempt(NamedTuple):
    device: str
    forced: bool = True
    """The device is torch's default, so that code which names none runs there too."""

    @property
    def environment(self) -> dict[str, str]:
        """Returns the variables that place a run. On the CPU, `cuda.is_available()` must say no."""
        return {"CUDA_VISIBLE_DEVICES": "-1"} if self.device == "cpu" else {}


def first_attempt(wanted: str) -> Attempt:
    if not _DEVICE.fullmatch(wanted):
        raise RunError(f"unknown device `{wanted}`: expected auto, cpu, cuda, cuda:N or mps")
    return Attempt(wanted)


def fall_back(attempt: Attempt, device: str, failure: Failure) -> tuple[Attempt, str] | None:
    """The next attempt and the reason for it, if running on `device` may be why the program failed."""
    if device == "cpu" or failure.device_fault is None:
        return None
    if failure.device_fault is DeviceFault.OUT_OF_MEMORY:
        return Attempt("cpu"), f"Memory ran out on {device}, so the run was repeated on the CPU."
    error = failure.message.partition("\n")[0].rstrip(".")
    if attempt.forced:
        reason = f"With every tensor on {device} the code failed ({error}), so it was left to place them itself."
        return Attempt(device, forced=False), reason
    return Attempt("cpu"), f"On {device} the code failed ({error}), so the run was repeated on the CPU."
