"""One attempt at a run: starting the probe, following it, and ending it."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence

from gradpath.runtime import probe
from gradpath.runtime.launch import ending
from gradpath.runtime.launch.channels import Channels
from gradpath.runtime.launch.placement import Attempt
from gradpath.runtime.launch.process import MOST_OUTPUT, Program
from gradpath.runtime.launch.progress import describe_progress
from gradpath.runtime.probe.files.scratch import Scratch
from gradpath.runtime.probe.hosting.order import Order
from gradpath.runtime.probe.records import Status
from gradpath.runtime.request import LONGEST_PREPARATION, LONGEST_TRAINING, Listener, RunError, RunRequest
from gradpath.runtime.results.recording import Outcome

_PROBE = os.path.join(os.path.dirname(probe.__file__), "__main__.py")
_POLL_SECONDS = 0.05
_PEER_SECONDS = 10
"""How long the other processes may go without a backward call, once one has ended. They may be waiting for it."""
_PEER_SECONDS_AFTER_FAILURE = 2
_ENVIRONMENT = {
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8:backslashreplace",
    "TORCHDYNAMO_DISABLE": "1",  # Compiled code is not seen operation by operation.
    "TORCH_COMPILE_DISABLE": "1",
    "WANDB_MODE": "disabled",
    "MPLBACKEND": "Agg",  # `plt.show()` would wait for its window to be closed.
}


class Launcher:
    """All its attempts share the request's one timeout."""

    def __init__(
        self, request: RunRequest, sources: Mapping[str, str], roots: Sequence[str], listener: Listener
    ) -> None:
        self._request = request
        self._sources = sources
        self._roots = roots
        self._listener = listener
        self._python = request.python or sys.executable
        self._began = time.monotonic()

    def launch(self, attempt: Attempt) -> Outcome:
        folder = tempfile.mkdtemp(prefix="gradpath-")
        with contextlib.ExitStack() as stack:
            stack.callback(shutil.rmtree, folder, ignore_errors=True)  # In case the keeper never starts.
            scratch, order = Scratch(folder), self._order(attempt, folder)
            scratch.prepare()
            order.save()
            channels = Channels(order.records)
            program = stack.enter_context(contextlib.closing(self._start(attempt, order)))
            interruption, seconds = self._follow(program, channels)
            exit_status = program.exit_status
            program.end()
            channels.read()
            files = list(ending.describe_files(scratch))
        channels.join_forks()
        if not interruption:
            ending.check_start(channels.recordings, self._python, exit_status, program.tail)
        outcome = ending.conclude(channels.recordings, interruption, exit_status, seconds)
        if interruption is Status.TIMEOUT:
            limit = self._request.timeout or (LONGEST_TRAINING if _has_trained(channels) else LONGEST_PREPARATION)
            outcome.notes.append(f"Stopped at the timeout of {limit:g} s ({describe_progress(outcome.recordings)}).")
        outcome.notes += files
        if program.printed > MOST_OUTPUT:
            outcome.notes.append(f"The program's output was cut off after {MOST_OUTPUT:,} characters.")
        return outcome

    def _order(self, attempt: Attempt, folder: str) -> Order:
        request = self._request
        return Order(
            file=request.file,
            module=request.module,
            qualname=request.qualname,
            call=request.call,
            arguments=list(request.arguments),
            sources=dict(self._sources),
            roots=list(self._roots),
            directory=request.directory or ".",
            device=attempt.device,
            force_device=attempt.forced,
            steps=request.steps,
            folder=folder,
        )

    def _start(self, attempt: Attempt, order: Order) -> Program:
        environment = {**os.environ, **_ENVIRONMENT, **attempt.environment}
        command = [self._python, _PROBE, order.path]
        try:
            return Program(command, order.directory, environment, order.folder, self._listener.output)
        except OSError as error:
            raise RunError(f"cannot run in {error.filename or order.directory}: {error.strerror}") from error

    def _follow(self, program: Program, channels: Channels) -> tuple[Status | None, float]:
        """Returns the status that gradpath imposed, if any, and the seconds since torch was imported."""
        told, backwards, timeout = "", 0, self._request.timeout
        started = advanced = time.monotonic()
        deadline = self._began + timeout if timeout else started + LONGEST_PREPARATION
        while True:
            has_exited = program.exit_status is not None
            channels.look_at_processes()
            channels.read()
            now, recordings = time.monotonic(), channels.recordings
            if not any(each.started for each in recordings):
                started = now
            if (count := sum(each.backwards + each.steps for each in recordings)) != backwards:
                deadline = deadline if timeout or backwards else now + LONGEST_TRAINING
                backwards, advanced = count, now
            if any(each.refusal for each in recordings):
                return None, 0.0
            if has_exited or channels.is_closing:
                failed = any(each.failure for each in recordings)
                is_late = now > min(deadline, advanced + (_PEER_SECONDS_AFTER_FAILURE if failed else _PEER_SECONDS))
                if is_late or not channels.awaits_peers:
                    return None, now - started
            elif now > deadline:
                return Status.TIMEOUT, now - started
            else:
                advanced = now
            if (progress := describe_progress(recordings)) != told:
                self._listener.progress(told := progress)
            if self._listener.cancelled():
                return Status.CANCELLED, now - started
            time.sleep(_POLL_SECONDS)


def _has_trained(channels: Channels) -> bool:
    return any(each.backwards or each.steps for each in channels.recordings)
