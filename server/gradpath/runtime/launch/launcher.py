"""One attempt at a run: starting the probe, following it, and ending it."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Mapping, Sequence

from gradpath.runtime.launch import ending
from gradpath.runtime.launch.channels import Channels
from gradpath.runtime.launch.placement import Attempt
from gradpath.runtime.launch.process import MOST_OUTPUT, Program
from gradpath.runtime.launch.progress import describe_progress
from gradpath.runtime.launch.spare import Spare
from gradpath.runtime.launch.starting import FirstProcess, Ground
from gradpath.runtime.probe.files.scratch import Scratch
from gradpath.runtime.probe.hosting.order import Order, Usage
from gradpath.runtime.probe.records import Status
from gradpath.runtime.request import LONGEST_PREPARATION, LONGEST_TRAINING, Listener, RunRequest
from gradpath.runtime.results.recording import Outcome

_POLL_SECONDS = 0.02
_PEER_SECONDS = 10
"""How long the other processes may go without a backward call, once one has ended. They may be waiting for it."""
_PEER_SECONDS_AFTER_FAILURE = 2


class Launcher:
    """All its attempts share the request's one timeout."""

    def __init__(
        self,
        request: RunRequest,
        sources: Mapping[str, str],
        roots: Sequence[str],
        usages: Sequence[Usage],
        listener: Listener,
    ) -> None:
        self._request = request
        self._sources = sources
        self._roots = roots
        self._usages = usages
        self._listener = listener
        self._python = request.python or sys.executable
        self._began = time.monotonic()

    def ground(self, attempt: Attempt) -> Ground:
        return Ground.of(self._python, self._request.directory or ".", attempt)

    def launch(self, attempt: Attempt, spare: Spare | None = None) -> Outcome:
        ground, order = self.ground(attempt), self._order(attempt)
        waiting = spare.take(ground, order) if spare else None
        with contextlib.closing(waiting or FirstProcess(ground, order)) as first:
            program, channels = first.program, Channels(first.order.records)
            program.listen(self._listener.output)
            interruption, seconds = self._follow(program, channels)
            exit_status = program.exit_status
            program.end()
            channels.read()
            files = list(ending.describe_files(Scratch(first.folder)))
        if waiting and not (interruption or any(each.started for each in channels.recordings)):
            return self.launch(attempt)  # It was out of date, or had died. None of the user's code has run.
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

    def _order(self, attempt: Attempt) -> Order:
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
            folder="",
            usages=list(self._usages),
            can_ask=request.can_ask,
        )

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
