"""Telling that a script has stopped for want of command-line arguments, and which."""

from __future__ import annotations

import argparse
import linecache
import os
import re
import shlex
import traceback
from collections.abc import Iterator, Sequence
from types import FrameType, MethodType
from typing import Any, NamedTuple

from ..hosting.blame import chain_of
from ..hosting.failure import is_failure, summarise

_USAGE_ERRORS = re.compile(
    r"absl\.flags\..*|.*\.(UsageError|DocoptExit|MissingMandatoryValue|(ConfigComposition|OverrideParse)Exception)"
)
"""The classes that absl, click, typer, docopt, OmegaConf and hydra raise, or derive their errors from."""
_LINES_OF_A_CHECK = 4

_Frames = list[tuple[FrameType, int]]


class Wanted(NamedTuple):
    reason: str
    line: str
    """The arguments so far, followed by a gap for each that is known to be missing."""


def wanted_arguments(error: BaseException, given: Sequence[str]) -> Wanted | None:
    line = shlex.join(given) if os.name != "nt" else " ".join(f'"{each}"' if " " in each else each for each in given)
    frames = list(traceback.walk_tb(error.__traceback__))
    for message, gaps in _complaints(error, frames, given) if is_failure(error) else ():
        first = message.partition("\n")[0].rstrip(".")
        return Wanted(f"The script stopped: {first}.", " ".join([line, *gaps]).strip())
    if frames and (text := _reading_of_argv(error, *frames[-1], given)):
        return Wanted(f"The script stopped at `{text}`{f' ({summarise(error)})' if is_failure(error) else ''}.", line)
    return None


def _complaints(error: BaseException, frames: _Frames, given: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """What a parser of the command line has said, with the words that are missing."""
    for frame, _ in frames:
        parser, message = frame.f_locals.get("self"), frame.f_locals.get("message")
        if frame.f_code.co_name == "error" and isinstance(parser, argparse.ArgumentParser):
            yield str(message), _gaps_of_argparse(parser, str(message))
    if type(error).__name__ == "FireExit":
        message = vars(error)["trace"].elements[-1].ErrorAsStr()
        yield message, [_option(f"--{name}") for name in re.findall(r"required argument: (\w+)", message)]
    # Newer versions of click exit outside their handler, and keep only the error's bound method.
    held = (each for frame, _ in frames[-1:] for each in frame.f_locals.values())
    kept = [each.__self__ for each in held if type(each) is MethodType]
    for each in (*chain_of(error), *(each for each in kept if isinstance(each, Exception))):
        if any(_USAGE_ERRORS.fullmatch(f"{kind.__module__}.{kind.__name__}") for kind in type(each).__mro__):
            message = getattr(each, "format_message", each.__str__)()
            yield message, _gaps_of_click(each, given) or _gaps_in(message)


def _gaps_of_argparse(parser: argparse.ArgumentParser, message: str) -> list[str]:
    missing = message.partition("required: ")[2].split(", ")
    gaps = []
    for action in parser._actions:
        if ("/".join(action.option_strings) or action.metavar or action.dest) in missing:
            value = str(next(iter(action.choices))) if action.choices else action.dest.upper()
            gaps += [*action.option_strings[-1:], *([value] if action.nargs != 0 else [])]
    return gaps


def _gaps_of_click(error: Any, given: Sequence[str]) -> list[str]:
    """Its error names only the first that is missing. With nothing given, all that are required are."""
    if type(error).__name__ != "MissingParameter" or not (error.param and error.ctx):
        return []
    missing = [error.param] if given else [each for each in error.ctx.command.params if each.required]
    names = (max(each.opts, key=len) for each in missing)
    return [_option(name) if name.startswith("-") else name.upper() for name in names]


def _gaps_in(message: str) -> list[str]:
    """Those that hydra, OmegaConf and absl name."""
    if group := re.search(r"You must specify '(\S+)'.*?(?:options:\s+(\S+)|$)", message, re.DOTALL):
        return [f"{group[1]}={group[2] or 'OPTION'}"]
    keys = re.findall(r"Missing mandatory value: (\S+)", message)
    flags = re.findall(r"Flag (--\S+) must have a value", message)
    return [*(f"{key}={key.rpartition('.')[2].upper()}" for key in keys), *map(_option, flags)]


def _option(flag: str) -> str:
    return f"{flag} {flag.lstrip('-').replace('-', '_').upper()}"


def _reading_of_argv(error: BaseException, frame: FrameType, number: int, given: Sequence[str]) -> str | None:
    """The line at which a script without a parser found its arguments wanting."""
    if not isinstance(error, (IndexError, ValueError, AssertionError, SystemExit)):
        return None
    lines = linecache.getlines(frame.f_code.co_filename)
    names = {"argv"}
    if any("argv" in each for each in lines):  # It may have been handed on under another name.
        lists = ((name, each) for name, each in frame.f_locals.items() if type(each) is list)
        names |= {name for name, each in lists if all(type(word) is str for word in each) and each == list(given)}
    first = number - (_LINES_OF_A_CHECK if isinstance(error, SystemExit) else 0)
    texts = (each.strip() for each in lines[max(first - 1, 0) : number])
    # `sys.exit(main(sys.argv))` may well end a script that had all that it wanted.
    checks = (each for each in texts if is_failure(error) or re.match(r"(el)?if\b", each))
    return next((each for each in checks if not names.isdisjoint(re.findall(r"\w+", each))), None)
