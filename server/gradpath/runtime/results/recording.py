"""What the probe has reported: the records of each process, and how the whole run ended."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from gradpath.runtime.probe import records
from gradpath.runtime.probe.records import Called, Ended, Failure, Heartbeat, Projected, Record, Started, Status


@dataclass(eq=False)
class Recording:
    """The records of one process. The counts leave out what it inherited through a fork."""

    records: list[Record] = field(default_factory=list)
    inherited: list[Record] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    started: Started | None = None
    ended: Ended | None = None
    refusal: str | None = None
    rank: int | None = None
    called: Called | None = None
    heartbeat: Heartbeat = Heartbeat(0, None)  # noqa: RUF009 - a tuple
    projected: Projected | None = None
    has_optimizer: bool = False
    steps: int = 0
    counted: int = 0
    """The steps of training, in each of which several optimizers may have had a turn."""
    backwards: int = 0
    derivatives: int = 0
    """The calls to `autograd.grad`."""
    failed_backwards: int = 0
    has_unwatched_backward: bool = False
    is_sampling: bool = False
    """Its steps are no longer traced one by one, so the counts come from samples."""
    vanished_at: float | None = None
    """When the process was found to be gone, without its last record."""

    @property
    def has_trained(self) -> bool:
        """`autograd.grad` is training only if an optimizer applies it, or there is none."""
        return bool(self.backwards or (self.derivatives and (self.steps or not self.has_optimizer)))

    @property
    def is_first(self) -> bool:
        return self.started is not None and self.started.is_first

    @property
    def trains(self) -> bool:
        """Returns whether it has trained, or is about to."""
        return bool(self.has_trained or self.failed_backwards or self.has_optimizer or self.rank is not None)

    @property
    def status(self) -> Status | None:
        return self.ended and self.ended.status

    @property
    def failure(self) -> Failure | None:
        return self.ended and self.ended.failure

    def add(self, record: Record) -> None:
        self.records.append(record)
        match record:
            case records.Started():
                self.started = record
            case records.Ended():
                self.ended = self.ended or record
            case records.Refused(reason):
                self.refusal = reason
            case records.Note(text):
                self.notes.append(text)
            case records.Rank(rank):
                self.rank = rank
            case records.Called():
                self.called = record
            case records.Heartbeat():
                self.heartbeat = record
            case records.Projected():
                self.projected = record
            case records.Optimizer():
                self.has_optimizer = True
            case records.Step(is_real=is_real):
                self.steps += is_real
            case records.Sample(step) if self.is_sampling:
                self.steps = max(self.steps, step) if self.has_optimizer else self.steps
                self.backwards = max(self.backwards, step) if self.backwards else 0
            case records.Counted(steps):
                self.counted = steps
            case records.Tracing(is_on):
                self.is_sampling = not is_on
            case records.BackwardEnded(raised, accumulates):
                self.failed_backwards += raised
                self.backwards += accumulates and not raised
                self.derivatives += not (accumulates or raised)
            case records.UnwatchedBackward():
                self.has_unwatched_backward = True
            case records.Begin():
                self.steps = self.backwards = self.derivatives = self.failed_backwards = 0
                self.has_optimizer, self.projected = False, None


class Place(NamedTuple):
    path: str
    line: int


@dataclass
class Outcome:
    """The end of one attempt at a run."""

    status: Status
    device: str | None
    """It is None if it ended before torch was imported."""
    seconds: float
    recordings: list[Recording]
    """They are in the order in which the processes began."""
    notes: list[str]
    failed: Recording | None = None
    """The process whose failure ended the run."""
    watch: Place | None = None
    """Where it began, if it is a block of the user's own process, which gradpath did not start."""

    @property
    def first(self) -> Recording:
        return next((each for each in self.recordings if each.is_first), Recording())

    @property
    def failure(self) -> Failure | None:
        return self.failed.failure if self.failed else None

    @property
    def watched(self) -> list[Recording]:
        """The processes that the result is about, by rank. A launcher and a DataLoader's workers are not among them."""
        trained = [each for each in self.recordings if each.has_trained or each.failed_backwards]
        chosen = trained or [each for each in self.recordings if each.trains]
        chosen = list(dict.fromkeys([*chosen, *filter(None, [self.failed])])) or [self.first]
        return sorted(chosen, key=lambda each: (each.rank is None, each.rank))
