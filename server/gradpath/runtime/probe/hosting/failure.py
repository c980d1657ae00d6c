"""Describing the program's exception by the user's own lines."""

from __future__ import annotations

import os
import re
import sys
import time
import traceback
from types import FrameType

from ..locating.sites import PROBE_FOLDER, Sites
from ..records import Failure
from .blame import chain_of, device_fault

# A worker's exception reaches its parent as the text of a traceback.
_TRACEBACK = "Traceback (most recent call last):"
_FRAME = re.compile(r'^ +File "(.+)", line (\d+)', re.MULTILINE)
_ERROR_LINE = re.compile(r"^[\w.]+(?:Error|Exception)\b.*", re.MULTILINE)


def is_failure(error: BaseException) -> bool:
    return not (isinstance(error, SystemExit) and error.code in (None, 0))


def cause_of_exit(error: BaseException) -> BaseException | None:
    """Returns None for a clean exit. `mp.spawn` turns what its process raises into a bare exit status."""
    if not is_failure(error):
        return None
    return (error.__context__ or error) if isinstance(error, SystemExit) else error


def frames_of(error: BaseException) -> set[FrameType]:
    return {frame for frame, _ in traceback.walk_tb(error.__traceback__)}


def summarise(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        how = f"status {int(error.code)}" if isinstance(error.code, int) else repr(error.code)
        return f"the program exited with {how}"
    if isinstance(error, EOFError) and "reading a line" in str(error):
        return "EOFError: the program asks for input, and a run has none to give"
    text = error.msg if isinstance(error, SyntaxError) else str(error).strip()
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def describe(error: BaseException, sites: Sites, backward_error: BaseException | None) -> Failure:
    places = []
    step = error.__traceback__
    while step:
        if sites.is_users(step.tb_frame.f_code.co_filename):
            places.append(sites.of(step.tb_frame.f_code, step.tb_lasti, step.tb_frame).id)
        step = step.tb_next
    if isinstance(error, SyntaxError) and error.filename and error.lineno and sites.is_users(error.filename):
        places.append(sites.at(error.filename, error.lineno).id)
    message = summarise(error)
    if relayed := next((text for each in chain_of(error) if _TRACEBACK in (text := str(each))), None):
        frames = [(path, int(line)) for path, line in _FRAME.findall(relayed) if sites.is_users(path)]
        places += [sites.at(*frame).id for frame in frames]
        message = (_ERROR_LINE.findall(relayed) or [message])[-1]
    in_backward = any(each is backward_error for each in chain_of(error))
    return Failure(message, tuple(places or [sites.outside.id]), device_fault(error), time.time(), in_backward)


def show(error: BaseException) -> None:
    """The traceback that Python would print, without the probe's frames."""
    if not isinstance(error, SystemExit):
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if not os.fspath(frame.filename).startswith(PROBE_FOLDER)]
        print(*report.format(), sep="", end="", file=sys.stderr)
