"""Reading the records of a run's processes as they are written, and telling when they have all had their say."""

from __future__ import annotations

import os
from pathlib import Path

from psutil import pid_exists

from gradpath.runtime.probe.records import Decoder, Forked, Record, Status
from gradpath.runtime.results.recording import Recording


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
            for record in self._decoder.feed(data):
                self.recording.add(record)


class Channels:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._channels: dict[str, _Channel] = {}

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

    @property
    def awaits_peers(self) -> bool:
        """Whether a process is still at work that trains, or was started along with one that has been stopped."""
        stopped = [each for each in self.recordings if each.status is Status.STOPPED and each.backwards]
        parents = {each.started.parent_pid for each in stopped if each.started}
        running = [each for each in self.recordings if not each.ended and each.started and pid_exists(each.started.pid)]
        return any(each.trains or (each.started and each.started.parent_pid in parents) for each in running)

    def _inheritance(self, recording: Recording) -> list[Record]:
        if not isinstance(fork := recording.records[0], Forked):
            return []
        parent = self._channels[fork.channel].recording
        return [*self._inheritance(parent), *parent.records[: fork.records]]
