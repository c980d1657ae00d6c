"""`keeper.py LIBRARIES FOLDER COMMAND...`: the parent of the user's program, which clears up whatever befalls gradpath.

A byte on standard input tells it to end the program's processes, and it answers by closing its output. When the input
closes, as it does if gradpath is killed, it also removes the folder. It is run by path, so that it starts at once.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import os
import runpy
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable

EXIT_FILE = "exit"
"""It appears in the folder when the program's first process ends, and holds its status."""
_CANNOT_RUN = 127
_SET_CHILD_SUBREAPER = 36
_JANITORS = ("multiprocessing.resource_tracker", "torch_shm_manager")
_PATIENCE_SECONDS = 6


def main(libraries: str, folder: str, *command: str) -> None:
    sys.path.append(libraries)
    for name in ("SIGTERM", "SIGHUP", "SIGINT"):
        signal.signal(getattr(signal, name, signal.SIGTERM), lambda *_: sys.exit(1))
    if sys.platform == "linux":  # An orphan in a session of its own then becomes our child, and not init's.
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        end_group = _start(command, folder)
        try:
            importlib.import_module("psutil")  # Now, while nobody is waiting for it.
            os.read(0, 1)
        finally:
            _end_descendants(end_group)
        os.close(1)
        os.close(2)
        os.read(0, 1)
    finally:
        _remove(folder)


def _start(command: tuple[str, ...], folder: str) -> Callable[[], None]:
    """Returns the function that ends the program's process group or job."""
    try:
        program = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=1,
            stderr=2,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", flush=True)
        _report(folder, _CANNOT_RUN)
        return lambda: None
    threading.Thread(target=_reap, args=(program, folder), daemon=True).start()
    if sys.platform == "win32":
        confine = runpy.run_path(os.path.join(os.path.dirname(__file__), "windows_job.py"))["confine"]
        end_job: Callable[[], None] = confine(program.pid)
        return end_job
    else:  # noqa: RET505 - mypy checks each platform's branch on that platform only
        return lambda: os.killpg(program.pid, signal.SIGKILL)


def _reap(program: subprocess.Popen[bytes], folder: str) -> None:
    if sys.platform == "win32":
        _report(folder, program.wait())
    else:
        with contextlib.suppress(ChildProcessError):
            while True:
                pid, status = os.wait()
                if pid == program.pid:
                    _report(folder, os.waitstatus_to_exitcode(status))


def _report(folder: str, status: int) -> None:
    with contextlib.suppress(OSError), open(os.path.join(folder, EXIT_FILE), "w") as file:
        file.write(f"{status}\n")


def _end_descendants(end_group: Callable[[], None]) -> None:
    import psutil

    def is_janitor(process: psutil.Process) -> bool:
        """Returns whether the process frees shared memory and semaphores once the others are gone."""
        return any(name in " ".join(process.cmdline()) for name in _JANITORS)

    for spared in (is_janitor, lambda _: False, lambda _: False):  # The last round catches one that was forking.
        family = psutil.Process().children(recursive=True)
        # Stopped first, so that none lives to complain of another's death.
        for act in (psutil.Process.suspend, psutil.Process.kill):
            for process in family:
                with contextlib.suppress(psutil.Error):
                    if not spared(process):
                        act(process)
        psutil.wait_procs(family, _PATIENCE_SECONDS)
    with contextlib.suppress(OSError):
        end_group()


def _remove(folder: str) -> None:
    for parent, subfolders, _ in os.walk(folder):  # The program may have made some of them read-only.
        for path in (os.path.join(parent, name) for name in subfolders):
            if not os.path.islink(path):
                with contextlib.suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
