"""Whether a failure may be the device's doing, so that the run is worth repeating elsewhere."""

from __future__ import annotations

import linecache
import re
import traceback
from collections.abc import Iterator

from ..locating.sites import PROBE_FOLDER, TORCH_FOLDER
from ..records import DeviceFault

_RAISED_FOR_DEVICES = (RuntimeError, TypeError, ValueError, AssertionError)
_OUT_OF_MEMORY = re.compile(r"(CUDA|MPS|HIP)\b.*out of memory|_ALLOC_FAILED")
_TORCH_PHRASES = re.compile(
    r"same device|device type (tensor|for generator)|CUDA (error|in forked)|cannot pin|torch\.(cuda|mps)\.\w+Tensor"
    r"|CU(DNN|BLAS|SOLVER|FFT)_|'\w*(CUDA|MPS|Meta)' backend|[Ee]xpected .*\b(CPU|cpu) tensor|must be a CPU tensor"
)
_DEVICE_NAMES = re.compile(r"\b(cuda|cudnn|nvidia|mps|meta)\b", re.IGNORECASE)
_DEVICE_TEST = re.compile(r"\.(device|is_cuda|is_cpu)\b")


def device_fault(error: BaseException) -> DeviceFault | None:
    faults = {_judge(each) for each in chain_of(error)}
    return next((fault for fault in DeviceFault if fault in faults), None)


def _judge(error: BaseException) -> DeviceFault | None:
    # A worker's exception arrives as text, in whose traceback the source lines are indented.
    text = "\n".join(line for line in str(error).splitlines() if not line.startswith("  "))
    if type(error).__name__ == "OutOfMemoryError" or (isinstance(error, RuntimeError) and _OUT_OF_MEMORY.search(text)):
        return DeviceFault.OUT_OF_MEMORY
    if not isinstance(error, _RAISED_FOR_DEVICES) and type(error).__name__ != "ProcessRaisedException":
        return None
    frames = list(traceback.walk_tb(error.__traceback__))
    path, line = (frames[-1][0].f_code.co_filename, frames[-1][1]) if frames else ("", 0)
    is_torchs = path.startswith((TORCH_FOLDER, PROBE_FOLDER))  # Native code raises in the mode that called it.
    asserts_device = isinstance(error, AssertionError) and _DEVICE_TEST.search(linecache.getline(path, line))
    is_misplaced = _TORCH_PHRASES.search(text) or (is_torchs and _DEVICE_NAMES.search(text)) or asserts_device
    return DeviceFault.MISPLACED if is_misplaced else None


def chain_of(error: BaseException) -> Iterator[BaseException]:
    found = [error]
    for each in found:
        yield each
        members = getattr(each, "exceptions", ())
        linked = (each.__cause__, each.__context__, *(members if isinstance(members, tuple) else ()))
        found += [other for other in linked if isinstance(other, BaseException) and other not in found]
