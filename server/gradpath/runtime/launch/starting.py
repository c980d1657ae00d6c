"""Starting the first process of a run, in a scratch folder of its own."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from gradpath.runtime import probe
from gradpath.runtime.launch.placement import Attempt
from gradpath.runtime.launch.process import Program
from gradpath.runtime.probe.files.scratch import Scratch
from gradpath.runtime.probe.hosting.order import Order
from gradpath.runtime.request import RunError

_PROBE = os.path.join(os.path.dirname(probe.__file__), "__main__.py")
_ENVIRONMENT = {
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8:backslashreplace",
    "TORCHDYNAMO_DISABLE": "1",  # Compiled code is not seen operation by operation.
    "TORCH_COMPILE_DISABLE": "1",
    "WANDB_MODE": "disabled",
    "MPLBACKEND": "Agg",  # `plt.show()` would wait for its window to be closed.
}


class Ground(NamedTuple):
    """All that is settled once a process has started."""

    python: str
    directory: str
    environment: Mapping[str, str]

    @classmethod
    def of(cls, python: str, directory: str, attempt: Attempt) -> Ground:
        return cls(python, directory, {**os.environ, **_ENVIRONMENT, **attempt.environment})


class FirstProcess:
    def __init__(self, ground: Ground, order: Order) -> None:
        """The order's folder is made here. A blank order leaves the process waiting for `release`."""
        self.folder = tempfile.mkdtemp(prefix="gradpath-")
        self.order = replace(order, folder=self.folder)
        try:
            Scratch(self.folder).prepare()
            self.order.save()
            command = [ground.python, _PROBE, self.order.path]
            self.program = Program(command, ground.directory, ground.environment, self.folder)
        except OSError as error:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise RunError(f"cannot run in {error.filename or ground.directory}: {error.strerror}") from error

    def release(self, order: Order) -> None:
        """Raises `OSError`."""
        self.order = replace(order, folder=self.folder)
        self.order.save()
        with open(self.order.release, "w"):
            pass

    def close(self) -> None:
        try:
            self.program.close()
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)  # In case the keeper never started.
