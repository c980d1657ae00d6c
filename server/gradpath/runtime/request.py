"""What to run, and how."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from gradpath.runtime.probe.hosting.order import Steps
from gradpath.source.file import Content

DEFAULT_STEPS: Steps = "auto"
LONGEST_PREPARATION = 600.0
"""Without a timeout, a run waits so many seconds for the first backward call."""
LONGEST_TRAINING = 120.0
"""And the seconds that it goes on after that."""


class RunError(Exception):
    """gradpath could not do its job: no such file, function, device or interpreter, or no torch. For the user."""


@dataclass(frozen=True)
class RunRequest:
    file: str
    """A script, a module or a notebook. Empty if there is a `module`."""
    qualname: str | None = None
    """`train`, `Net.forward` or `Net`. None runs the whole file."""
    call: str | None = None
    """An expression to evaluate in the file's namespace, such as `Net(4)(torch.randn(2, 4))`.

    It is remembered for `qualname`. None uses the remembered one, and an empty string forgets that.
    """
    device: str = "auto"
    """`auto`, `cpu`, `cuda`, `cuda:N` or `mps`."""
    steps: Steps = DEFAULT_STEPS
    """Stop once every optimizer has stepped this often. `auto` goes on while steps are cheap, and `all` to the end."""
    timeout: float | None = None
    """It counts from the start of the run."""
    python: str | None = None
    """The user's interpreter. None means the one that runs gradpath."""
    arguments: tuple[str, ...] = ()
    """The script's `sys.argv[1:]`."""
    buffers: Mapping[str, Content] = field(default_factory=dict)
    """Unsaved text, or a notebook's cells, by absolute path, for the file and for what it imports."""
    directory: str | None = None
    """The program's working directory, and the root of its project. None means the current one."""
    module: str | None = None
    """What to run as `python -m` would."""
    can_ask: bool = False
    """A script that rejects its arguments, or a call that is wrong in itself, then ends as `NEEDS_ARGUMENTS`."""

    @property
    def anchor(self) -> str:
        """The path whose settings apply."""
        return os.path.abspath(self.file or os.path.join(self.directory or ".", "__main__.py"))


@dataclass(frozen=True)
class Listener:
    """Callbacks through which the caller follows a run, from any thread."""

    progress: Callable[[str], None] = lambda message: None
    """It is told when the phrase changes: `starting Python`, `step 2 on cpu`."""
    output: Callable[[str], None] = lambda text: None
    """What the program prints, on either stream."""
    cancelled: Callable[[], bool] = lambda: False
    """It is polled many times a second."""
