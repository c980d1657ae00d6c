"""Checking a repository as it is, and then with each of its plants."""

import json
import os
import shlex
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.linters import Alarm
from benchmarks.planted import BenchmarkError
from benchmarks.planted.plants import Line, Plant

_OPTIONS = ("check", ".", "--no-cache", "--jobs", "1", "--output-format", "json")
_PATIENCE_SECONDS = 900
# Else an alarm on a whole function would find every plant in it.
_LONGEST_ALARM = 8
# These say that code was not checked, and nothing about its gradients.
_UNCHECKED = {"GP001", "GP002"}


class Score(NamedTuple):
    found: dict[Plant, bool]
    untouched_alarms: int
    unchecked: int
    """Places in the untouched code that gradpath could not parse or analyse."""


def score(command: Sequence[str], root: Path, plants: Sequence[Plant]) -> Score:
    untouched = _check(command, root, plants[0].repo)
    found = {}
    for plant in plants:
        with plant.planted_in(root):
            # An edit keeps the line numbers, so an old alarm compares equal.
            new = _check(command, root, str(plant)) - untouched
        found[plant] = any(alarm.code not in _UNCHECKED and _lines(alarm) & plant.accepted for alarm in new)
    unchecked = sum(alarm.code in _UNCHECKED for alarm in untouched.elements())
    return Score(found, untouched.total() - unchecked, unchecked)


def _lines(alarm: Alarm) -> set[Line]:
    numbers = range(alarm.line, alarm.end_line + 1)
    return {Line(alarm.path, number) for number in (numbers if len(numbers) <= _LONGEST_ALARM else numbers[:1])}


def _check(command: Sequence[str], root: Path, subject: str) -> Counter[Alarm]:
    failure = f"`{shlex.join(command)}` failed on {subject}"
    # Under `python -m`, a file of the repository could otherwise be imported in place of a standard module.
    environment = {**os.environ, "PYTHONSAFEPATH": "1"}
    try:
        done = subprocess.run(
            [*command, *_OPTIONS], cwd=root, env=environment, capture_output=True, timeout=_PATIENCE_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchmarkError(f"{failure}: {error}") from error
    complaint = done.stderr.decode(errors="replace").strip()
    if done.returncode not in (0, 1):
        raise BenchmarkError(f"{failure} with status {done.returncode}:\n{complaint}")
    try:
        return Counter(
            Alarm(Path(each["path"]).as_posix(), each["start"]["line"], each["end"]["line"], each["code"])
            for each in json.loads(done.stdout)
            if each["severity"] in ("error", "warning") or each["code"] in _UNCHECKED
        )
    except (KeyError, TypeError, ValueError) as error:
        raise BenchmarkError(f"{failure}: its output is not a JSON report\n{complaint}") from error
