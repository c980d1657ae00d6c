"""Reading the records of a run's processes as they are written, and telling when they have all had their say."""

from __future__ import annotations

import os
import pickle
import tempfile
import time
from pathlib import Path

import psutil

from gradpath.runtime.probe.records import Decoder, Forked, Record, Status
from gradpath.runtime.request import RunError
from gradpath.runtime.results.recording import Recording

_IDLE_SECONDS = 1


class _Channel:
    def __init__(self, path: Path) -> None:
        self.recording = Recording()
        self._path = path
        self._decoder = Decoder()
        self._position = 0

    def read(self) -> None:
        if self._path.stat().st_size > self._position:
            with self._path.open("rb") as file:
                file.seek(self._position)
                data = file.read()
            self._position += len(data)
            try:
                for record in self._decoder.feed(data):
                    self.recording.add(record)
            except pickle.UnpicklingError as error:
                folder = tempfile.gettempdir()
                raise RunError(f"the run's records are damaged ({error}). Is the disk of {folder} full?") from error


class Channels:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._channels: dict[str, _Channel] = {}
        self._busy_at: dict[Recording, float] = {}

    @property
    def recordings(self) -> list[Recording]:
        return [channel.recording for channel in self._channels.values()]

    def read(self) -> None:
        for name in sorted(os.listdir(self._folder)):
            if name not in self._channels:
                self._channels[name] = _Channel(Path(self._folder, name))
            self._channels[name].read()

    def join_forks(self) -> None:
        """Gives each forked process that matters the records that it carries on from."""
        for recording in self.recordings:
            if recording.trains or recording.failure:
                recording.inherited = self._inheritance(recording)

    @property
    def is_closing(self) -> bool:
        """The first process has ended, or any has been stopped."""
        return any(each.ended and (each.is_first or each.status is Status.STOPPED) for each in self.recordings)

    def look_at_processes(self) -> None:
        for recording in self.recordings:
            if recording.started and not (recording.ended or recording.vanished_at):
                try:
                    status = psutil.Process(recording.started.pid).status()
                except psutil.Error:
                    status = psutil.STATUS_ZOMBIE
                if status == psutil.STATUS_ZOMBIE:
                    recording.vanished_at = time.time()
                elif status != psutil.STATUS_SLEEPING:
                    self._busy_at[recording] = time.time()

    @property
    def awaits_peers(self) -> bool:
        """A process is left that trains, or is busy and was started along with one that has been stopped."""
        stopped = [each for each in self.recordings if each.status is Status.STOPPED and each.has_trained]
        parents = {each.started.parent_pid for each in stopped if each.started}
        busy = [each for each, when in self._busy_at.items() if time.time() < when + _IDLE_SECONDS]
        running = [each for each in self.recordings if not (each.ended or each.vanished_at)]
        return any(
            each.trains or (each in busy and each.started and each.started.parent_pid in parents) for each in running
        )

    def _inheritance(self, recording: Recording) -> list[Record]:
        if not isinstance(fork := recording.records[0], Forked):
            return []
        parent = self._channels[fork.channel].recording
        return [*self._inheritance(parent), *parent.records[: fork.records]]
