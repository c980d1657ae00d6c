"""The probe in one process of a launched run, and the ways in which that process ends."""

from __future__ import annotations

import os
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

from torch.utils.data import get_worker_info

from ..locating.sites import PROBE_FOLDER, caller
from ..notes import Notes
from ..patches import Original
from ..records import Ended, Heartbeat, Started, Status
from ..tracing.probe import Probe
from . import devices, failure, limits
from .host import Host
from .sources import is_unsaved

_MOST_UNWATCHED_BEATS = 5


class Session:
    """One process's part in a run, which lasts as long as the process does."""

    def __init__(self, host: Host, is_first: bool, main_file: str | None = None) -> None:
        order, channel = host.order, host.channel
        self.host = host
        self.notes = Notes(channel.send)
        self.on_enough: Callable[[str], None] = self.stop
        self._has_ended = False
        self._unwatched_beats = 0
        self._started = time.perf_counter()
        try:
            self._device = devices.place(order, is_first, self.notes, host.patches)
        except devices.NoSuchDevice as error:
            host.refuse(str(error))
        channel.send(Started(self._device, is_first, os.getpid(), os.getppid()))
        main_file = main_file or order.file or getattr(sys.modules["__main__"], "__file__", None) or sys.argv[0]
        self.probe = host.patches.enter_context(Probe(channel.send, main_file, filter(None, [order.file])))
        self._limits = limits.Limits(self.probe, order.steps)
        self.probe.training.before_training = host.downloads.publish
        self.probe.training.after_progress = self._check_progress
        self.probe.observer.after_operation = self._check_size
        host.stop = self.stop
        host.patches.wrap(warnings, "showwarning", _show_warning)
        host.on_exit = self._report_exit
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._fork)
        if not is_first and is_unsaved(sys.argv[0], order.sources) and sys.argv[0] in sys.orig_argv:
            self.notes.say(f"Child processes ran {os.path.basename(sys.argv[0])} without its unsaved changes.")
        channel.pulse = self._pulse
        channel.flush()
        channel.go_live()

    def finish(self) -> NoReturn:
        self.host.close(self._ending(None))

    def fail(self, error: BaseException) -> NoReturn:
        failure.show(error)
        self.host.close(self._ending(error))

    def ask(self, call: str, reason: str) -> NoReturn:
        self.host.close(Ended(Status.NEEDS_ARGUMENTS, self._seconds, reason, call=call))

    def stop(self, reason: str) -> NoReturn:
        if threading.get_ident() == self.probe.recorder.thread:
            self.probe.settle(mid_statement=True)
        self.host.close(Ended(Status.STOPPED, self._seconds, reason))

    @property
    def _seconds(self) -> float:
        return time.perf_counter() - self._started

    def _ending(self, error: BaseException | None) -> Ended:
        self._has_ended = True
        self.host.downloads.publish()
        if error is None:
            self.probe.settle()
            return Ended(Status.FINISHED, self._seconds)
        recorder = self.probe.recorder
        recorder.names.abandon(failure.frames_of(error))
        described = failure.describe(error, recorder.sites, self.probe.training.last_error)
        self.probe.settle()
        return Ended(Status.RAISED, self._seconds, failure=described)

    def _check_progress(self) -> None:
        self.host.channel.flush()
        if reason := self._limits.reason_to_stop():
            self.on_enough(reason)

    def _check_size(self) -> None:
        if self.probe.recorder.values.count >= limits.MOST_NODES:
            self.on_enough(f"Stopped after {limits.MOST_NODES:,} distinct tensor operations.")

    def _pulse(self) -> Heartbeat:
        recorder = self.probe.recorder
        self._unwatched_beats += bool(recorder.gradients.unwatched) and not self.probe.training.tally.backwards
        if self._unwatched_beats > _MOST_UNWATCHED_BEATS:
            self.probe.report_models()
            self.stop("Stopped, because the training is out of sight.")
        frame = sys._current_frames().get(recorder.thread or 0)
        lines = ((each.f_code.co_filename, line) for each, line in (traceback.walk_stack(frame) if frame else ()))
        path, line = next(((path, line) for path, line in lines if line and recorder.sites.is_users(path)), ("", 0))
        return Heartbeat(recorder.pace.operations, (recorder.sites.absolute(path), line) if path else None)

    def _report_exit(self, error: BaseException | None) -> None:
        """A child exits by itself, and its parent decides what follows."""
        if not self._has_ended and get_worker_info() is None:
            self.host.channel.send(self._ending(error and failure.cause_of_exit(error)))
            self.host.channel.flush()

    def _fork(self) -> None:
        self._started = time.perf_counter()
        self.on_enough = self.stop
        self.probe.training.forget()
        self.host.channel.send(Started(self._device, False, os.getpid(), os.getppid()))


def _show_warning(original: Original, message: Any, category: Any, path: str, line: int, *rest: Any) -> None:
    """torch blames its caller, which is now the probe."""
    if path.startswith(PROBE_FOLDER) and (frame := caller(skipping=(PROBE_FOLDER, warnings.__file__))):
        path, line = frame.f_code.co_filename, frame.f_lineno
    original(message, category, path, line, *rest)
