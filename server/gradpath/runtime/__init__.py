"""Runs the user's code under the probe, and interprets what it saw. The command line and the lens share this API."""

from gradpath.runtime.launch.spare import Spare
from gradpath.runtime.remembered import remembered_call
from gradpath.runtime.request import Listener, RunError, RunRequest
from gradpath.runtime.results.result import Arguments, LayerResult, RunResult, State, Status, TensorResult
from gradpath.runtime.runnables import Runnable, runnable_at, runnables
from gradpath.runtime.runner import run

__all__ = [
    "Arguments",
    "LayerResult",
    "Listener",
    "RunError",
    "RunRequest",
    "RunResult",
    "Runnable",
    "Spare",
    "State",
    "Status",
    "TensorResult",
    "remembered_call",
    "run",
    "runnable_at",
    "runnables",
]
