"""The program's processes and its scratch folder, neither of which outlives the run."""

from __future__ import annotations

import codecs
import contextlib
import importlib.util
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from gradpath.runtime.launch import keeper

MOST_OUTPUT = 1_000_000
"""Characters that are passed on. The rest is read and dropped, so that the program never blocks."""
_TAIL = 2000
_DRAIN_SECONDS = 10


class Program:
    """Runs a command under a keeper, which takes over the folder."""

    def __init__(self, command: Sequence[str], directory: str, environment: Mapping[str, str], folder: str) -> None:
        self.tail = ""
        self.printed = 0
        self._output: Callable[[str], None] = lambda text: None
        self._exit_file = Path(folder, keeper.EXIT_FILE)
        self._keeper = subprocess.Popen(
            [sys.executable, "-I", "-S", keeper.__file__, _folder_holding("psutil"), folder, *command],
            cwd=directory,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._pump = threading.Thread(target=self._pass_on, name="run output", daemon=True)

    def listen(self, output: Callable[[str], None]) -> None:
        """Starts to pass on what the program prints. Until then, that waits in the pipe."""
        self._output = output
        self._pump.start()

    @property
    def exit_status(self) -> int | None:
        """Returns the status of the first process, or None while it runs."""
        with contextlib.suppress(OSError):
            if (text := self._exit_file.read_text()).endswith("\n"):
                return int(text)
        return self._keeper.poll()

    def end(self) -> None:
        """Ends every process, and leaves the folder to be read."""
        assert self._keeper.stdin
        with contextlib.suppress(OSError):
            self._keeper.stdin.write(b".")
        self._pump.join(_DRAIN_SECONDS)

    def close(self) -> None:
        assert self._keeper.stdin
        self._keeper.stdin.close()
        self._keeper.wait()
        if self._pump.ident is None and self._keeper.stdout:
            self._keeper.stdout.close()

    def _pass_on(self) -> None:
        assert self._keeper.stdout
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with self._keeper.stdout as pipe:
            while chunk := pipe.read(1 << 16):
                text = decoder.decode(chunk)
                if self.printed < MOST_OUTPUT:
                    with contextlib.suppress(OSError):
                        self._output(text[: MOST_OUTPUT - self.printed])
                self.printed += len(text)
                self.tail = (self.tail + text)[-_TAIL:]


def _folder_holding(package: str) -> str:
    spec = importlib.util.find_spec(package)
    assert spec and spec.origin
    return os.path.dirname(os.path.dirname(spec.origin))
