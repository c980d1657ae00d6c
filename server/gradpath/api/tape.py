"""The records of a watch, and the text that they refer to."""

from __future__ import annotations

import linecache
import os
import sys

from gradpath.runtime.probe.records import Record, Sample, Site
from gradpath.runtime.results.recording import Place, Recording

_MOST_SAMPLES = 96
_ENDS = 24
"""So many samples at the start and at the end are never dropped."""


class Tape:
    def __init__(self, file: str, line: int) -> None:
        self.recording = Recording()
        self.texts: dict[str, str] = {}
        """The text of each cell that took part, under the name by which it is shown."""
        self.anchor = Place(self._shown(os.path.abspath(file)), line)
        self._samples: list[Sample] = []

    def add(self, record: Record) -> None:
        if isinstance(record, Site):
            record = record._replace(path=self._shown(record.path))
        self.recording.add(record)
        if isinstance(record, Sample):
            self._samples.append(record)
            if len(self._samples) > _MOST_SAMPLES:
                self._thin()

    def _thin(self) -> None:
        """Drops every second sample of the middle, so that a long watch takes no more memory than a short one."""
        dropped = self._samples[_ENDS:-_ENDS:2]
        for sample, following in zip(dropped, self._samples[_ENDS + 1 :: 2], strict=False):
            following.fed.update(sample.fed)
        del self._samples[_ENDS:-_ENDS:2]
        identities = set(map(id, dropped))
        self.recording.records[:] = [each for each in self.recording.records if id(each) not in identities]

    def _shown(self, path: str) -> str:
        """A cell is compiled under a made-up path. It is shown as a traceback would name it."""
        name = path if path in linecache.cache else os.path.basename(path)
        if name not in linecache.cache or (os.path.isfile(path) and "ipykernel_" not in path):
            return path
        shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
        label = shell and shell.compile.format_code_name(name)
        shown = os.path.abspath(" ".join(label) if label else os.path.basename(name))
        self.texts[shown] = "".join(linecache.getlines(name))
        return shown
