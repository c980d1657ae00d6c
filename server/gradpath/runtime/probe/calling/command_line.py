"""Telling that a script has failed for want of command-line arguments, and which."""

from __future__ import annotations

import argparse
import linecache
import os
import shlex
import traceback
from collections.abc import Sequence
from typing import NamedTuple

from ..hosting.blame import chain_of
from ..hosting.failure import summarise

_USAGE_ERRORS = frozenset({"UsageError", "FireError", "FlagsError", "MissingMandatoryValue", "MissingConfigException"})
"""The classes that click, typer, fire, absl, OmegaConf and hydra raise, or derive their errors from."""
_LINES_OF_A_CHECK = 4


class Wanted(NamedTuple):
    reason: str
    line: str
    """The arguments so far, followed by a gap for each that is known to be missing."""


def wanted_arguments(error: BaseException, given: Sequence[str]) -> Wanted | None:
    line = shlex.join(given) if os.name != "nt" else " ".join(f'"{each}"' if " " in each else each for each in given)
    frames = list(traceback.walk_tb(error.__traceback__))
    for frame, _ in frames:
        parser, message = frame.f_locals.get("self"), frame.f_locals.get("message")
        if frame.f_code.co_name == "error" and isinstance(parser, argparse.ArgumentParser):
            gaps = _gaps(parser, str(message))
            return Wanted(f"The script stopped: {str(message).rstrip('.')}.", " ".join([line, *gaps]).strip())
    for each in chain_of(error):
        if not _USAGE_ERRORS.isdisjoint(kind.__name__ for kind in type(each).__mro__):
            message = getattr(each, "format_message", each.__str__)().partition("\n")[0]
            return Wanted(f"The script stopped: {message.rstrip('.')}.", line)
    if frames and isinstance(error, (IndexError, ValueError, AssertionError, SystemExit)):
        frame, number = frames[-1]
        first = number - (_LINES_OF_A_CHECK if isinstance(error, SystemExit) else 0)
        texts = (linecache.getline(frame.f_code.co_filename, each) for each in range(first, number + 1))
        if text := next((each.strip() for each in texts if "argv" in each), None):
            return Wanted(f"The script stopped at `{text}` ({summarise(error)}).", line)
    return None


def _gaps(parser: argparse.ArgumentParser, message: str) -> list[str]:
    missing = message.partition("required: ")[2].split(", ")
    gaps = []
    for action in parser._actions:
        if ("/".join(action.option_strings) or action.metavar or action.dest) in missing:
            value = str(next(iter(action.choices))) if action.choices else action.dest.upper()
            gaps += [*action.option_strings[-1:], *([value] if action.nargs != 0 else [])]
    return gaps
