"""How far a run has come, in a phrase."""

from __future__ import annotations

import os
from collections.abc import Sequence

from gradpath.runtime.results.recording import Recording

WAITING = "no backward call yet"


def describe_progress(recordings: Sequence[Recording]) -> str:
    running = [each for each in recordings if each.started]
    if not running:
        return "importing torch"
    busiest = max(running, key=lambda each: (each.steps, each.backwards, each.heartbeat.operations))
    assert busiest.started
    if busiest.backwards or busiest.steps:
        doing = f"step {busiest.steps}" if busiest.steps else f"backward {busiest.backwards}"
        return f"{doing} on {busiest.started.device}"
    operations, line = busiest.heartbeat
    if not (operations or line):
        return f"running on {busiest.started.device}"
    details = [f"{operations:,} tensor operation{'s' * (operations > 1)}"] if operations else []
    return ", ".join([WAITING, *details, *([f"at {os.path.basename(line[0])}:{line[1]}"] if line else [])])
