"""The probe: a context manager that records what autograd does inside it, and leaves torch as it found it."""

from __future__ import annotations

import threading
from collections.abc import Iterable

from ..locating.sites import Sites
from ..patches import Patches
from ..records import Counted, Sink, UnwatchedBackward
from .interception import Interception
from .observer import Observer
from .operations import Operations
from .recorder import Recorder
from .regime import Regime
from .training import Training


class Probe:
    """A context manager that traces its thread and sends each record to the sink. It never ends the program."""

    def __init__(self, sink: Sink, main_file: str, users_files: Iterable[str] = ()) -> None:
        """`main_file` stands for code with no frame of the user's. `users_files` are theirs, wherever they lie."""
        self.recorder = Recorder(sink, Sites(sink, main_file, users_files))
        self.operations = Operations(self.recorder)
        self.training = Training(self.recorder)
        self.observer = Observer(self.recorder, self.operations, self.training)
        self._regime = Regime(self.recorder)
        self._patches = Patches()

    def __enter__(self) -> Probe:
        patches = self._patches
        patches.callback(self.recorder.gradients.close)
        Interception(self.recorder, self.operations, self.training, self.observer).install(patches)
        self._regime.install(patches)
        with self.recorder.notes.feature("operations cannot be recorded"):
            patches.enter_context(self.observer)
        self.recorder.thread = threading.get_ident()
        return self

    def __exit__(self, *exception: object) -> None:
        self.settle()
        self.recorder.thread = None
        self._patches.close()
        self.recorder.names.release()
        self.recorder.sites.release()

    def settle(self, mid_statement: bool = False) -> None:
        """Sends the names and models that are not sent yet. A statement that is cut short has assigned nothing."""
        with self.recorder:
            if self.recorder.pace.traces:
                self.recorder.locate(None if mid_statement else [])
        self.report_models()

    def report_models(self) -> None:
        with self.recorder:
            self.recorder.inventory.survey()
            self.training.announce_rank()
            self.recorder.sampler.flush()
            self._regime.settle()
            self.recorder.sink(Counted(self.recorder.pace.step))
            if self.recorder.gradients.unwatched:
                self.recorder.gradients.report_unwatched()
                self.recorder.sink(UnwatchedBackward())
