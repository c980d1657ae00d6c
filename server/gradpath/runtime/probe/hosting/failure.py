"""Describing the program's exception by the user's own lines."""

from __future__ import annotations

import os
import sys
import time
import traceback
from types import FrameType

from ..locating.sites import PROBE_FOLDER, Sites
from ..records import Failure
from .blame import device_fault


def is_failure(error: BaseException) -> bool:
    return not (isinstance(error, SystemExit) and error.code in (None, 0))


def cause_of_exit(error: BaseException) -> BaseException | None:
    """None for a clean exit. `mp.spawn` turns what its process raises into a bare exit status."""
    if not is_failure(error):
        return None
    return (error.__context__ or error) if isinstance(error, SystemExit) else error


def frames_of(error: BaseException) -> set[FrameType]:
    return {frame for frame, _ in traceback.walk_tb(error.__traceback__)}


def summarise(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"the program exited with {'status ' if isinstance(error.code, int) else ''}{error.code!r}"
    if isinstance(error, EOFError) and "reading a line" in str(error):
        return "EOFError: the program asks for input, and a run has none to give"
    text = error.msg if isinstance(error, SyntaxError) else str(error).strip()
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def describe(error: BaseException, sites: Sites) -> Failure:
    places = []
    step = error.__traceback__
    while step:
        if sites.is_users(step.tb_frame.f_code.co_filename):
            places.append(sites.of(step.tb_frame.f_code, step.tb_lasti, step.tb_frame).id)
        step = step.tb_next
    if isinstance(error, SyntaxError) and error.filename and error.lineno and sites.is_users(error.filename):
        places.append(sites.at(error.filename, error.lineno).id)
    return Failure(summarise(error), tuple(places or [sites.outside.id]), device_fault(error), time.time())


def show(error: BaseException) -> None:
    """The traceback that Python would print, without the probe's frames."""
    if not isinstance(error, SystemExit):
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if not os.fspath(frame.filename).startswith(PROBE_FOLDER)]
        print(*report.format(), sep="", end="", file=sys.stderr)
